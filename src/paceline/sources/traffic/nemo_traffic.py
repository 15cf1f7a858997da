"""NeMo Evaluator 0.3's `model_traffic.jsonl`. A call is identified by its `model_traffic_request_id`."""

import os
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta, Struct
from xxhash import xxh3_64_intdigest

from paceline.facts.calls import Count, Small
from paceline.facts.recordings import Recording, completed, packed
from paceline.problems import Skipped
from paceline.sources.jsonl import Lines, Span, split
from paceline.sources.parallel import map_pieces
from paceline.sources.traffic import NEMO_TRAFFIC
from paceline.tables import Column, Ints, Labels, Mask, RequestTable


class Tools(Struct, gc=False):
    count: Small = 0


class Usage(Struct, gc=False):
    """NeMo turns every provider's spelling into this one. Cached and reasoning tokens are parts of the others."""

    prompt_tokens: Count | None = None
    completion_tokens: Count | None = None
    total_tokens: Count | None = None
    cached_tokens: Count | None = None
    reasoning_tokens: Count | None = None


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


_NO_ANSWER, _NO_USAGE = Row("", 0), Usage()


class Piece(NamedTuple):
    table: RequestTable
    skipped: Skipped


def read_traffic(paths: Sequence[Path], skipped: Skipped) -> Recording:
    """All shards and benchmarks as one recording."""
    spans = [span for path in paths for span in split(path)]
    files = {str(path): number for number, path in enumerate(paths)}
    sizes: list[int] = []

    def tables() -> Iterator[RequestTable]:
        for piece in map_pieces(_read_span, spans, sum(map(os.path.getsize, paths))):
            skipped.merge(piece.skipped)
            sizes.append(len(piece.table))
            yield piece.table

    calls = completed(RequestTable.concat(tables()))
    calls.columns["file"] = np.repeat([files[span.path] for span in spans], sizes)
    name = os.path.commonpath(paths) if len({path.anchor for path in paths}) == 1 else str(paths[0])
    calls.columns["superseded"] = superseded = _solved_again(calls)
    if not np.diff(np.sort(calls.ints("identity"))).all():
        firsts, copies = np.unique(calls.ints("identity"), return_index=True, return_inverse=True)[1:]
        skipped.add("copy of a call", name, len(calls) - len(firsts))
        superseded[firsts[copies[superseded]]] = True
        calls = calls.take(np.sort(firsts))
    return Recording(name, NEMO_TRAFFIC.name, calls)


def _read_span(span: Span) -> Piece:
    skipped = Skipped()
    return Piece(RequestTable.concat([_table([]), *map(_table, Lines(span, Row, skipped).batches())]), skipped)


def _table(rows: list[Row]) -> RequestTable:
    status = _known([row.status_code for row in rows])
    errors = [None if row.status_code == 200 else _error(row) for row in rows]
    answers = [_NO_ANSWER if error else row for row, error in zip(rows, errors, strict=True)] if any(errors) else rows
    paths = Labels.of([row.path for row in rows])
    apis = ["embeddings" if path and path.endswith("/embeddings") else "custom" for path in paths.names]
    columns: dict[str, Column] = {
        "api": Labels(paths.codes, apis),
        "status": status,
        "error": Labels.of(errors),
        "model": Labels.of([row.model or None for row in rows]),
        "finish_reason": Labels.of([row.finish_reason or None for row in answers]),
        "tool_calls": packed([row.tool_calls.count if row.tool_calls else 0 for row in answers]),
        "benchmark": Labels.of([row.benchmark for row in rows]),
        "problem": packed([row.problem_idx for row in rows]),
        "repeat": packed([row.repeat for row in rows]),
        "session": _hashed([row.session_id or "" for row in rows]),
        "identity": _hashed([row.model_traffic_request_id or repr(row) for row in rows]),
    }
    embeds = Labels(paths.codes, apis).among("embeddings") & (status == 200)
    return RequestTable(len(rows), columns | _times(rows) | _tokens([a.usage or _NO_USAGE for a in answers], embeds))


def _error(row: Row) -> str:
    return row.error_type or (f"HTTP {row.status_code}" if row.status_code else "no reply")


def _times(rows: list[Row]) -> dict[str, Column]:
    seconds = np.array([t.timestamp() if (t := row.timestamp) and 1970 < t.year < 2200 else -1 for row in rows])
    latency_ms = np.array([-1 if row.latency_ms is None else row.latency_ms for row in rows])
    starts = np.where(seconds > 0, np.rint(seconds * 1e6).astype(np.int64) * 1000, -1)
    ends = np.where((starts > 0) & (latency_ms >= 0), starts + np.rint(latency_ms * 1e6).astype(np.int64), -1)
    return {"start_ns": starts, "end_ns": ends}


def _tokens(usages: list[Usage], embeds: Mask) -> dict[str, Column]:
    prompt, output = _known([u.prompt_tokens for u in usages]), _known([u.completion_tokens for u in usages])
    total, reasoning = _known([u.total_tokens for u in usages]), _known([u.reasoning_tokens for u in usages])
    cached = np.minimum(_known([u.cached_tokens for u in usages]), prompt)
    output = np.where(embeds & (prompt >= 0), np.maximum(output, 0), output)
    both = (prompt >= 0) & (output >= 0)
    output += np.where(both & (reasoning > 0) & (total == prompt + output + reasoning), reasoning, 0)  # as xAI counts
    return {
        "input_tokens": prompt - np.maximum(cached, 0),
        "cache_read_tokens": cached,
        "output_tokens": output,
        "reasoning_tokens": reasoning,
        "stated_total_tokens": np.where(both & (total == prompt + output), -1, total),
    }


def _known(counts: list[int | None]) -> Ints:
    return packed([-1 if count is None else count for count in counts])


def _hashed(names: list[str]) -> Ints:
    return packed([xxh3_64_intdigest(name.encode()) for name in names], "Q")


def _solved_again(calls: RequestTable) -> Mask:
    """A resumed run appends a new session for a problem that it does over, and keeps only that one's answer."""
    sample = calls.ints("repeat"), calls.ints("problem"), calls.labels("benchmark").codes, calls.ints("file")
    order = np.lexsort(sample)
    last = np.flatnonzero(np.any([np.diff(part[order], append=-1) != 0 for part in sample], axis=0))
    sessions = calls.ints("session")[order]
    superseded = np.zeros(len(calls), np.bool_)
    superseded[order] = sessions != np.repeat(sessions[last], np.diff(last, prepend=-1))
    return superseded
