"""What each agent's module provides: a `Reader`, whose fields are all that it needs to carry on."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar, TypeVar

from msgspec import Struct

from paceline.problems import Skipped
from paceline.sources.histories.rows import Rows
from paceline.sources.histories.timeline import Timeline
from paceline.sources.jsonl import Lines, Span

T = TypeVar("T")


class Source:
    """The unread part of one file."""

    def __init__(self, path: str, offset: int = 0, stop: int | None = None) -> None:
        self.path = path
        self.offset = offset
        self.stop = stop
        self.resumable = True
        """Whether a later reading may carry on from this one."""
        self.skipped = Skipped()
        self.pending: str | None = None
        """Why the file's end cannot be used. Unlike `skipped`, it does not add up over readings."""

    def batches(self, shape: type[T]) -> Iterator[list[T]]:
        with self.lines(shape) as lines:
            yield from lines.batches()

    @contextmanager
    def lines(self, shape: type[T]) -> Iterator[Lines[T]]:
        """To be read to their end."""
        lines = Lines(Span(self.path, self.offset, self.stop), shape, self.skipped, live=True)
        yield lines
        self.offset = lines.offset
        if lines.torn:
            self.pending = "torn last line"

    def lost_its_first_line(self) -> bool:
        return any(
            place == f"{self.path}:1" and why.startswith("line ") for why, place in self.skipped.first_at.items()
        )

    def skip(self, reason: str) -> None:
        self.skipped.add(reason, self.path)


class Reader(Struct):
    """Its fields are stored, so they hold no prompt, reply or file content."""

    KEEPS_ITS_PLACE: ClassVar[bool] = False
    """Whether it tells by itself what is new, as in a database, rather than by a byte offset."""
    DIVISIBLE: ClassVar[bool] = False
    """Whether it has `read_on_all_cores`."""

    def read(self, source: Source, rows: Rows) -> None:
        """Add what is new. Raises `Refused` or `OSError` if the file cannot be read now."""
        raise NotImplementedError

    def read_on_all_cores(self, source: Source, rows: Rows) -> None:
        """Likewise for a large file that is not compressed. Never called in a worker."""
        raise NotImplementedError

    def timelines(self) -> list[Timeline]:
        """Those that may have a run under way, the main conversation's first."""
        return []


@contextmanager
def without_collector() -> Iterator[None]:
    """Reading makes no cycles, and looking for them costs a twentieth of its time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def newest(entries: dict[str, T], count: int) -> dict[str, T]:
    """Keeps a reader's memory of a long file small."""
    return entries if len(entries) <= count else dict(list(entries.items())[-count:])
