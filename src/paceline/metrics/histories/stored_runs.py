"""What `ingest`, `runs` and `turns` answer, and the figures of the person's waits."""

import numpy as np
from msgspec import Struct

from paceline.problems import Skipped
from paceline.records import Kind, Run
from paceline.stats import percentiles
from paceline.tables import RequestTable


class Ingested(Struct):
    new_requests: int
    new_runs: int
    requests: int
    """In the store now, like `runs`."""
    runs: int
    files: int
    files_read: int
    """Those that were new or had changed."""
    store: str
    idle_cap_s: float
    kind_map: dict[str, Kind]
    skipped: dict[str, int]
    skipped_first_at: dict[str, str]
    hook_errors: list[str]
    """What hooks could not say since the last ingest."""


class RunList(Struct):
    runs: list[Run]
    """Oldest first."""
    total: int
    """Before `limit`."""
    skipped: dict[str, int]
    skipped_first_at: dict[str, str]


class Waits(Struct):
    turns: int
    active_s: float
    """The agents' own time on those turns."""
    waits: int
    """Turns that another prompt followed."""
    total_s: float
    p50: float | None
    p80: float | None
    p90: float | None
    asked_s: float
    """Within turns, and so within `active_s`: questions and approvals that the history records."""


class Turns(Waits):
    by_harness: dict[str, Waits]
    skipped: dict[str, int]
    skipped_first_at: dict[str, str]


def waits_between(table: RequestTable, skipped: Skipped) -> Turns:
    """`table` has the columns of turns."""
    harnesses = table.labels("harness")
    parts = {name or "unknown": table.take(harnesses.among(name)) for name in harnesses.names}
    by_harness = {name: Waits(*_figures(part)) for name, part in sorted(parts.items()) if len(part)}
    return Turns(*_figures(table), by_harness, skipped.counts, skipped.first_at)


def _figures(table: RequestTable) -> tuple[int, float, int, float, float | None, float | None, float | None, float]:
    waits = table.floats("wait_s")[~np.isnan(table.floats("wait_s"))]
    p50, p80, p90 = percentiles(waits, (50, 80, 90)).round(3).tolist() if len(waits) else [None] * 3
    active, total, asked = (
        round(float(np.nansum(table.floats(name))), 3) for name in ("active_s", "wait_s", "asked_s")
    )
    return len(table), active, len(waits), total, p50, p80, p90, asked
