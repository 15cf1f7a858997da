"""NeMo Evaluator 0.3's `model_traffic.jsonl`. A call is identified by its `model_traffic_request_id`."""

import os
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta, Raw, Struct
from xxhash import xxh3_64_digest

from paceline.facts.calls import Count, Small
from paceline.facts.recordings import Recording, completed
from paceline.problems import Skipped
from paceline.sources.json_columns import column_batches
from paceline.sources.jsonl import Lines, Span, split
from paceline.sources.parallel import map_pieces
from paceline.sources.traffic import NEMO_TRAFFIC
from paceline.sources.traffic.nemo_tokens import converted
from paceline.tables import UNKNOWN, Column, Floats, Ints, Labels, Mask, RequestTable, column_of, packed
from paceline.transposing import Fields, fields_in_use, only

_NULL = Raw(b"null")


class Tools(Struct, gc=False):
    count: Small = 0


class Usage(Struct, gc=False):
    """NeMo turns every provider's spelling into this one. Cached and reasoning tokens are parts of the others."""

    prompt_tokens: Count | None = UNKNOWN
    completion_tokens: Count | None = UNKNOWN
    total_tokens: Count | None = UNKNOWN
    cached_tokens: Count | None = UNKNOWN
    reasoning_tokens: Count | None = UNKNOWN


class Row(Struct, gc=False, kw_only=True):
    """In the order in which NeMo writes them. Ids are only hashed, so they are left as they are written."""

    model_traffic_request_id: Raw = _NULL
    timestamp: datetime | None = None
    """When the request began."""
    benchmark: str
    problem_idx: Count
    repeat: Count = 0
    session_id: Raw = _NULL
    path: str | None = None
    status_code: Count | None = None
    latency_ms: Annotated[float, Meta(ge=0, le=1e11)] | None = None
    model: str | None = None
    finish_reason: str | None = None
    usage: Usage | None = None
    tool_calls: Tools | None = None
    error_type: str | None = None


_NO_USAGE = Usage()
_YEARS = np.array(["1971", "2200"], "datetime64[us]")


def read_traffic(paths: Sequence[Path], skipped: Skipped) -> Recording:
    """All shards and benchmarks as one recording."""
    spans = [span for path in paths for span in split(path)]
    size, ends = sum(map(os.path.getsize, paths)), dict.fromkeys(map(str, paths), 0)

    def tables() -> Iterator[RequestTable]:
        rows = 0
        for span, table in zip(spans, skipped.passing(map_pieces(_read_span, spans, size)), strict=True):
            ends[span.path] = rows = rows + len(table)
            yield table

    calls = completed(RequestTable.concat(tables(), len(spans) if len(paths) == 1 else 0))
    name = os.path.commonpath(paths) if len({path.anchor for path in paths}) == 1 else str(paths[0])
    calls.columns["superseded"] = superseded = np.concatenate(
        [_solved_again(calls, slice(*file)) for file in pairwise([0, *ends.values()])]
    )
    ordered = np.sort(calls.ints("identity"))
    if (ordered[1:] == ordered[:-1]).any():
        firsts, copies = np.unique(calls.ints("identity"), return_index=True, return_inverse=True)[1:]
        skipped.add("copy of a call", name, len(calls) - len(firsts))
        superseded[firsts[copies[superseded]]] = True
        calls = calls.take(np.sort(firsts))
    return Recording(name, NEMO_TRAFFIC.name, calls)


def _read_span(span: Span) -> tuple[RequestTable, Skipped]:
    skipped = Skipped()
    batches = column_batches(Lines(span, Row, skipped), more_keys=True)
    stated = RequestTable.concat([_stated(Fields(0, {})), *map(_stated, batches)])
    return _calls(stated).compact(), skipped


def _stated(rows: Fields) -> RequestTable:
    """What the rows say, as columns. The arithmetic waits for a whole span."""
    usages, statuses = rows.of("usage"), rows.of("status_code")
    counts = fields_in_use(usages if all(usages) else [usage or _NO_USAGE for usage in usages])
    errors = [None] * rows.length if only(200, statuses) else list(map(_error, statuses, rows.of("error_type")))
    columns: dict[str, Column] = {
        **{name: column_of(int, values) for name, values in counts.values.items()},
        **{name: Labels.of(rows.of(name)) for name in ("path", "model", "finish_reason", "benchmark")},
        **{name: packed(rows.of(name, 0)) for name in ("problem_idx", "repeat")},
        "status": column_of(int, statuses),
        "error": Labels.of(errors),
        "tool_calls": packed([tools.count if tools else 0 for tools in rows.of("tool_calls")]),
        "start_ns": _nanoseconds(rows.of("timestamp")),
        "latency_ms": column_of(float, rows.of("latency_ms")),
        "session": _hashed(rows.of("session_id", _NULL)),
        "identity": _identities(rows),
    }
    return RequestTable(rows.length, columns)


