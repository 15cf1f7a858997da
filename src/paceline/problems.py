"""What bad input costs: the whole job (`Refused`) or one counted piece of it (`Skipped`)."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


class Refused(Exception):
    """Input that gives no answer. The message is one line: file, place and cause."""


class Skipped:
    """Counts what was passed over by reason, and keeps the first place of each.

    A reason is a short fixed phrase. It may name a field, but never quotes the user's text.
    """

    def __init__(self) -> None:
        self.counts: dict[str, int] = {}
        self.first_at: dict[str, str] = {}

    def add(self, reason: str, place: str = "", count: int = 1) -> None:
        if count:
            self.counts[reason] = self.counts.get(reason, 0) + count
            if place:
                self.first_at.setdefault(reason, place)

    def passing(self, pieces: Iterable[tuple[T, "Skipped"]]) -> Iterator[T]:
        """Each piece, having taken in what was skipped in making it."""
        for piece, skipped in pieces:
            self.merge(skipped)
            yield piece

    def merge(self, later: "Skipped") -> None:
        for reason, count in later.counts.items():
            self.add(reason, later.first_at.get(reason, ""), count)
