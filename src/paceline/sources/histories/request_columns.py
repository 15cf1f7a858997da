"""The requests that stand, as a table."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from paceline.records import UsageLimit
from paceline.sources.histories.merge import Sightings
from paceline.sources.histories.rows import UNKNOWN, WITHDRAWN
from paceline.tables import Column, Floats, Ints, Labels, RequestTable

_STORED_AS = {"id": "key", "start_ns": "start_ms", "end_ns": "end_ms", "latency_s": "latency_ms"}


def counted(seen: Sightings, rows: NDArray[np.intp]) -> NDArray[np.intp]:
    return rows[seen.ints("version")[rows] != WITHDRAWN] if seen.has("version") else rows


def request_table(seen: Sightings, rows: NDArray[np.intp], names: Iterable[str]) -> RequestTable:
    columns: dict[str, Column] = {}
    for name in names:
        if seen.has(stored := _STORED_AS.get(name, name)):
            column = seen.column(stored, rows)
            if not isinstance(column, Labels):
                column = _ids(column) if name in ("id", "run") else in_units_of(name, column)
            columns[name] = column
    return RequestTable(len(rows), columns)


def in_units_of(name: str, stored: Ints) -> Ints | Floats:
    """Milliseconds as the nanoseconds or seconds that `name` ends in; counts as they are."""
    if not name.endswith(("_ns", "_s")):
        return stored
    values, unknown = (stored * 10**6, UNKNOWN) if name.endswith("_ns") else (stored / 1000, np.nan)
    values[stored < 0] = unknown
    return values


def usage_limits(seen: Sightings, rows: NDArray[np.intp]) -> list[UsageLimit]:
    """Oldest first."""
    rows = rows[np.argsort(seen.ints("seen_ms")[rows], kind="stable")]
    harnesses = seen.labels("harness")
    numbers = (seen.ints(name)[rows].tolist() for name in ("seen_ms", "window_s", "used_millionths", "resets_ms"))
    return [
        UsageLimit(
            harnesses.names[code] or "", ms * 10**6, window_s, used / 1e6, resets * 10**6 if resets >= 0 else None
        )
        for code, ms, window_s, used, resets in zip(harnesses.codes[rows].tolist(), *numbers, strict=True)
    ]


def ids_of(keys: Ints) -> list[str]:
    """`id_of` for each."""
    return keys.astype(">i8").tobytes().hex(" ", 8).split()


def _ids(keys: Ints) -> Labels:
    distinct, codes = np.unique(keys, return_inverse=True)
    return Labels(codes.astype(np.int32), [None] * int((distinct < 0).sum()) + ids_of(distinct[distinct >= 0]))
