"""How far each history file has been read. Paths are kept as bytes, since not every name is text."""

import os
import sqlite3
from collections.abc import Iterable, Sequence

Progress = tuple[str, int, int, bytes, bytes | None, bytes | None, int | None]
"""Path, size, stamp, bookmark, what was skipped, the unfinished runs and their last event."""

_FEW = 64


def unchanged(db: sqlite3.Connection, files: Sequence[tuple[str, int, int]]) -> list[bool]:
    """For each path, size and stamp, whether the file was last read in just that state."""
    states = [(os.fsencode(path), size, stamp) for path, size, stamp in files]
    if len(states) <= _FEW:
        query = "SELECT 1 FROM files WHERE path = ? AND size = ? AND stamp = ?"
        return [db.execute(query, state).fetchone() is not None for state in states]
    return list(map(set(db.execute("SELECT path, size, stamp FROM files")).__contains__, states))


def bookmark(db: sqlite3.Connection, path: str) -> bytes | None:
    row = db.execute("SELECT bookmark FROM bookmarks WHERE path = ?", (os.fsencode(path),)).fetchone()
    return bytes(row[0]) if row else None


def save_progress(db: sqlite3.Connection, files: Sequence[Progress]) -> None:
    """Call within the same `writing` as the chunks that were read."""
    rows = [(os.fsencode(file[0]), *file[1:]) for file in files]
    db.executemany("REPLACE INTO files VALUES (?, ?, ?, ?, ?)", [(*row[:3], row[4], row[6]) for row in rows])
    db.executemany("REPLACE INTO bookmarks VALUES (?, ?, ?)", [(row[0], row[5], row[3]) for row in rows])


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
