"""Reads history files, each from where the last reading stopped, a piece of the work at a time."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from typing import NamedTuple

from msgspec import MsgspecError, Raw, Struct, msgpack
from xxhash import xxh3_64

from paceline.problems import Refused, Skipped
from paceline.sources.compression import is_compressed
from paceline.sources.histories import FORMATS
from paceline.sources.histories.locations import File
from paceline.sources.histories.reader import Reader, Source, without_collector
from paceline.sources.histories.rows import Chunks, Rows
from paceline.sources.jsonl import BLOCK_BYTES
from paceline.sources.parallel import map_pieces

PIECE_BYTES = 16 << 20
FILE_BYTES = 32 << 10
"""Opening a file costs about as much as reading this much of one."""
READERS_VERSION = 2
"""Raise it when a reader's fields change: what was read with the old ones is then read again."""


class _Bookmark(Struct, array_like=True):
    version: int
    format: str
    offset: int
    fingerprint: int | None
    reader: Raw
    counts: dict[str, int]


class _Prefix:
    """Hashes the start of a file, each time as far as before or further."""

    def __init__(self, path: str) -> None:
        self._path, self._hash, self._length, self._whole_lines = path, xxh3_64(), 0, False

    def digest(self, length: int) -> int | None:
        """`None` unless a line ends there, since only then can reading carry on from it."""
        if length > self._length:
            with open(self._path, "rb", buffering=0) as file:
                file.seek(self._length)
                while block := file.read(min(length - self._length, BLOCK_BYTES)):
                    self._hash.update(block)
                    self._length, self._whole_lines = self._length + len(block), block.endswith(b"\n")
        return self._hash.intdigest() if self._whole_lines and self._length == length else None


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
    chunks: Chunks
    progress: list[Progress]
    skipped: Skipped
    """All that `progress` does not tell. A file that could not be read has none, and so is tried again."""


Task = tuple[File, bytes | None]
"""A file, and its bookmark if it was read before."""


def read_files(tasks: Sequence[Task], *, resumable: bool) -> Iterator[Reading]:
    kinds = {name: _reader_of(name) for name in {file.format for file, _ in tasks}}  # here, not in each worker
    large = max(2 * PIECE_BYTES, sum(map(_weight, tasks)) // 4)
    pieces: list[list[Task]] = []
    total = filled = 0
    for task in tasks:
        file = task[0]
        if file.size > large and kinds[file.format].DIVISIBLE and not is_compressed(file.path):
            yield _read_piece([task], resumable, on_all_cores=True)
            continue
        if not pieces or filled >= PIECE_BYTES:
            pieces.append([])
            filled = 0
        pieces[-1].append(task)
        filled, total = filled + (weight := _weight(task)), total + weight
    yield from map_pieces(partial(_read_piece, resumable=resumable), pieces, total)


def _weight(task: Task) -> int:
    return FILE_BYTES + (task[0].size if task[1] is None else 0)


@cache
def _reader_of(format: str) -> type[Reader]:
    kind: type[Reader] = import_module(next(entry.module for entry in FORMATS if entry.name == format)).Reader
    return kind


@without_collector()
def _read_piece(tasks: list[Task], resumable: bool, on_all_cores: bool = False) -> Reading:
    rows, progress, skipped = Rows(), [], Skipped()
    for file, bookmark in tasks:
        requests, runs = len(rows.requests), len(rows.runs)
        try:
            reader, source, counts, prefix = _resume(file, bookmark)
            source.resumable = resumable
            (reader.read_on_all_cores if on_all_cores else reader.read)(source, rows)
            if resumable:
                progress.append(_progress(file, reader, source, counts, prefix))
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
        rows.stamp(requests, runs)
    return Reading(rows.packed(), progress, skipped)


def _resume(file: File, saved: bytes | None) -> tuple[Reader, Source, dict[str, int], _Prefix]:
    """Carry on only if what was read is still there, byte for byte. Reading anything again is always safe."""
    kind, prefix = _reader_of(file.format), _Prefix(file.path)
    if saved is not None:
        with suppress(MsgspecError):
            mark = msgpack.decode(saved, type=_Bookmark)
            if (mark.version, mark.format) == (READERS_VERSION, file.format):
                if kind.KEEPS_ITS_PLACE:
                    return msgpack.decode(mark.reader, type=kind), Source(file.path), {}, prefix
                if mark.offset <= file.size and prefix.digest(mark.offset) == mark.fingerprint is not None:
                    return msgpack.decode(mark.reader, type=kind), Source(file.path, mark.offset), mark.counts, prefix
    return kind(), Source(file.path), {}, _Prefix(file.path)


def _progress(file: File, reader: Reader, source: Source, counts: dict[str, int], prefix: _Prefix) -> Progress:
    for reason, count in source.skipped.counts.items():
        counts[reason] = counts.get(reason, 0) + count
    fingerprint = None if is_compressed(file.path) else prefix.digest(source.offset)
    state = Raw(msgpack.encode(reader if fingerprint is not None or reader.KEEPS_ITS_PLACE else None))
    mark = _Bookmark(READERS_VERSION, file.format, source.offset, fingerprint, state, counts)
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
