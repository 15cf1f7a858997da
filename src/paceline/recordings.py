"""Recorded calls as columns, with the processes that recorded them."""

import struct
from collections.abc import Sequence
from itertools import starmap
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from paceline.calls import NO_DIGEST, Call, Ended, NemoState, Started
from paceline.tables import REQUEST_COLUMNS, Column, Ints, Labels, RequestTable

_NUMBERS = {
    name: code
    for code, names in {
        "q": "n start_ns end_ns ttft_ns status input_tokens cache_read_tokens cache_write_tokens "
        "cache_write_1h_tokens output_tokens reasoning_tokens stated_total_tokens web_searches",
        "i": "attempt choices tool_calls function_calls",
        "?": "undelivered partial_usage",
    }.items()
    for name in names.split()
}
_TEXTS = ("api", "error", "model", "finish_reason", "service_tier", "speed")
_DIGESTS = ("key", "sample", "nemo_key")
_pack = struct.Struct("<" + "".join(_NUMBERS.values())).pack
_ROW = np.dtype([(name, "<" + code) for name, code in _NUMBERS.items()])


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
    rows = np.frombuffer(b"".join(starmap(_pack, map(attrgetter(*_NUMBERS), calls))), _ROW)
    columns: dict[str, Column] = {
        name: rows[name].copy() for name in _NUMBERS if name not in REQUEST_COLUMNS or rows[name].max(initial=-1) >= 0
    }
    texts = list(map(attrgetter(*_TEXTS), calls))
    kinds = {kind: code for code, kind in enumerate(dict.fromkeys(texts))}
    codes = np.fromiter(map(kinds.__getitem__, texts), np.int32, len(texts))
    for place, name in enumerate(_TEXTS):
        labels = Labels.of([kind[place] for kind in kinds])
        if name not in REQUEST_COLUMNS or any(labels.names):
            columns[name] = Labels(labels.codes[codes], labels.names)
    for name in _DIGESTS:
        columns[name] = _digest_column(list(map(attrgetter(name), calls)))
    columns["process"] = np.full(len(calls), -1, np.int32)
    return RequestTable(len(calls), columns)


def _digest_column(digests: Sequence[str]) -> Ints:
    if digests.count(NO_DIGEST) == len(digests):
        return np.zeros(len(digests), np.int64)
    return np.frombuffer(bytes.fromhex("".join(digests)), "<i8").reshape(len(digests))
