"""Lists runs."""

from collections.abc import Mapping, Sequence
from typing import get_args

import numpy as np

from paceline.files import StrPath
from paceline.jobs.histories.history import RUN_TOKENS, load_tables, run_records, run_table, taken
from paceline.jobs.histories.run_choices import one_of, source_named
from paceline.jobs.typed_lists import listed
from paceline.metrics.histories.stored_runs import RunList
from paceline.problems import Refused, Skipped
from paceline.records import Unit
from paceline.sources.registry import find
from paceline.tables import Mask, RequestTable


def runs(
    *paths: StrPath,
    limit: int | None = None,
    unit: str | None = None,
    harness: str | Sequence[str] | None = None,
    session: str | None = None,
    idle_cap_s: float | None = None,
    kind_map: Mapping[str, str] | None = None,
) -> RunList:
    """The latest `limit` runs, or all, in `paths` or else in the store, which is brought up to date."""
    if limit is not None and limit < 1:
        raise Refused("--limit must be at least 1")
    skipped = Skipped()
    found = find(paths, skipped, ["histories"]).get("histories")
    columns = load_tables(found, skipped, idle_cap_s=idle_cap_s, kind_map=kind_map, columns=[RUN_TOKENS]).runs
    rows = np.flatnonzero(matching(run_table(columns), unit, harness, session))
    latest = rows if limit is None else rows[max(len(rows) - limit, 0) :]
    return RunList(run_records(taken(columns, latest)), len(rows), skipped.counts, skipped.first_at)


def matching(table: RequestTable, unit: str | None, harness: str | Sequence[str] | None, session: str | None) -> Mask:
    """`session` is the start of an id."""
    rows = np.ones(len(table), np.bool_)
    if unit is not None:
        rows &= table.labels("unit").among(one_of(unit.replace("-", ""), get_args(Unit), "unit"))
    if harness:
        rows &= table.labels("harness").among(*map(source_named, listed(harness)))
    if session is not None:
        codes, names = table.labels("session")
        rows &= np.array([name is not None and name.startswith(session.strip()) for name in names])[codes]
    return rows
