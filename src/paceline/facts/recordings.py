"""Recorded calls as columns, with the processes that recorded them."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import asdict

from paceline.facts.calls import Call, Ended, NemoState, Started
from paceline.tables import REQUEST_COLUMNS, Column, Labels, RequestTable, packed, repeated
from paceline.transposing import Fields, fields_in_use

DIGEST_COLUMNS = ("key", "sample", "nemo_key")
_TEXTS = {"api", "error", "model", "finish_reason", "service_tier", "speed"}
_DEFAULTS = asdict(Call()) | {"process": -1}


class Process(NamedTuple):
    started: Started
    ended: Ended | None


class Recording(NamedTuple):
    name: str
    format: str
    calls: RequestTable
    """The columns of `Call`, with digests as integers (0 for none), and `process` (-1 for none).

    A source that itself knows which calls were done over adds `superseded`.
    """
    processes: Sequence[Process] = ()
    nemo: NemoState | None = None
    """Its own calls are not in `calls`, where any more of NeMo's have no process."""
    lost_calls: int = 0
    incomplete: bool = False

    @property
    def nemo_count(self) -> int:
        return self.nemo.count + int((self.calls.ints("process") < 0).sum()) if self.nemo else 0


def call_table(calls: Sequence[Call]) -> RequestTable:
    return completed(lean_table(fields_in_use(calls)))


def call_records(calls: RequestTable) -> list[Call]:
    """For calls that have no digests."""
    names = [name for name in Call.__struct_fields__ if name in calls.columns and name not in DIGEST_COLUMNS]
    rows = zip(*(calls.columns[name].tolist() for name in names), strict=True)
    return [
        Call(**{name: value for name, value in zip(names, row, strict=True) if value != _DEFAULTS[name]})
        for row in rows
    ]


def lean_table(calls: Fields) -> RequestTable:
    """Without the columns that hold only their default, as most do. Raises `ValueError` for a bad digest."""
    return RequestTable(calls.length, {name: _column(name, values) for name, values in calls.values.items()})


def joined(tables: Sequence[RequestTable]) -> RequestTable:
    """Lean tables as one."""
    used = {name for table in tables for name in table.columns}
    return RequestTable.concat([completed(table, used) for table in tables])


def completed(table: RequestTable, names: Iterable[str] = _DEFAULTS.keys() - REQUEST_COLUMNS) -> RequestTable:
    """With the default in each of these columns that it lacks, which takes no memory."""
    columns = dict(table.columns)
    for name in sorted((names - columns.keys()) & _DEFAULTS.keys()):
        columns[name] = repeated(_column(name, [_DEFAULTS[name]]), len(table))
    return RequestTable(len(table), columns)


def _column(name: str, values: Sequence[Any]) -> Column:
    if name in _TEXTS:
        return Labels.of(values)
    if name in DIGEST_COLUMNS:
        return np.frombuffer(bytes.fromhex("".join(values)), "<i8").reshape(len(values))
    return packed(values)