def _identities(rows: Fields) -> Ints:
    """A row that has no id goes by all that it says."""
    identities, (null, empty) = _hashed(rows.of("model_traffic_request_id", _NULL)), _hashed([b"null", b'""'])
    if (nameless := (identities == null) | (identities == empty)).any():
        said = zip(*map(rows.of, Row.__struct_fields__, Row.__struct_defaults__), strict=True)
        return np.where(nameless, _hashed(map(msgspec.json.encode, said)), identities)
    return identities


def _nanoseconds(moments: list[datetime | None]) -> Ints:
    # NumPy reads text twice as fast as Python turns a time into a number, but takes no zone.
    texts = (msgspec.json.encode(moments).decode()[2:-1] + ',"').split('Z","')[:-1]
    if len(texts) == len(moments):
        times = np.array(texts, "datetime64[us]")
    else:
        seconds = [moment.timestamp() if moment and 1 < moment.year < 9999 else 0 for moment in moments]
        times = np.rint(np.array(seconds) * 1e6).astype("datetime64[us]")
    return np.where((_YEARS[0] <= times) & (times < _YEARS[1]), times.view(np.int64) * 1000, UNKNOWN)


def _error(status: int | None, kind: str | None) -> str | None:
    return None if status == 200 else kind or (f"HTTP {status}" if status else "no reply")


def _hashed(names: Iterable[Any]) -> Ints:
    return np.frombuffer(b"".join(map(xxh3_64_digest, names)), np.int64)


def _calls(stated: RequestTable) -> RequestTable:
    stated.columns = {name: np.broadcast_to(UNKNOWN, len(stated)) for name in Usage.__struct_fields__} | stated.columns
    good = stated.labels("error").among(None)
    paths, models, reasons = map(stated.labels, ("path", "model", "finish_reason"))
    api = paths.renamed(lambda path: "embeddings" if path and path.endswith("/embeddings") else "custom")
    prompt, output, *others = (np.where(good, stated.ints(name), UNKNOWN) for name in Usage.__struct_fields__)
    output = np.where(api.among("embeddings") & (prompt >= 0), np.maximum(output, 0), output)
    columns: dict[str, Column] = {
        "api": api,
        "model": models.renamed(lambda name: name or None),
        "finish_reason": Labels(
            np.where(good, reasons.codes + 1, 0), [None, *(name or None for name in reasons.names)]
        ),
        "tool_calls": stated.ints("tool_calls") * good,
        **stated.only(
            ("status", "start_ns", "error", "benchmark", "problem_idx", "repeat", "session", "identity")
        ).columns,
        "end_ns": _ends(stated.ints("start_ns"), stated.floats("latency_ms")),
        **converted(prompt, output, *others),
    }
    return RequestTable(len(stated), columns)


def _ends(starts: Ints, latency_ms: Floats) -> Ints:
    timed = (starts >= 0) & (latency_ms >= 0)
    return np.where(timed, starts + np.rint(np.where(timed, latency_ms, 0) * 1e6).astype(np.int64), UNKNOWN)


def _solved_again(calls: RequestTable, file: slice) -> Mask:
    """A resumed run appends a new session for a problem that it does over, and keeps only that one's answer."""
    sample = [part[file] for part in (calls.ints("repeat"), calls.ints("problem_idx"), calls.labels("benchmark").codes)]
    order = np.lexsort(sample)
    ends = np.ones(len(order), np.bool_)
    ends[:-1] = np.any([part[1:] != part[:-1] for part in (part[order] for part in sample)], axis=0)
    superseded = np.zeros(len(order), np.bool_)
    if not ends.all():
        last, sessions = np.flatnonzero(ends), calls.ints("session")[file][order]
        superseded[order] = sessions != np.repeat(sessions[last], np.diff(last, prepend=-1))
    return superseded
