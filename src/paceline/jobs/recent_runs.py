"""The stored runs that forecasts learn from."""

import sqlite3
from collections.abc import Collection

import numpy as np

from paceline.jobs.history import run_records, stored_tables, taken
from paceline.jobs.run_data import as_own
from paceline.records import Run
from paceline.tables import REQUEST_COLUMNS, RequestTable

RECENT_RUNS = 5_000
"""Of each unit. Older runs say little about today's models and habits."""


def recent_runs(
    db: sqlite3.Connection, sessions: Collection[str], priced: bool
) -> tuple[list[Run], dict[str, float] | None]:
    """The newest runs and all those of `sessions`; if `priced`, also their costs by id."""
    requests, columns, _ = stored_tables(db, [name for name in REQUEST_COLUMNS if priced and name != "id"])
    table = RequestTable(len(columns["key"]), columns)
    weeks = table.labels("week")
    # Imported runs have a week and no clock time.
    oldest_first = np.argsort(np.argsort(np.argsort([name or "" for name in weeks.names]))[weeks.codes], kind="stable")
    kept = table.labels("session").among(*sessions)
    for unit in ("turn", "subagent"):
        kept[oldest_first[table.labels("unit").among(unit)[oldest_first]][-RECENT_RUNS:]] = True
    runs = as_own(run_records(taken(columns, kept)))
    return runs, _costs(requests, {run.id for run in runs}) if priced else None


def _costs(requests: RequestTable, wanted: set[str]) -> dict[str, float]:
    """A run with an unpriced request has no cost."""
    codes, ids = requests.labels("run")
    requests = requests.take(np.array([name in wanted for name in ids], np.bool_)[codes])
    if not len(requests):
        return {}
    from paceline.jobs.pricing import price_requests

    codes, ids = requests.labels("run")
    sums = np.bincount(codes, price_requests(requests, remember=True).request_usd)
    return {ids[code] or "": float(sums[code]) for code in np.flatnonzero(sums > 0).tolist()}
