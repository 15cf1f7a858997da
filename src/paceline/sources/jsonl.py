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
    starts = [0] if is_compressed(path) else list(range(0, os.path.getsize(path) or 1, span_bytes))
    return [Span(str(path), start, stop) for start, stop in zip(starts, [*starts[1:], None], strict=True)]


class Lines(Generic[T]):
    """The lines of a span as `shape`, a Struct that names only the fields that are needed.

    A value that does not fit its field is dropped, so that the field takes its default; a line
    that cannot be decoded is left out. Both are counted in `skipped`.
    """

    def __init__(self, span: Span | StrPath, shape: type[T], skipped: Skipped, *, live: bool = False) -> None:
        """With `live`, a last line that is still being written is not counted as skipped."""
        self._span = span if isinstance(span, Span) else Span(str(span))
        self._shape = shape
        self._skipped = skipped
        self._live = live
        self.offset = self._span.start
        """After the last whole line read: the `start` from which to carry on."""
        self.torn = False
        """Whether the file ends in part of a line, which lies beyond `offset`."""

    def __iter__(self) -> Iterator[T]:
        return chain.from_iterable(self.batches())

    def batches(self) -> Iterator[list[T]]:
        decode = decoder_of(self._shape).decode_lines
        try:
            for block in self._blocks():
                try:
                    batch = decode(block)
                    self.offset += len(block)
                except REJECTED:
                    batch = self._line_by_line(block)
                yield batch
        except DamagedArchive:
            self._skipped.add("damaged end of a compressed file", self._span.path)

    def _blocks(self) -> Iterator[bytes]:
        """Whole lines, a block at a time. The caller advances `offset` past each block."""
        path, start, stop = self._span
        size = MAX_BLOCK_BYTES if os.path.getsize(path) <= MAX_BLOCK_BYTES else BLOCK_BYTES
        with open_bytes(path) as stream:
            # `read1` gives only what is buffered, but `read` would lose what came before any damage.
            read = stream.read1 if is_compressed(path) else stream.read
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
        decode = decoder_of(self._shape).decode_lines
        batch: list[T] = []
        for line in block.splitlines(keepends=True):
            try:
                batch += decode(line.removeprefix(BOM_UTF8))
            except REJECTED:
                try:
                    # A crash can leave zeros where a file was extended and never written.
                    batch.append(salvage(line.strip(b"\0"), self._shape, self._skip))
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
