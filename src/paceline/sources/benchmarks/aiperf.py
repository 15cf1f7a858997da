"""AIPerf's records, `profile_export.jsonl`, of every version. `x_request_id` and the start identify one."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import islice
from operator import attrgetter
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from paceline.files import StrPath
from paceline.problems import Skipped
from paceline.sources.benchmarks.values import Amount, Count, Index, Nanoseconds, counts_of, error_category
from paceline.sources.compression import is_compressed
from paceline.sources.jsonl import Lines, Span, split
from paceline.sources.parallel import map_pieces
from paceline.tables import UNKNOWN, Column, Floats, Ints, Labels, Mask, RequestTable

EXTRAS = {
    "conversation": "conversation_id",
    "source_trace_id": "source_trace_id",
    "turn_index": "turn_index",
    "source_outer_idx": "source_outer_idx",
    "source_inner_idx": "source_inner_idx",
}
"""Columns that are read only on request, since most jobs would not repay their memory."""
REPEATED = "repeated record"

_PER_SECOND = {"s": 1.0, "us": 1e6, "ns": 1e9}
_BATCH_ROWS = 1024
_PACKED_BY = 8
"""About how much larger compressed records are once unpacked."""
_RECORD = re.compile(rb'^[ \t]*\{[ \t]*"(?:metadata|metrics|error)"', re.MULTILINE)
_OWN_KEY = re.compile(rb'"(?:request_start_ns|benchmark_phase|credit_phase|x_request_id|output_sequence_length)"')


class _Duration(Struct, gc=False):
    value: Amount = None
    unit: str | None = None


class _Tokens(Struct, gc=False):
    value: Count = None


class _Instant(Struct, gc=False):
    value: Nanoseconds = None


class _Metadata(Struct, gc=False):
    x_request_id: str | int | None = None
    conversation_id: str | int | None = None
    turn_index: Index = None
    source_trace_id: str | int | None = None
    source_outer_idx: Index = None
    source_inner_idx: Index = None
    request_start_ns: Nanoseconds = None
    request_end_ns: Nanoseconds = None
    benchmark_phase: str | None = None
    was_cancelled: bool | None = None
    # Before the first release:
    timestamp_ns: Nanoseconds = None
    credit_phase: str | None = None


class _Metrics(Struct, gc=False):
    request_latency: _Duration | Amount = None
    time_to_first_token: _Duration | Amount = None
    inter_token_latency: _Duration | Amount = None
    full_response_inter_token_latency: _Duration | Amount = None
    input_sequence_length: _Tokens | Count = None
    output_sequence_length: _Tokens | Count = None
    reasoning_token_count: _Tokens | Count = None
    usage_prompt_tokens: _Tokens | Count = None
    usage_prompt_cache_read_tokens: _Tokens | Count = None
    usage_prompt_cache_write_tokens: _Tokens | Count = None
    # Before the first release:
    ttft: _Duration | Amount = None
    max_response_timestamp: _Instant | Nanoseconds = None


class _Record(Struct, gc=False):
    metadata: _Metadata | None = None
    metrics: _Metrics | None = None
    error: Any = None


def recognises(path: Path, head: bytes) -> bool:
    return b'"metrics"' in head and bool(_RECORD.search(head) and _OWN_KEY.search(head))


def read_records(path: StrPath, skipped: Skipped, extras: Collection[str] = ()) -> RequestTable:
    """One export's requests, each once and in order, with the columns of `EXTRAS` that `extras` names."""
    [requests] = read_exports([path], skipped, extras)
    return requests


def read_exports(paths: Sequence[StrPath], skipped: Skipped, extras: Collection[str] = ()) -> list[RequestTable]:
    """A table for each export. They share one pool of workers."""
    spans = [split(path) for path in paths]
    size = sum(os.path.getsize(path) * (_PACKED_BY if is_compressed(path) else 1) for path in paths)
    pieces = map_pieces(partial(_read_span, extras=tuple(extras)), [span for own in spans for span in own], size)
    tables = []
    for path, own in zip(paths, spans, strict=True):
        requests = _joined(list(_kept(islice(pieces, len(own)), skipped)))
        repeats = _repeats(requests.ints("start_ns"), requests.ints("identity"))
        del requests.columns["identity"]
        skipped.add(REPEATED, str(path), int(repeats.sum()))
        tables.append(requests.take(~repeats) if repeats.any() else requests)
    next(pieces, None)  # lets the pool close
    return tables


def _kept(pieces: Iterator[tuple[RequestTable, Skipped]], skipped: Skipped) -> Iterator[RequestTable]:
    for requests, faults in pieces:
        skipped.merge(faults)
        yield requests


def _read_span(span: Span, extras: Sequence[str]) -> tuple[RequestTable, Skipped]:
    skipped = Skipped()
    records = iter(Lines(span, _Record, skipped))
    batches = iter(lambda: list(islice(records, _BATCH_ROWS)), [])
    return _joined([_table(batch, extras) for batch in batches] or [_table([], extras)]), skipped


