"""NeMo Evaluator 0.3's `model_traffic.jsonl`. A call is identified by its `model_traffic_request_id`."""

import os
from collections.abc import Sequence
from datetime import datetime
from hashlib import blake2b
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta, Struct

from paceline.calls import Call, Count, Small
from paceline.problems import Skipped
from paceline.recordings import Recording, call_table
from paceline.sources.jsonl import Lines, Span, split
from paceline.sources.parallel import map_pieces
from paceline.sources.traffic import NEMO_TRAFFIC
from paceline.sources.traffic.usage import Usage, record_usage
from paceline.tables import Ints, Labels, Mask, RequestTable


class Tools(Struct, gc=False):
    count: Small = 0


class Row(Struct, gc=False):
    benchmark: str
    problem_idx: Count
    repeat: Count = 0
    model_traffic_request_id: str | None = None
    session_id: str | None = None
    timestamp: datetime | None = None
    """When the request began."""
    path: str | None = None
    status_code: Count | None = None
    error_type: str | None = None
    latency_ms: Annotated[float, Meta(ge=0, le=1e11)] | None = None
    model: str | None = None
    finish_reason: str | None = None
    usage: Usage | None = None
    tool_calls: Tools | None = None


class Piece(NamedTuple):
    table: RequestTable
    skipped: Skipped


def read_traffic(paths: Sequence[Path], skipped: Skipped) -> Recording:
    """All shards and benchmarks as one recording."""
    spans = [span for path in paths for span in split(path)]
    files = {str(path): number for number, path in enumerate(paths)}
    tables = []
    for span, piece in zip(spans, map_pieces(_read_span, spans, sum(map(os.path.getsize, paths))), strict=True):
        skipped.merge(piece.skipped)
        piece.table.columns["file"] = np.full(len(piece.table), files[span.path], np.int32)
        tables.append(piece.table)
    calls = RequestTable.concat(tables)
    name = os.path.commonpath(paths) if len({path.anchor for path in paths}) == 1 else str(paths[0])
    calls.columns["superseded"] = superseded = _solved_again(calls)
    firsts, copies = np.unique(calls.ints("identity"), return_index=True, return_inverse=True)[1:]
    if len(firsts) < len(calls):
        skipped.add("copy of a call", name, len(calls) - len(firsts))
        superseded[firsts[copies[superseded]]] = True
        calls = calls.take(np.sort(firsts))
    return Recording(name, NEMO_TRAFFIC.name, calls)


def _read_span(span: Span) -> Piece:
    skipped = Skipped()
    return Piece(RequestTable.concat([_table([]), *map(_table, Lines(span, Row, skipped).batches())]), skipped)


def _table(rows: list[Row]) -> RequestTable:
    table = call_table(list(map(_call, rows)))
    table.columns |= {
        "benchmark": Labels.of([row.benchmark for row in rows]),
        "problem": np.array([row.problem_idx for row in rows], np.int64),
        "repeat": np.array([row.repeat for row in rows], np.int64),
        "session": _hashed([row.session_id or "" for row in rows]),
        "identity": _hashed([row.model_traffic_request_id or repr(row) for row in rows]),
    }
    return table


def _call(row: Row) -> Call:
    call = Call(
        api="embeddings" if row.path and row.path.endswith("/embeddings") else "custom", model=row.model or None
    )
    if row.timestamp and 1970 < row.timestamp.year < 2200:
        call.start_ns = round(row.timestamp.timestamp() * 1e6) * 1000
        if row.latency_ms is not None:
            call.end_ns = call.start_ns + round(row.latency_ms * 1e6)
    if row.status_code is not None:
        call.status = row.status_code
    if row.status_code != 200:
        call.error = row.error_type or (f"HTTP {row.status_code}" if row.status_code else "no reply")
        return call
    call.finish_reason = row.finish_reason or None
    if row.tool_calls:
        call.tool_calls = row.tool_calls.count
    if row.usage:
        record_usage(call, row.usage)
    return call


def _hashed(names: list[str]) -> Ints:
    return np.frombuffer(b"".join([blake2b(name.encode(), digest_size=8).digest() for name in names]), "<i8")


def _solved_again(calls: RequestTable) -> Mask:
    """A resumed run appends a new session for a problem that it does over, and keeps only that one's answer."""
    sample = np.stack(
        [calls.ints("repeat"), calls.ints("problem"), calls.labels("benchmark").codes, calls.ints("file")]
    )
    order = np.lexsort(sample)
    last = np.flatnonzero(np.diff(sample[:, order], append=-1).any(axis=0))
    sessions = calls.ints("session")[order]
    superseded = np.zeros(len(calls), np.bool_)
    superseded[order] = sessions != np.repeat(sessions[last], np.diff(last, prepend=-1))
    return superseded
