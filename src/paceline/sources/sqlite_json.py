"""Many rows of JSON from SQLite as one text, since a short row costs more to fetch than to decode."""

import sqlite3
from collections.abc import Sequence
from typing import TypeVar

from paceline.sources.decoding import REJECTED, decoder_of

T = TypeVar("T")

MAX_JOINED_BYTES = 8 << 20


def at_once(
    db: sqlite3.Connection, query: str, values: Sequence[object], shape: type[T]
) -> tuple[list[str], list[T]] | None:
    """The `name` and the `data` of each row of `query`. `None` if they are long, or any is empty or damaged."""
    joined = f"SELECT count(*), group_concat(name, char(10)), CAST(group_concat(data, char(10)) AS BLOB) FROM ({query})"
    usual = db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_JOINED_BYTES)
    try:
        count, text, data = db.execute(joined, values).fetchone()
        names, records = (text or "").split("\n"), decoder_of(shape).decode_lines(data or b"")
    except (sqlite3.DataError, sqlite3.OperationalError, *REJECTED):
        return None
    finally:
        db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, usual)
    return (names, records) if len(names) == len(records) == count else None
