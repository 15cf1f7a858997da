"""The person's own waits: from the end of a turn to the next prompt."""

from collections.abc import Mapping, Sequence

from paceline.files import StrPath
from paceline.jobs.histories.history import load_tables, run_table
from paceline.jobs.histories.runs import matching
from paceline.metrics.histories.stored_runs import Turns, waits_between
from paceline.problems import Refused, Skipped
from paceline.sources.registry import find


def turns(
    *paths: StrPath,
    harness: str | Sequence[str] | None = None,
    session: str | None = None,
    idle_cap_s: float | None = None,
    kind_map: Mapping[str, str] | None = None,
) -> Turns:
    """Waits between the turns in `paths`, or else in the store. They are uncapped, and never shared."""
    skipped = Skipped()
    found = find(paths, skipped, ["histories"]).get("histories")
    runs = run_table(load_tables(found, skipped, idle_cap_s=idle_cap_s, kind_map=kind_map, columns=()).runs)
    table = runs.take(matching(runs, "turn", harness, session))
    if not len(table):
        raise Refused("found no turns" + " of that agent or session" * bool(harness or session))
    return waits_between(table, skipped)
