"""Recorded calls as columns, with the processes that recorded them."""

import struct
from collections.abc import Sequence
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import astuple

from paceline.calls import Call, Ended, NemoState, Started
from paceline.tables import REQUEST_COLUMNS, Column, Labels, RequestTable

_TEXTS = {"api", "error", "model", "finish_reason", "service_tier", "speed"}
_DIGESTS = {"key", "sample", "nemo_key"}
_NARROW = {
    "attempt": "i",
    "choices": "i",
    "tool_calls": "i",
    "function_calls": "i",
    "undelivered": "?",
    "partial_usage": "?",
}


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
    """Raises `ValueError` if a digest is not hexadecimal."""
    size = len(calls)
    columns: dict[str, Column] = {"process": np.full(size, -1, np.int32)}
    fields = zip(*map(astuple, calls), strict=True) if calls else repeat(())
    for name, default, values in zip(Call.__struct_fields__, astuple(Call()), fields, strict=False):
        unused = not calls or (values[0] == default and values.count(default) == size)
        if not (unused and name in REQUEST_COLUMNS):
            columns[name] = _repeated(_column(name, (default,)), size) if unused else _column(name, values)
    return RequestTable(size, columns)


def _column(name: str, values: Sequence[Any]) -> Column:
    if name in _TEXTS:
        return Labels.of(values)
    if name in _DIGESTS:
        return np.frombuffer(bytes.fromhex("".join(values)), "<i8").reshape(len(values))
    code = _NARROW.get(name, "q")
    return np.frombuffer(struct.pack(f"{len(values)}{code}", *values), code)  # thrice as fast as np.array


def _repeated(one: Column, size: int) -> Column:
    return Labels(one.codes.repeat(size), one.names) if isinstance(one, Labels) else one.repeat(size)
