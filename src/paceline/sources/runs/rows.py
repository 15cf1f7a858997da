"""agentpace's run rows, which are also what `share` writes."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from paceline.durations import MAX_SECONDS
from paceline.files import StrPath
from paceline.problems import Skipped
from paceline.records import After, Before, Kind, Risk, Run, Size
from paceline.sources.jsonl import Lines

HARNESSES = ("claude-code", "codex", "gemini-cli", "opencode", "cline")
EFFORTS = ("low", "medium", "high", "xhigh", "max")
ID_PREFIX = "row:"
"""Begins the `Run.id` of every run that came from a row."""

Count = Annotated[int, Meta(ge=0, lt=2**53)]
Seconds = Annotated[float, Meta(ge=0, le=MAX_SECONDS)]
Week = Annotated[str, Meta(pattern=r"^\d{4}-W\d\d$")]


class RunRow(Struct, gc=False, kw_only=True, omit_defaults=True):
    """One delegated run, in agentpace's order of fields.

    A valid row has all but `effort`, `tokens` and `project`, and only whole numbers. Reading asks less.
    """

    harness: str | None = None
    model: str | None = None
    effort: str | None = None
    task_kind: Kind
    risk: Risk
    size: Size | None = None
    duration_s: Seconds
    tool_calls: Count | None = None
    tokens: Count | None = None
    retries: Count | None = None
    outcome: Literal["completed", "failed", "unknown"]
    parallel_agents: Count | None = None
    contributor: str | None = None
    week: Week | None = None
    batch: str | None = None
    project: str | None = None
    offset_s: Seconds | None = None


def recognises(path: Path, head: bytes) -> bool:
    return head.lstrip().startswith(b"{") and b'"task_kind"' in head and b'"duration_s"' in head


def run_of(row: RunRow, place: str = "") -> Run:
    """`place` tells apart rows that lack the fields of an identity."""
    offset = place if row.offset_s is None else f"{row.offset_s:.15g}"
    return Run(
        f"{ID_PREFIX}{row.contributor}:{row.batch or place}:{offset}:{row.duration_s:.15g}",
        Before(
            "subagent",
            row.harness,
            row.model,
            row.effort,
            row.task_kind,
            row.risk,
            contributor=row.contributor,
            project=row.project,
            session=row.batch,
        ),
        After(
            row.duration_s,
            row.outcome,
            row.tool_calls,
            row.retries,
            row.size,
            row.tokens,
            parallel_agents=row.parallel_agents,
        ),
        week=row.week,
        offset_s=row.offset_s,
    )


def read_runs(paths: Iterable[StrPath], skipped: Skipped) -> list[Run]:
    """Each run once. Of two copies, one perhaps relabelled, the later wins."""
    runs: dict[str, Run] = {}
    for path in paths:
        known, number = len(runs), 0
        for number, row in enumerate(Lines(path, RunRow, skipped), 1):
            run = run_of(row, "" if row.batch and row.offset_s is not None else f"{Path(path).name}#{number}")
            runs[run.id] = run
        skipped.add("copy of a run", str(path), number - (len(runs) - known))
    return list(runs.values())


def read_records(path: Path, skipped: Skipped) -> list[Run]:
    return read_runs([path], skipped)
