"""Small typed values in the store's cache, for callers that cannot wait."""

import sqlite3
from typing import TypeVar

from msgspec import MsgspecError, msgpack

from paceline.store.database import cache, cached

T = TypeVar("T")


def recall(db: sqlite3.Connection, name: str, shape: type[T]) -> T:
    """`shape()` if nothing was kept, or something of another shape."""
    try:
        return msgpack.decode(cached(db, name) or b"", type=shape)
    except (MsgspecError, ValueError):
        return shape()


def remember(db: sqlite3.Connection, name: str, value: object) -> bool:
    """Whether it could be kept."""
    cache(db, name, packed := msgpack.encode(value))
    return cached(db, name) == packed
