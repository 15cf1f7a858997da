"""Opens the store: one SQLite file that any number of processes may write at once."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from xxhash import xxh3_64_digest

from paceline.files import paceline_home
from paceline.problems import Refused

MIGRATIONS = (
    (
        "CREATE TABLE chunks (id INTEGER PRIMARY KEY AUTOINCREMENT, type TEXT NOT NULL, body BLOB NOT NULL)",
        "CREATE TABLE files (path BLOB PRIMARY KEY, stamp INTEGER NOT NULL, skipped BLOB,"
        " unfinished_ms INTEGER) WITHOUT ROWID",
        "CREATE TABLE bookmarks (path BLOB PRIMARY KEY, unfinished BLOB, bookmark BLOB NOT NULL)",
        "CREATE TABLE labels (run INTEGER PRIMARY KEY, kind TEXT, risk TEXT)",
        "CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
        "CREATE TABLE forecasts (id TEXT PRIMARY KEY, created_ns INTEGER NOT NULL, body TEXT NOT NULL)",
        "CREATE TABLE cache (name TEXT PRIMARY KEY, value BLOB NOT NULL)",
        "INSERT INTO settings VALUES ('revision', lower(hex(randomblob(8))))",
    ),
)
"""The statements that lead to each version of the format, in order. Never edit one that was released."""
_SEAL = b"\xc1"
"""No MessagePack begins so."""
WAIT_S = 30.0
"""For another writer to finish."""


class Unwritable(Refused):
    """The store is read-only, full or locked for long. It may still be read."""


def store_path() -> Path:
    return paceline_home() / "store.sqlite"


@contextmanager
def open_store(*, or_copy: bool = False, wait_s: float = WAIT_S) -> Iterator[sqlite3.Connection]:
    """With `or_copy`, a store that cannot be opened for writing is copied into memory instead."""
    try:
        with _refusing():
            db = _connect(wait_s)
    except Unwritable:
        if not or_copy:
            raise
        db = memory_copy()
    with closing(db), _refusing():
        yield db


def memory_copy() -> sqlite3.Connection:
    """What the store holds, if there is one. Changes to the copy are not kept."""
    copy, path = sqlite3.connect(":memory:", isolation_level=None), store_path()
    with _refusing():
        if os.path.exists(path):
            # In a read-only folder SQLite cannot make the files that it needs to follow a log.
            mode = "mode=ro" if os.path.exists(f"{path}-wal") and os.path.getsize(f"{path}-wal") else "immutable=1"
            with closing(sqlite3.connect(f"{path.absolute().as_uri()}?{mode}", uri=True)) as db:
                db.execute("PRAGMA user_version")  # a backup would wait for ever on a lock
                db.backup(copy)
        _migrate(copy)
    return copy


@contextmanager
def writing(db: sqlite3.Connection) -> Iterator[None]:
    """One transaction: a kill at any point leaves all of it or none."""
    with _refusing():
        db.execute("BEGIN IMMEDIATE")
        with db:
            yield


def sealed(value: bytes) -> bytes:
    """With a checksum. SQLite has none, and one flipped bit in packed numbers would pass for a count."""
    return _SEAL + xxh3_64_digest(value) + value


def unsealed(stored: object) -> bytes:
    """Raises `ValueError` if it is damaged."""
    if not (isinstance(stored, bytes) and stored.startswith(_SEAL)):
        raise ValueError
    if xxh3_64_digest(value := stored[9:]) != stored[1:9]:
        raise ValueError
    return value


@contextmanager
def intact() -> Iterator[None]:
    """Around the decoding of what the store holds."""
    try:
        yield
    except (ValueError, TypeError):  # msgspec's errors too
        raise Refused(f"{store_path()}: damaged records; move it away to start a new store") from None


def revision(db: sqlite3.Connection) -> str:
    """Changes whenever runs, labels or settings do."""
    return str(db.execute("SELECT value FROM settings WHERE name = 'revision'").fetchone()[0])


def revise(db: sqlite3.Connection) -> None:
    db.execute("UPDATE settings SET value = lower(hex(randomblob(8))) WHERE name = 'revision'")


def cached(db: sqlite3.Connection, name: str) -> bytes | None:
    row = db.execute("SELECT value FROM cache WHERE name = ?", (name,)).fetchone()
    return bytes(row[0]) if row else None


def cache(db: sqlite3.Connection, name: str, value: bytes) -> None:
    """Keep something that can be worked out again, if that is possible at once."""
    with suppress(Unwritable), without_waiting(db), writing(db):
        db.execute("REPLACE INTO cache VALUES (?, ?)", (name, value))


@contextmanager
def without_waiting(db: sqlite3.Connection) -> Iterator[None]:
    (patience_ms,) = db.execute("PRAGMA busy_timeout").fetchone()
    db.execute("PRAGMA busy_timeout = 50")
    try:
        yield
    finally:
        db.execute(f"PRAGMA busy_timeout = {patience_ms}")


def _connect(wait_s: float) -> sqlite3.Connection:
    path = store_path()
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not path.exists():  # closing a descriptor would drop the locks of any open connection
            path.touch(mode=0o600)
    except OSError as error:
        raise Unwritable(f"{error.filename}: {error.strerror}; set PACELINE_HOME to a folder for the store") from None
    db = sqlite3.connect(path, timeout=wait_s, isolation_level=None)
    try:
        if _version(db) < len(MIGRATIONS):
            _use_log(db, time.monotonic() + wait_s)
            _migrate(db)
        db.execute("PRAGMA synchronous = NORMAL")
    except BaseException:
        db.close()
        raise
    return db


def _use_log(db: sqlite3.Connection, deadline: float) -> None:
    """SQLite does not wait for other processes while it changes the journal mode."""
    db.execute("PRAGMA page_size = 16384")
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
        else:
            return


def _version(db: sqlite3.Connection) -> int:
    with intact():  # SQLite quotes a damaged schema in its message, which may then not be text
        db.execute("SELECT 1 FROM sqlite_master LIMIT 1").fetchall()
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > len(MIGRATIONS):
        raise Refused(f"{store_path()}: written by a newer paceline (store format {version}); upgrade to open it")
    return version


def _migrate(db: sqlite3.Connection) -> None:
    with writing(db):
        for statements in MIGRATIONS[_version(db) :]:
            for statement in statements:
                db.execute(statement)
        db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise Unwritable(f"{store_path()}: {error}") from None
    except (sqlite3.ProgrammingError, sqlite3.IntegrityError):
        raise
    except sqlite3.DatabaseError as error:
        raise Refused(f"{store_path()}: {error}; move it away to start a new store") from None
