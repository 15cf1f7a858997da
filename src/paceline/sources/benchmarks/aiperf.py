"""AIPerf's records, `profile_export.jsonl`, of every version. `x_request_id` and the start identify one."""

import os
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta, Raw, Struct
from xxhash import xxh3_64_intdigest

from paceline.files import StrPath
from paceline.problems import Skipped
from paceline.sources.benchmarks.columns import counts_of
from paceline.sources.benchmarks.values import MAX_TOKENS, Amount, Count, Nanoseconds, error_category
from paceline.sources.compression import is_compressed
from paceline.sources.jsonl import Lines, Span, split
from paceline.sources.parallel import map_pieces
from paceline.tables import UNKNOWN, Column, Floats, Ints, Labels, Mask, RequestTable
from paceline.transposing import by_field, only

EXTRAS = {
    "conversation": "conversation_id",
    "source_trace_id": "source_trace_id",
    "turn_index": "turn_index",
    "source_outer_idx": "source_outer_idx",
    "source_inner_idx": "source_inner_idx",
}
"""Columns that are read only on request, since most jobs would not repay their memory."""
REPEATED = "repeated record"

_PER_SECOND = {None: 1e3, "ms": 1e3, "s": 1.0, "us": 1e6, "ns": 1e9}
_CACHED = ("cache_read_tokens", "cache_write_tokens")
_RARE_COUNTS = {"reasoning_tokens": "reasoning_token_count", **{kind: f"usage_prompt_{kind}" for kind in _CACHED}}
_NO_IDS = (b"", b'""', b"null")
_LEAST_AMOUNT = 1e-290
"""The rate of a shorter latency would overflow."""
_BATCH_ROWS = 512
_PACKED_BY = 8
"""About how much larger compressed records are once unpacked."""
_RECORD = re.compile(rb'^[ \t]*\{[ \t]*"(?:metadata|metrics|error)"', re.MULTILINE)
_OWN_KEY = re.compile(rb'"(?:request_start_ns|benchmark_phase|credit_phase|x_request_id|output_sequence_length)"')

# The decoder would report `true` and an infinite count together with bad values that AgentX tolerates.
_Latency = Amount | bool
_Length = (
    Annotated[float, Meta(ge=0, le=MAX_TOKENS)]
    | Annotated[str, Meta(pattern=r"\A *(\+?[0-9]{1,11}|-?Infinity) *\Z")]
    | None
)


class _Duration(Struct, gc=False, frozen=True):
    value: _Latency = None
    unit: Literal["ms", "s", "us", "ns"] | None = "ms"


class _Tokens(Struct, gc=False, frozen=True):
    value: _Length = None


class _Instant(Struct, gc=False):
    value: Nanoseconds = None


class _Metadata(Struct, gc=False):
    x_request_id: Raw = Raw()
    request_start_ns: Nanoseconds = None
    request_end_ns: Nanoseconds = None
    benchmark_phase: str | None = None
    was_cancelled: bool | None = None
    # Before the first release:
    timestamp_ns: Nanoseconds = None
    credit_phase: str | None = None


class _TracedMetadata(_Metadata, gc=False):
    conversation_id: str | int | None = None
    turn_index: Count = None
    source_trace_id: str | int | None = None
    source_outer_idx: Count = None
    source_inner_idx: Count = None


class _Metrics(Struct, gc=False):
    # The usual ones default to an empty metric, so that a failed request does not slow its whole batch.
    request_latency: _Duration | _Latency = _Duration()
    time_to_first_token: _Duration | _Latency = _Duration()
    inter_token_latency: _Duration | _Latency = _Duration()
    input_sequence_length: _Tokens | _Length = _Tokens()
    output_sequence_length: _Tokens | _Length = _Tokens()
    full_response_inter_token_latency: _Duration | _Latency = None
    reasoning_token_count: _Tokens | _Length = None
    usage_prompt_tokens: _Tokens | _Length = None
    usage_prompt_cache_read_tokens: _Tokens | _Length = None
    usage_prompt_cache_write_tokens: _Tokens | _Length = None
    # Before the first release:
    ttft: _Duration | _Latency = None
    max_response_timestamp: _Instant | Nanoseconds = None


class _Record(Struct, gc=False):
    metadata: _Metadata | None = None
    metrics: _Metrics | None = None
    error: Any = None


class _TracedRecord(_Record, gc=False):
    metadata: _TracedMetadata | None = None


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
        requests = RequestTable.concat(skipped.passing(islice(pieces, len(own))), len(own))
        _split_prompts(requests)
        repeats = _repeats(requests.ints("start_ns"), np.asarray(requests.columns.pop("identity")))
        skipped.add(REPEATED, str(path), int(repeats.sum()))
        tables.append(requests.take(~repeats) if repeats.any() else requests)
    next(pieces, None)  # lets the pool close
    return tables


def _read_span(span: Span, extras: Sequence[str]) -> tuple[RequestTable, Skipped]:
    skipped = Skipped()
    records = iter(Lines(span, _TracedRecord if extras else _Record, skipped))
    batches = iter(lambda: list(islice(records, _BATCH_ROWS)), [])
    drop = partial(skipped.add, place=span.path)
    return RequestTable.concat(_table(batch, extras, drop) for batch in chain([[]], batches)), skipped