def _joined(parts: Sequence[RequestTable]) -> RequestTable:
    """A part leaves out the added columns that it does not need; give it those that another has."""
    names = {name for part in parts for name in part.columns}
    for part in parts:
        if "prompt_tokens" in names:
            part.columns.setdefault("prompt_tokens", part.columns["input_tokens"])
        if "full_response_itl_s" in names:
            part.columns.setdefault("full_response_itl_s", np.broadcast_to(np.nan, len(part)))
    return RequestTable.concat(parts)


def _table(records: Sequence[_Record], extras: Sequence[str]) -> RequestTable:
    meta = _by_field([record.metadata for record in records], _Metadata())
    metric = _by_field([record.metrics for record in records], _Metrics())
    errors = Labels.of([error_category(record.error) if record.error else None for record in records])
    prompt = _counts(metric["input_sequence_length"])
    columns: dict[str, Column] = {
        "identity": _identities(meta["x_request_id"]),
        "start_ns": _times(_either(meta["request_start_ns"], meta["timestamp_ns"])),
        "end_ns": _times(_either(meta["request_end_ns"], _unwrapped(metric["max_response_timestamp"]))),
        "phase": Labels.of(_either(meta["benchmark_phase"], meta["credit_phase"])),
        "error": errors,
        "cancelled": np.array(meta["was_cancelled"], np.bool_) | errors.among("RequestCancellationError"),
        "latency_s": _seconds(metric["request_latency"]),
        "ttft_s": _seconds(_either(metric["time_to_first_token"], metric["ttft"])),
        "itl_s": _seconds(metric["inter_token_latency"]),
        "input_tokens": prompt,
        "output_tokens": _counts(metric["output_sequence_length"]),
    }
    if not _all_absent(values := metric["full_response_inter_token_latency"]):
        columns["full_response_itl_s"] = _seconds(values)
    if not _all_absent(values := metric["reasoning_token_count"]):
        columns["reasoning_tokens"] = _counts(values)
    columns |= _cache_columns(metric, prompt)
    for name in extras:
        values = meta[EXTRAS[name]]
        is_text = EXTRAS[name].endswith("_id")
        columns[name] = Labels.of([v if v is None else str(v) for v in values]) if is_text else _counts(values)
    return RequestTable(len(records), columns)


def _cache_columns(metric: dict[str, Sequence[Any]], prompt: Ints) -> dict[str, Column]:
    """Cached tokens are the server's count, so they come off its prompt length, not the client's."""
    cached = {
        kind: _counts(values)
        for kind in ("cache_read_tokens", "cache_write_tokens")
        if not _all_absent(values := metric[f"usage_prompt_{kind}"])
    }
    if not cached:
        return {}
    served = _counts(metric["usage_prompt_tokens"])
    whole = np.where((served >= 0) & (np.max(list(cached.values()), axis=0) >= 0), served, prompt)
    fresh = np.maximum(whole - sum(np.maximum(counts, 0) for counts in cached.values()), 0)
    return {**cached, "input_tokens": np.where(whole < 0, UNKNOWN, fresh), "prompt_tokens": prompt}


def _by_field(structs: Sequence[Struct | None], empty: Struct) -> dict[str, Sequence[Any]]:
    columns = list(zip(*[astuple(struct or empty) for struct in structs], strict=True))
    return dict(zip(empty.__struct_fields__, columns or [()] * len(empty.__struct_fields__), strict=True))


def _all_absent(values: Sequence[Any]) -> bool:
    return not values or (values[0] is None and values.count(None) == len(values))


def _either(values: Sequence[Any], older: Sequence[Any]) -> Sequence[Any]:
    return values if _all_absent(older) else [b if a is None else a for a, b in zip(values, older, strict=True)]


def _unwrapped(metrics: Sequence[Any]) -> Sequence[Any]:
    """A metric is `{"value": v}` or a bare `v`."""
    try:
        return metrics if _all_absent(metrics) else list(map(attrgetter("value"), metrics))
    except AttributeError:
        return [getattr(metric, "value", metric) for metric in metrics]


def _seconds(metrics: Sequence[Any]) -> Floats:
    units = [getattr(metric, "unit", None) for metric in metrics]
    per_second = 1e3 if _PER_SECOND.keys().isdisjoint(units) else [_PER_SECOND.get(unit or "", 1e3) for unit in units]
    return np.array(_unwrapped(metrics), np.float64) / per_second


def _counts(metrics: Sequence[Any]) -> Ints:
    return counts_of(_unwrapped(metrics))


def _times(values: Sequence[Any]) -> Ints:
    times = np.array([value or 0 for value in values], np.int64)
    return np.where(times > 0, times, UNKNOWN)


def _identities(ids: Sequence[Any]) -> Ints:
    """64 bits of each id, the same in every process, unlike `hash`. No id gives 0."""
    texts = [str(name).encode() if name else b"" for name in ids]
    forwards = np.fromiter(map(crc32, texts), np.int64, len(texts))
    return np.asarray(forwards << 32 | np.array([crc32(text[::-1]) for text in texts], np.int64))


def _repeats(starts: Ints, identities: Ints) -> Mask:
    """Every copy of a record but the first."""
    repeats = np.zeros(len(starts), np.bool_)
    if not np.diff(np.sort(identities ^ starts)).all():
        order = np.lexsort((identities, starts))
        repeats[order[1:]] = (np.diff(starts[order]) == 0) & (np.diff(identities[order]) == 0)
        repeats[identities == 0] = False
    return repeats
