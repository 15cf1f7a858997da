"""How far each history file has been read. Paths are kept as bytes, since not every name is text."""

import os
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import suppress

from paceline.store.database import sealed, unsealed

Progress = tuple[str, int, bytes, bytes | None, bytes | None, int | None]
"""Path, stamp, bookmark, what was skipped, the unfinished runs and their last event."""

_FEW = 900


def stamps(db: sqlite3.Connection, paths: Sequence[str]) -> set[int]:
    """The stamps that these files had when they were last read, and perhaps those of others."""
    if len(paths) > _FEW:
        return {stamp for (stamp,) in db.execute("SELECT stamp FROM files")}
    query = f"SELECT stamp FROM files WHERE path IN ({', '.join('?' * len(paths))})"
    return {stamp for (stamp,) in db.execute(query, list(map(os.fsencode, paths)))}


def bookmark(db: sqlite3.Connection, path: str) -> bytes | None:
    row = db.execute("SELECT bookmark FROM bookmarks WHERE path = ?", (os.fsencode(path),)).fetchone()
    with suppress(ValueError):  # the file is then read again
        return unsealed(row[0]) if row else None
    return None


def save_progress(db: sqlite3.Connection, files: Sequence[Progress]) -> None:
    """Call within the same `writing` as the chunks that were read."""
    for path, stamp, bookmark, skipped, unfinished, unfinished_ms in files:
        db.execute("REPLACE INTO files VALUES (?, ?, ?, ?)", (os.fsencode(path), stamp, skipped, unfinished_ms))
        db.execute("REPLACE INTO bookmarks VALUES (?, ?, ?)", (os.fsencode(path), unfinished, sealed(bookmark)))


def skipped_by_file(db: sqlite3.Connection) -> list[tuple[str, bytes]]:
    rows = db.execute("SELECT path, skipped FROM files WHERE skipped IS NOT NULL ORDER BY path")
    return [(os.fsdecode(path), counts) for path, counts in rows]


def unfinished_since(db: sqlite3.Connection, since_ms: int, path: str | None = None) -> list[bytes]:
    query = "SELECT unfinished FROM files CROSS JOIN bookmarks USING (path) WHERE unfinished_ms >= ?"
    rows = (
        db.execute(f"{query} AND path = ?", (since_ms, os.fsencode(path))) if path else db.execute(query, (since_ms,))
    )
    return [runs for (runs,) in rows]


def forget_deleted(db: sqlite3.Connection, present: Iterable[str]) -> None:
    """Drop the progress, never the records, of files that are gone. Call within `writing`."""
    others = {path for (path,) in db.execute("SELECT path FROM files")} - set(map(os.fsencode, present))
    gone = [(path,) for path in others if not os.path.exists(path)]
    db.executemany("DELETE FROM files WHERE path = ?", gone)
    db.executemany("DELETE FROM bookmarks WHERE path = ?", gone)
