"""Recorded calls as columns, with the processes that recorded them."""

import struct
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import asdict, astuple

from paceline.facts.calls import Call, Ended, NemoState, Started
from paceline.tables import REQUEST_COLUMNS, Column, Ints, Labels, Mask, RequestTable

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
    """Its calls are not in `calls`."""
    lost_calls: int = 0
    incomplete: bool = False


def call_table(calls: Sequence[Call]) -> RequestTable:
    return completed(lean_table(calls))


def lean_table(calls: Sequence[Call]) -> RequestTable:
    """Without the columns that hold only their default, as most do. Raises `ValueError` for a bad digest."""
    if not calls:
        return RequestTable(0, {})
    cells: list[Any] = []
    for call in calls:  # slicing one flat list is twice as fast as `zip`
        cells += astuple(call)
    width = len(calls[0].__struct_fields__)
    if len(cells) != width * len(calls):
        raise TypeError("the calls are not all of one type")
    fields = ((name, cells[place::width]) for place, name in enumerate(Call.__struct_fields__))
    return RequestTable(
        len(calls), {name: _column(name, values) for name, values in fields if not _only(_DEFAULTS[name], values)}
    )


def joined(tables: Sequence[RequestTable]) -> RequestTable:
    """Lean tables as one."""
    used = {name for table in tables for name in table.columns}
    return RequestTable.concat(completed(table, used) for table in tables)


def completed(table: RequestTable, names: Iterable[str] = _DEFAULTS.keys() - REQUEST_COLUMNS) -> RequestTable:
    """With the default in each of these columns that it lacks, which takes no memory."""
    columns = dict(table.columns)
    for name in sorted((names - columns.keys()) & _DEFAULTS.keys()):
        one = _column(name, [_DEFAULTS[name]])
        if isinstance(one, Labels):
            columns[name] = Labels(np.broadcast_to(one.codes, len(table)), one.names)
        else:
            columns[name] = np.broadcast_to(one, len(table))
    return RequestTable(len(table), columns)


def taken(calls: RequestTable, rows: Mask) -> RequestTable:
    """As `take`, but what `completed` added still takes no memory."""
    own = {
        name: column
        for name, column in calls.columns.items()
        if name not in _DEFAULTS or isinstance(column, Labels) or column.strides != (0,)
    }
    return completed(RequestTable(len(calls), own).take(rows))


def packed(values: Sequence[int], code: str = "q") -> Ints:
    return np.frombuffer(struct.pack(f"{len(values)}{code}", *values), np.int64)  # thrice as fast as np.array


def _only(value: object, values: Sequence[Any]) -> bool:
    return bool(values[0] == value == values[-1]) and values.count(value) == len(values)


def _column(name: str, values: Sequence[Any]) -> Column:
    if name in _TEXTS:
        return Labels.of(values)
    if name in DIGEST_COLUMNS:
        return np.frombuffer(bytes.fromhex("".join(values)), "<i8").reshape(len(values))
    return packed(values)
