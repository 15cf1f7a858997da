"""The output lengths that AgentX's replayed traces ask for, from the Hugging Face cache."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta, Struct

from paceline.problems import Refused, Skipped
from paceline.sources.compression import plain_name
from paceline.sources.decoding import read_document
from paceline.sources.jsonl import Lines, Span, split
from paceline.sources.parallel import map_pieces
from paceline.tables import UNKNOWN, Ints, RequestTable

_PLACE_COLUMNS = ("conversation", "turn_index", "source_trace_id", "source_outer_idx", "source_inner_idx")
_Length = Annotated[float, Meta(ge=0, le=2**53)] | Annotated[str, Meta(pattern=r"^[0-9]{1,15}$")] | None


class _Entry(Struct, gc=False):
    type: str | None = None
    output_length: _Length = None
    out: _Length = None
    requests: "list[_Entry | None] | None" = None


class _Trace(Struct, gc=False):
    id: str | int | None = None
    requests: list[_Entry | None] | None = None


class _Lengths(NamedTuple):
    entries: list[int | list[int | None] | None]
    """A turn's length, or the lengths of a sub-agent's own entries."""
    turns: list[int]


def hub_cache(env: Mapping[str, str]) -> Path:
    if cache := env.get("HF_HUB_CACHE") or env.get("HUGGINGFACE_HUB_CACHE"):
        return Path(cache)
    return Path(env.get("HF_HOME") or os.path.expanduser("~/.cache/huggingface"), "hub")


def trace_files(cache: Path, dataset: str | None, skipped: Skipped) -> list[Path]:
    """Those of the newest snapshot of the named dataset, or of any of AgentX's if none is named."""
    try:
        return _newest_files(cache.absolute(), dataset)
    except OSError as error:
        skipped.add(f"traces: unreadable folder ({error.strerror})", str(error.filename))
        return []


def asked_lengths(files: list[Path], requests: RequestTable, skipped: Skipped) -> Ints:
    """For each request, the length that its trace asked for, or unknown."""
    traces = _read_traces(files, skipped)
    places = zip(*map(requests.values, _PLACE_COLUMNS), strict=True)
    lengths = (_asked_length(traces, *place) for place in places)
    return np.fromiter((UNKNOWN if length is None else length for length in lengths), np.int64, len(requests))


def _newest_files(cache: Path, dataset: str | None) -> list[Path]:
    if not os.path.isdir(cache):
        return []
    if dataset:
        folders = [path for path in cache.iterdir() if path.name == f"datasets--{dataset.replace('/', '--')}"]
    else:
        folders = sorted(cache.glob("datasets--semianalysisai--cc-traces-weka*"))
    snapshots = [path for folder in folders for path in folder.glob("snapshots/*") if path.is_dir()]
    for snapshot in sorted(snapshots, key=os.path.getmtime, reverse=True):
        names = sorted(filter(os.path.isfile, snapshot.iterdir()))
        if files := [path for end in (".jsonl", ".json") for path in names if plain_name(path.name).endswith(end)]:
            return files
    return []


def _read_traces(files: list[Path], skipped: Skipped) -> dict[str, _Lengths]:
    """By id; a repeated id replaces the earlier."""
    spans = [span for path in files for span in (split(path) if _has_lines(path.name) else [Span(str(path))])]
    traces: dict[str, _Lengths] = {}
    for found, faults in map_pieces(_read_span, spans, sum(map(os.path.getsize, files))):
        traces |= found
        for reason, count in faults.counts.items():
            skipped.add(f"traces: {reason}", faults.first_at.get(reason, ""), count)
    return traces


def _asked_length(
    traces: Mapping[str, _Lengths],
    conversation: str | None,
    turn: int | None,
    source: str | None,
    outer: int | None,
    inner: int | None,
) -> int | None:
    """What one record replayed. A sub-agent's `turn` counts its own turns, so only its source can place it."""
    if source is not None and outer is not None:
        entry = traces[source].entries[outer] if source in traces and outer < len(traces[source].entries) else None
        if inner is None:
            return None if isinstance(entry, list) else entry
        return entry[inner] if isinstance(entry, list) and inner < len(entry) else None
    if conversation is None or turn is None or "::" in conversation or conversation not in traces:
        return None
    turns = traces[conversation].turns
    return turns[turn] if turn < len(turns) else None


def _has_lines(name: str) -> bool:
    return plain_name(name).endswith(".jsonl")


def _read_span(span: Span) -> tuple[dict[str, _Lengths], Skipped]:
    skipped = Skipped()
    try:
        if _has_lines(span.path):
            return _by_id(Lines(span, _Trace, skipped)), skipped
        return _by_id([read_document(span.path, _Trace, skipped)]), skipped
    except Refused as refusal:
        skipped.add(str(refusal).rpartition(": ")[2], span.path)
    except OSError as error:
        skipped.add(f"unreadable file ({error.strerror})", span.path)
    return {}, skipped


def _by_id(traces: Iterable[_Trace]) -> dict[str, _Lengths]:
    found = {}
    for trace in traces:
        if trace.id and trace.requests:
            entries = [[*map(_length, e.requests)] if e and e.requests else _length(e) for e in trace.requests]
            found[str(trace.id)] = _Lengths(entries, [entry for entry in entries if isinstance(entry, int)])
    return found


def _length(entry: _Entry | None) -> int | None:
    if entry is None or entry.type not in ("n", "s"):
        return None
    return int((entry.out if entry.output_length is None else entry.output_length) or 0)
