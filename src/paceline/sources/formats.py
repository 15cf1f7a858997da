"""What the registry knows of a format before it imports the format's module."""

from typing import NamedTuple


class Format(NamedTuple):
    name: str
    module: str
    """Has `recognises(path: Path, head: bytes) -> bool`; `head` is the start of the content."""
    suffixes: tuple[str, ...]
    """How its files' names end, before any `.gz` or `.zst`. In a folder, only these are opened."""