def _table(records: Sequence[_Record], extras: Sequence[str], drop: Callable[[str], None]) -> RequestTable:
    meta = _by_field([record.metadata for record in records], _TracedMetadata() if extras else _Metadata())
    metric = _by_field([record.metrics for record in records], _Metrics())
    seconds, tokens = partial(_seconds, metric, drop), partial(_tokens, metric, drop)
    errors = Labels.of([error_category(record.error) if record.error else None for record in records])
    columns: dict[str, Column] = {
        "identity": _identities(meta["x_request_id"]),
        "start_ns": _times(_either(meta["request_start_ns"], meta["timestamp_ns"])),
        "end_ns": _times(_either(meta["request_end_ns"], _unwrapped(metric["max_response_timestamp"]))),
        "phase": Labels.of(_either(meta["benchmark_phase"], meta["credit_phase"])),
        "error": errors,
        "cancelled": np.array(meta["was_cancelled"], np.bool_) | errors.among("RequestCancellationError"),
        "latency_s": seconds("request_latency"),
        "ttft_s": seconds("time_to_first_token"),
        "itl_s": seconds("inter_token_latency"),
        "input_tokens": tokens("input_sequence_length"),
        "output_tokens": tokens("output_sequence_length"),
    }
    if not only(None, metric["ttft"]):
        columns["ttft_s"] = np.fmax(np.asarray(columns["ttft_s"]), seconds("ttft"))
    if not only(None, metric["full_response_inter_token_latency"]):
        columns["full_response_itl_s"] = seconds("full_response_inter_token_latency")
    columns |= {name: tokens(key) for name, key in _RARE_COUNTS.items() if not only(None, metric[key])}
    if columns.keys() & _CACHED:
        columns["served_tokens"] = tokens("usage_prompt_tokens")
    for name in extras:
        values = meta[EXTRAS[name]]
        is_text = EXTRAS[name].endswith("_id")
        columns[name] = Labels.of([v if v is None else str(v) for v in values]) if is_text else counts_of(values)
    return RequestTable(len(records), columns)


def _split_prompts(requests: RequestTable) -> None:
    """Cached tokens are the server's count, so they come off its prompt length, not the client's."""
    if "served_tokens" in requests.columns:
        prompt, served = requests.ints("input_tokens"), np.asarray(requests.columns.pop("served_tokens"))
        read, written = map(requests.ints, _CACHED)
        whole = np.where((served >= 0) & ((read >= 0) | (written >= 0)), served, prompt)
        fresh = np.maximum(whole - np.maximum(read, 0) - np.maximum(written, 0), 0)
        requests.columns |= {"input_tokens": np.where(whole < 0, UNKNOWN, fresh), "prompt_tokens": prompt}


def _by_field(structs: Sequence[Struct | None], empty: Struct) -> dict[str, list[Any]]:
    return by_field([struct or empty for struct in structs], type(empty))


def _either(values: Sequence[Any], older: Sequence[Any]) -> Sequence[Any]:
    return values if only(None, older) else [b if a is None else a for a, b in zip(values, older, strict=True)]


def _unwrapped(metrics: Sequence[Any]) -> Sequence[Any]:
    """A metric is `{"value": v}` or a bare `v`."""
    try:
        return metrics if only(None, metrics) else [metric.value for metric in metrics]
    except AttributeError:
        return [getattr(metric, "value", metric) for metric in metrics]


def _seconds(metric: Mapping[str, Sequence[Any]], drop: Callable[[str], None], name: str) -> Floats:
    try:
        units = [each.unit for each in metric[name]]
    except AttributeError:
        units = [getattr(each, "unit", "ms") for each in metric[name]]
    per_second = 1e3 if units.count("ms") == len(units) else [_PER_SECOND[unit] for unit in units]
    values = _unwrapped(metric[name])
    amounts = np.array(values, np.float64)
    for row in np.flatnonzero((amounts == 1) | (amounts < _LEAST_AMOUNT)).tolist():
        if isinstance(values[row], bool) or 0 < amounts[row] < _LEAST_AMOUNT:
            drop(f"no length of time in metrics.{name}.value")
            amounts[row] = np.nan
    return amounts / per_second


def _tokens(metric: Mapping[str, Sequence[Any]], drop: Callable[[str], None], name: str) -> Ints:
    counts = np.array(_unwrapped(metric[name]), np.float64)
    for row in np.flatnonzero(np.isinf(counts)):
        drop(f"Infinity in metrics.{name}.value")
        counts[row] = np.nan
    return counts_of(counts)


def _times(values: Sequence[Any]) -> Ints:
    try:
        times = np.fromiter(values, np.int64, len(values))
    except TypeError:
        times = np.array([value or 0 for value in values], np.int64)
    return np.where(times > 0, times, UNKNOWN)


def _identities(ids: Sequence[Any]) -> Ints:
    """64 bits of each id as it is written: the same in every process, unlike `hash`."""
    return np.fromiter(map(xxh3_64_intdigest, ids), np.uint64, len(ids)).view(np.int64)


def _repeats(starts: Ints, identities: Ints) -> Mask:
    """Every copy of a record but the first."""
    repeats = np.zeros(len(starts), np.bool_)
    if not np.diff(np.sort(identities ^ starts)).all():
        order = np.lexsort((identities, starts))
        repeats[order[1:]] = (np.diff(starts[order]) == 0) & (np.diff(identities[order]) == 0)
        repeats[np.isin(identities, _identities(_NO_IDS))] = False
    return repeats
