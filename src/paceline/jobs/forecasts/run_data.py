"""Past runs from the files that the user names."""

from collections.abc import Iterable
from importlib import import_module

from msgspec.structs import replace

from paceline.files import StrPath
from paceline.problems import Skipped
from paceline.records import Run
from paceline.sources import runs as tables
from paceline.sources.registry import find


def read_data(paths: Iterable[StrPath], skipped: Skipped) -> list[Run]:
    """Each run once, from run rows, durations as CSV, exports or agents' histories."""
    found = find(paths, skipped, ["runs", "histories"])
    runs: list[Run] = []
    for format in tables.FORMATS:
        if files := found.get("runs", {}).get(format.name):
            runs += import_module(format.module).read_runs(files, skipped)
    if "histories" in found:
        from paceline.jobs.histories.history import RUN_TOKENS, load_history

        runs += load_history(found["histories"], skipped, columns=[RUN_TOKENS]).runs
    distinct = list({run.id: run for run in runs}.values())
    skipped.add("copy of a run", count=len(runs) - len(distinct))
    return as_own(distinct)


def as_own(runs: list[Run]) -> list[Run]:
    """Runs that name only one contributor are taken to be this user's."""
    if len({run.before.contributor for run in runs} - {None}) == 1:
        for run in runs:
            run.before = replace(run.before, contributor=None)
    return runs
