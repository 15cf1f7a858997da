"""Reads history files, each from where the last reading stopped, a piece of the work at a time."""

import gc
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from importlib import import_module
from typing import NamedTuple

from msgspec import MsgspecError, Raw, Struct, msgpack
from xxhash import xxh3_64_intdigest

from paceline.problems import Refused, Skipped
from paceline.sources.compression import is_compressed
from paceline.sources.histories import FORMATS
from paceline.sources.histories.locations import File
from paceline.sources.histories.reader import Reader, Source
from paceline.sources.histories.rows import Rows
from paceline.sources.parallel import map_pieces

PIECE_BYTES = 16 << 20
FILE_BYTES = 32 << 10
"""Opening a file costs about as much as reading this much of one."""
READERS_VERSION = 1
"""Raise it when a reader's fields change: what was read with the old ones is then read again."""
_SAMPLE_BYTES = 2048


class _Bookmark(Struct, array_like=True):
    version: int
    format: str
    offset: int
    fingerprint: int
    reader: Raw
    counts: dict[str, int]


class Progress(NamedTuple):
    """How far a file has been read."""

    path: str
    stamp: int
    bookmark: bytes
    skipped: bytes | None
    """Counts by reason, over the whole file."""
    unfinished: bytes | None
    """The runs that had not ended, each a `RunRow` and its gaps."""
    unfinished_ms: int | None
    """The last event of any of those."""


class Reading(NamedTuple):
    chunks: dict[str, bytes]
    progress: list[Progress]
    skipped: Skipped
    """All that `progress` does not tell. A file that could not be read has none, and so is tried again."""


Task = tuple[File, bytes | None]
"""A file, and its bookmark if it was read before."""


def read_files(tasks: Sequence[Task], *, resumable: bool) -> Iterator[Reading]:
    pieces: list[list[Task]] = []
    total = filled = 0
    for task in tasks:
        if not pieces or filled >= PIECE_BYTES:
            pieces.append([])
            filled = 0
        pieces[-1].append(task)
        weight = FILE_BYTES + (task[0].size if task[1] is None else 0)
        filled, total = filled + weight, total + weight
    for name in {file.format for file, _ in tasks}:
        _reader_of(name)  # once, rather than in each worker
    return map_pieces(partial(_read_piece, resumable=resumable), pieces, total)


@cache
def _reader_of(format: str) -> type[Reader]:
    kind: type[Reader] = import_module(next(entry.module for entry in FORMATS if entry.name == format)).Reader
    return kind


@contextmanager
def _without_collector() -> Iterator[None]:
    """Reading makes no cycles, and looking for them costs a twentieth of its time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_without_collector()
def _read_piece(tasks: list[Task], resumable: bool) -> Reading:
    rows, progress, skipped = Rows(), [], Skipped()
    for file, bookmark in tasks:
        requests, runs = len(rows.requests), len(rows.runs)
        try:
            reader, source, counts = _resume(file, bookmark)
            reader.read(source, rows)
            if resumable:
                progress.append(_progress(file, reader, source, counts))
            elif source.skipped.counts or source.pending:
                skipped.merge(source.skipped)
                skipped.add(source.pending or "", file.path, bool(source.pending))
        except FileNotFoundError:
            continue  # the agent cleaned it up since it was listed
        except OSError as error:
            skipped.add(f"unreadable file ({error.strerror})", file.path)
            continue
        except Refused as refusal:
            skipped.add(str(refusal).removeprefix(file.path).partition(": ")[2], file.path)
            continue
        _stamp(rows, requests, runs)
    return Reading(rows.packed(), progress, skipped)


def _stamp(rows: Rows, first_request: int, first_run: int) -> None:
    requests, runs = rows.requests[first_request:], rows.runs[first_run:]
    seen_ms = max([row.end_ms for row in runs or requests], default=0)
    for request in requests:
        request.seen_ms = seen_ms
    for run in runs:
        run.seen_ms = seen_ms


def _resume(file: File, saved: bytes | None) -> tuple[Reader, Source, dict[str, int]]:
    """Carry on only in a file that has just grown. Reading anything again is always safe."""
    kind = _reader_of(file.format)
    if saved is not None:
        try:
            mark = msgpack.decode(saved, type=_Bookmark)
            if (mark.version, mark.format) == (READERS_VERSION, file.format):
                if kind.KEEPS_ITS_PLACE:
                    return msgpack.decode(mark.reader, type=kind), Source(file.path), {}
                if 0 < mark.offset < file.size and mark.fingerprint == _fingerprint(file.path, mark.offset):
                    return msgpack.decode(mark.reader, type=kind), Source(file.path, mark.offset), mark.counts
        except MsgspecError:
            pass
    return kind(), Source(file.path), {}


def _progress(file: File, reader: Reader, source: Source, counts: dict[str, int]) -> Progress:
    for reason, count in source.skipped.counts.items():
        counts[reason] = counts.get(reason, 0) + count
    offset = 0 if is_compressed(file.path) else source.offset
    state = Raw(msgpack.encode(reader if offset or reader.KEEPS_ITS_PLACE else None))
    mark = _Bookmark(READERS_VERSION, file.format, offset, _fingerprint(file.path, offset), state, counts)
    skipped = counts | {source.pending: 1} if source.pending else counts
    unfinished = [run for timeline in reader.timelines() if (run := timeline.unfinished())]
    return Progress(
        file.path,
        file.stamp,
        msgpack.encode(mark),
        msgpack.encode(skipped) if skipped else None,
        msgpack.encode(unfinished) if unfinished else None,
        max(row.end_ms for row, _ in unfinished) if unfinished else None,
    )


def _fingerprint(path: str, offset: int) -> int:
    """Of the file's identity, and of both ends of the part that was read."""
    if not offset:
        return 0
    with open(path, "rb", buffering=0) as file:
        sample = file.read(min(offset, _SAMPLE_BYTES))
        file.seek(max(offset - _SAMPLE_BYTES, 0))
        sample += file.read(min(offset, _SAMPLE_BYTES))
        return xxh3_64_intdigest(sample, os.fstat(file.fileno()).st_ino)
