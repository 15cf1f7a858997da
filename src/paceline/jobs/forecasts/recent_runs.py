"""The stored runs that forecasts learn from."""

import sqlite3
from collections.abc import Collection
from datetime import date

import numpy as np
from numpy.typing import NDArray

from paceline.jobs.forecasts.run_data import as_own
from paceline.jobs.histories.history import EVERYTHING, merged_store, run_records, tables_of
from paceline.records import Run
from paceline.sources.histories.merge import Sightings, places_in
from paceline.store.choices import labels, settings
from paceline.tables import RequestTable

RECENT_RUNS = 5_000
"""Of each unit. Older runs say little about today's models and habits."""


def recent_runs(
    db: sqlite3.Connection, sessions: Collection[str], priced: bool
) -> tuple[list[Run], dict[str, float] | None]:
    """The newest runs and all those of `sessions`; if `priced`, also their tokens, and their costs by id."""
    merged = merged_store(db, ["runs", "links", *["requests"] * priced])
    (runs, run_rows), (requests, request_rows) = merged["runs"], merged["requests"]
    run_rows = _newest(runs, run_rows, sessions)
    theirs = places_in(np.sort(runs.ints("key")[run_rows]), requests.ints("run")[request_rows]) >= 0
    merged |= {"runs": (runs, run_rows), "requests": (requests, request_rows[theirs])}
    tables = tables_of(merged, settings(db), labels(db), set(EVERYTHING) - {"id"})
    return as_own(run_records(tables.runs)), _costs(tables.requests) if priced else None


def _newest(runs: Sightings, rows: NDArray[np.intp], sessions: Collection[str]) -> NDArray[np.intp]:
    # Imported runs have a week and no clock time.
    weeks = runs.labels("week")
    mondays = np.array([_monday_ms(week) for week in weeks.names])
    starts = runs.ints("start_ms")[rows]
    oldest_first = np.argsort(np.where(starts < 0, mondays[weeks.codes[rows]], starts), kind="stable")
    kept = runs.labels("session").among(*sessions)[rows] if sessions else np.zeros(len(rows), np.bool_)
    turns = runs.labels("unit").among("turn")[rows[oldest_first]]
    for of_unit in (turns, ~turns):
        kept[oldest_first[of_unit][-RECENT_RUNS:]] = True
    return rows[kept]


def _monday_ms(week: str | None) -> int:
    try:
        return (date.fromisoformat(week or "") - date(1970, 1, 1)).days * 86_400_000
    except ValueError:
        return 0


def _costs(requests: RequestTable) -> dict[str, float]:
    """A run with an unpriced request has no cost."""
    if not len(requests):
        return {}
    from paceline.jobs.pricing import price_requests

    codes, ids = requests.labels("run")
    sums = np.bincount(codes, price_requests(requests, remember=True).request_usd)
    return {ids[code] or "": float(sums[code]) for code in np.flatnonzero(sums > 0).tolist()}
