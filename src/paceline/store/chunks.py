"""The stored records: packed chunks that are only ever added, or replaced by their equal."""

import sqlite3
from collections.abc import Sequence
from contextlib import suppress

from paceline.store.database import Unwritable, intact, revise, sealed, unsealed, without_waiting, writing


def add_chunks(db: sqlite3.Connection, chunks: Sequence[tuple[str, bytes]]) -> None:
    """Call within `writing`."""
    if chunks:
        db.executemany("INSERT INTO chunks (type, body) VALUES (?, ?)", [(name, sealed(body)) for name, body in chunks])
        revise(db)


def load_chunks(db: sqlite3.Connection, types: list[str]) -> tuple[dict[str, list[bytes]], int]:
    """The chunks of each type, oldest first and all from one moment, and the id of the last."""
    chunks: dict[str, list[bytes]] = {name: [] for name in types}
    last = 0
    query = f"SELECT id, type, body FROM chunks WHERE type IN ({', '.join('?' * len(types))}) ORDER BY id"
    with intact():
        for id, name, body in db.execute(query, types):
            chunks[name].append(unsealed(body))
            last = id
    return chunks, last


def chunk_types(db: sqlite3.Connection) -> set[str]:
    return {name for (name,) in db.execute("SELECT type FROM chunks")}


def replace_chunks(db: sqlite3.Connection, name: str, last: int, merged: bytes) -> None:
    """Put one chunk for all of this type up to `last`, if that is possible at once."""
    with suppress(Unwritable), without_waiting(db), writing(db):
        # It takes the newest one's id. Another process that has merged further thus keeps its chunk.
        (newest,) = db.execute("SELECT max(id) FROM chunks WHERE type = ? AND id <= ?", (name, last)).fetchone()
        if newest is not None:
            db.execute("DELETE FROM chunks WHERE type = ? AND id <= ?", (name, last))
            db.execute("INSERT INTO chunks VALUES (?, ?, ?)", (newest, name, sealed(merged)))
