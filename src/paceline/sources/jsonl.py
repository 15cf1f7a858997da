"""The one JSON Lines reader: typed, in bounded memory, and divisible into byte ranges."""

import os
from codecs import BOM_UTF8
from collections.abc import Iterator
from io import BufferedIOBase
from itertools import chain
from typing import Generic, NamedTuple, TypeVar

from paceline.files import StrPath
from paceline.problems import Skipped
from paceline.sources.compression import DamagedArchive, is_compressed, open_bytes
from paceline.sources.decoding import REJECTED, Undecodable, decoder_of, salvage

T = TypeVar("T")

BLOCK_BYTES = 256 << 10  # small enough to be decoded while it is still in the CPU's cache
MAX_BLOCK_BYTES = 2 << 20  # for small files, and for long lines, whose ends are otherwise fetched in small steps
SPAN_BYTES = 8 << 20
MAX_LINE_BYTES = 256 << 20


class Span(NamedTuple):
    """The lines of a file that begin at or after byte `start` and before byte `stop`."""

    path: str
    start: int = 0
    stop: int | None = None


def split(path: StrPath, span_bytes: int = SPAN_BYTES) -> list[Span]:
    """Divide a file so that each line is in one span. A compressed file is one span."""
    size = 0 if is_compressed(path) else os.path.getsize(path)
    return [Span(str(path))] if size <= span_bytes else even_spans(str(path), 0, size, span_bytes)


def even_spans(path: str, start: int, size: int, span_bytes: int) -> list[Span]:
    """An even number of equal ones, so that two cores finish together. The last goes on to the end of the file."""
    count = 2 * -(-size // (2 * span_bytes))
    starts = [start + size * number // count for number in range(count)]
    return [Span(path, *ends) for ends in zip(starts, [*starts[1:], None], strict=True)]


class Lines(Generic[T]):
    """The lines of a span as `shape`, a Struct that names only the fields that are needed.

    A value that does not fit its field is dropped, so that the field takes its default; a line
    that cannot be decoded is left out. Both are counted in `skipped`.
    """

    def __init__(self, span: Span | StrPath, shape: type[T], skipped: Skipped, *, live: bool = False) -> None:
        """With `live`, a last line that is still being written is not counted as skipped."""
        self._span = span if isinstance(span, Span) else Span(str(span))
        self.shape = shape
        self.block_bytes: int | None = None
        self.likely: type | None = None
        """A quicker shape to try first. It must reject any line of which it would make less than `shape`."""
        self._skipped = skipped
        self._live = live
        self.offset = self._span.start
        """After the last whole line read: the `start` from which to carry on."""
        self.torn = False
        """Whether the file ends in part of a line, which lies beyond `offset`."""

    def __iter__(self) -> Iterator[T]:
        return chain.from_iterable(self.batches())

    def batches(self) -> Iterator[list[T]]:
        try:
            yield from map(self._decoded, self._blocks())
        except DamagedArchive:
            self._skipped.add("damaged end of a compressed file", self._span.path)

    def _decoded(self, block: bytes | memoryview) -> list[T]:
        for shape in (self.likely, self.shape) if self.likely else (self.shape,):
            try:
                batch: list[T] = decoder_of(shape).decode_lines(block)
            except REJECTED:
                continue
            self.offset += len(block)
            return batch
        return self._line_by_line(bytes(block))

    def _blocks(self) -> Iterator[bytes | memoryview]:
        """Whole lines, a block at a time. `_decoded` advances `offset` past each block."""
        path, start, stop = self._span
        size = self.block_bytes or (MAX_BLOCK_BYTES if os.path.getsize(path) <= MAX_BLOCK_BYTES else BLOCK_BYTES)
        with open_bytes(path) as stream:
            # `read1` gives only what is buffered, but `read` would lose what came before any damage.
            read = stream.read if (plain := not is_compressed(path)) else stream.read1
            if start:
                # An earlier read may have ended with a whole record whose newline came later.
                stream.seek(start - 1)
                self.offset += _pass_line(stream) - 1
            while stop is None or self.offset < stop:
                block = read(size if stop is None else min(size, stop - self.offset))
                if not block:
                    return
                if block.endswith(b"\n"):
                    yield block
                    continue
                whole = block.rfind(b"\n") + 1
                if plain and len(block) - whole < len(block) // 16:  # cheaper to read again than to copy the rest
                    stream.seek(whole - len(block), os.SEEK_CUR)
                    yield memoryview(block)[:whole]
                    continue
                try:
                    rest = stream.readline(MAX_LINE_BYTES)
                except Exception:  # damage: keep the lines before it. `open_bytes` then names the fault
                    yield block[:whole]
                    raise
                size = min(max(size, 16 * len(rest)), MAX_BLOCK_BYTES)
                if len(rest) < MAX_LINE_BYTES or rest.endswith(b"\n"):
                    yield block + rest
                else:
                    yield block[:whole]
                    self._skip(f"line over {MAX_LINE_BYTES >> 20} MiB")
                    self.offset += len(block) - whole + len(rest) + _pass_line(stream)

    def _line_by_line(self, block: bytes) -> list[T]:
        decode = decoder_of(self.shape).decode_lines
        batch: list[T] = []
        for line in block.splitlines(keepends=True):
            try:
                batch += decode(line.removeprefix(BOM_UTF8))
            except REJECTED:
                try:
                    # A crash can leave zeros where a file was extended and never written.
                    batch.append(salvage(line.strip(b"\0"), self.shape, self._skip))
                except Undecodable as error:
                    if error.place and not line.endswith((b"\n", b"\r")):
                        self.torn = True
                        if not self._live:
                            self._skip("torn last line")
                        break
                    self._skip(f"line is {error}")
            self.offset += len(line)
        return batch

    def _skip(self, reason: str) -> None:
        known = reason in self._skipped.first_at
        self._skipped.add(reason, "" if known else f"{self._span.path}:{self._line_number()}")

    def _line_number(self) -> int:
        """Counted only when something is wrong, so that clean files do not pay for it."""
        number, left = 1, self.offset
        with open_bytes(self._span.path) as stream:
            while left and (block := stream.read1(min(left, BLOCK_BYTES))):
                number += block.count(b"\n")
                left -= len(block)
        return number


def _pass_line(stream: BufferedIOBase) -> int:
    """Move past the next newline in bounded memory, and say how many bytes that took."""
    passed = 0
    while piece := stream.readline(BLOCK_BYTES):
        passed += len(piece)
        if piece.endswith(b"\n"):
            break
    return passed
