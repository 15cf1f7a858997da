"""OpenCode's SQLite database, in the tables of 1.x, of 2.x or of both. Only changed sessions are read."""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from msgspec import Struct

from paceline.problems import Refused, Skipped
from paceline.sources.decoding import Undecodable, decoded
from paceline.sources.histories import reader
from paceline.sources.histories.opencode_session import Message, Part, Session, read_session, root_of
from paceline.sources.histories.rows import Chunks, Rows
from paceline.sources.histories.timeline import Timeline
from paceline.sources.parallel import MAX_WORKERS, map_pieces
from paceline.sources.sqlite_json import at_once

T = TypeVar("T")

WAIT_S = 1.0
PAIR_BYTES = 64 << 20
"""The part of a database that is worth two pieces of work."""
_MAPPED_BYTES = 1 << 30
_USES_LOG = b"\x02"
_CONTENT = ("message", "part", "session_message")
_HEADERS = ("session", "session_v2")
_UNKNOWN_FORMAT = "OpenCode database in an unknown format"
_Range = tuple[str | bytes, str | bytes]
_ALL: _Range = ("", b"")
"""Of session ids. SQLite sorts any bytes after all text."""


def recognises(path: Path, head: bytes) -> bool:
    named = path.name.startswith("opencode") or (b"project_id" in head and b"session_id" in head)
    return head.startswith(b"SQLite format 3\0") and named


class Seen(Struct, array_like=True, gc=False):
    """A session when it was last read."""

    state: str
    """A summary of its rows that changes whenever they do."""
    faults: dict[str, int]
    unfinished: Timeline | None


class Reader(reader.Reader):
    KEEPS_ITS_PLACE: ClassVar[bool] = True
    DIVISIBLE: ClassVar[bool] = True

    sessions: dict[str, Seen] = {}

    def timelines(self) -> list[Timeline]:
        return [seen.unfinished for seen in self.sessions.values() if seen.unfinished]

    def read(self, source: reader.Source, rows: Rows) -> None:
        self._take([self._changes(source, _ALL)], source, rows)

    def read_on_all_cores(self, source: reader.Source, rows: Rows) -> None:
        if self.sessions:  # few will have changed
            self.read(source, rows)
            return
        with _snapshot(source.path) as (db, tables):
            ids = sorted(
                {str(id) for table in _HEADERS if table in tables for (id,) in db.execute(f"SELECT id FROM {table}")}
            )
        size = os.path.getsize(source.path)
        step = len(ids) // min(2 * (size // PAIR_BYTES + 1), MAX_WORKERS) + 1
        ranges = list(pairwise([_ALL[0], *ids[step::step], _ALL[1]]))
        self._take(list(map_pieces(partial(self._changes, source), ranges, size)), source, rows)

    def _take(self, changes: list[tuple[dict[str, Seen], Chunks]], source: reader.Source, rows: Rows) -> None:
        for sessions, chunks in changes:
            self.sessions |= sessions
            rows.chunks += chunks
        for seen in self.sessions.values():
            for reason, count in seen.faults.items():
                source.skipped.add(reason, source.path, count)

    @reader.without_collector()
    def _changes(self, source: reader.Source, ids: _Range) -> tuple[dict[str, Seen], Chunks]:
        changed, rows = {}, Rows()
        with _snapshot(source.path) as (db, tables):
            states = _states(db, tables, ids, source.resumable)
            for session, upgraded in _sessions(db, tables, ids, states):
                state, before = repr(states[session.id]), self.sessions.get(session.id)
                if before is None or before.state != state:
                    faults = Skipped()
                    messages = (_messages_v2 if upgraded else _messages_v1)(db, session.id, faults)
                    timeline = read_session(session, messages, rows)
                    if source.resumable or faults.counts:
                        changed[session.id] = Seen(state, faults.counts, timeline if timeline.unfinished() else None)
        rows.stamp()
        return changed, rows.packed()


@contextmanager
def _snapshot(path: str) -> Iterator[tuple[sqlite3.Connection, set[str]]]:
    """The database and its tables' names."""
    # Recent rows are in the log. Where there is none, even a reader would make one, unless it takes no locks.
    with open(path, "rb") as file:
        at_rest = file.read(19)[18:] == _USES_LOG and not os.path.exists(f"{path}-wal")
        changed_ns = os.fstat(file.fileno()).st_mtime_ns
    address = f"{Path(path).as_uri()}?{'immutable=1' if at_rest else 'mode=ro'}"
    try:
        with closing(sqlite3.connect(address, timeout=WAIT_S, uri=True)) as db:
            db.execute(f"PRAGMA mmap_size = {_MAPPED_BYTES}")  # else each page of 4 kB is a call to the system
            db.execute("BEGIN")
            tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
            if not tables & {"message", "session_message"}:
                raise Refused(f"{path}: {_UNKNOWN_FORMAT}")
            yield db, tables
    except sqlite3.Error as error:
        known = getattr(error, "sqlite_errorcode", 0) & 0xFF != sqlite3.SQLITE_ERROR
        raise Refused(f"{path}: {f'OpenCode: {error}' if known else _UNKNOWN_FORMAT}") from None
    if at_rest and os.stat(path).st_mtime_ns != changed_ns:
        raise Refused(f"{path}: OpenCode changed its database while it was being read")


def _states(db: sqlite3.Connection, tables: set[str], ids: _Range, resumable: bool) -> dict[str, dict[str, Any]]:
    """Only a later reading needs more than which sessions have messages, and that an index gives."""
    summary = "count(*), total(time_updated)" if resumable else "1"
    states: dict[str, dict[str, Any]] = {}
    for table in (table for table in _CONTENT if table in tables and (resumable or table != "part")):
        query = f"SELECT session_id, {summary} FROM {table}"
        for session, *state in db.execute(f"{query} WHERE session_id >= ? AND session_id < ? GROUP BY 1", ids):
            states.setdefault(str(session), {})[table] = state
    return states


def _headers(db: sqlite3.Connection, tables: set[str], table: str, ids: _Range) -> dict[str, list[Any]]:
    """Those in the range, and any other that could be on the way from one of them to its root."""
    query = f"SELECT id, parent_id, directory, time_created FROM {table} WHERE id >= ? AND id < ? OR parent_id NOT NULL"
    return {str(id): rest for id, *rest in db.execute(query, ids)} if table in tables else {}


def _sessions(
    db: sqlite3.Connection, tables: set[str], ids: _Range, states: dict[str, dict[str, Any]]
) -> Iterator[tuple[Session, bool]]:
    """Each session that has messages, and whether they are in the tables of 2.x."""
    old, new = (_headers(db, tables, table, ids) for table in _HEADERS)
    either = old | new
    parents = {id: row[0] and str(row[0]) for id, row in either.items()}
    for id, state in states.items():
        upgraded = "session_message" in state and (id in new or "message" not in state)
        _, directory, created = (new.get(id) if upgraded else old.get(id)) or either.get(id, [None] * 3)
        if upgraded or "message" in state:
            folder = directory if isinstance(directory, str) else None
            yield Session(id, root_of(id, parents), folder, created if isinstance(created, int) else 0), upgraded


def _messages_v1(db: sqlite3.Connection, session: str, faults: Skipped) -> list[Message]:
    messages = {}
    query = "SELECT id AS name, data FROM message WHERE session_id = ? ORDER BY time_created, id"
    for id, message in _fetched(db, query, session, Message, faults):
        message.id, messages[id] = id, message
    query = "SELECT message_id AS name, data FROM part WHERE session_id = ?"
    for owner, part in _fetched(db, query, session, Part, faults):
        if owner in messages:
            messages[owner].content.append(part)
    return list(messages.values())


def _messages_v2(db: sqlite3.Connection, session: str, faults: Skipped) -> list[Message]:
    messages = []
    query = "SELECT type || ' ' || id AS name, data FROM session_message WHERE session_id = ? ORDER BY seq"
    for name, message in _fetched(db, query, session, Message, faults):
        message.role, _, message.id = name.partition(" ")
        if message.text is None:
            message.text = ""
        messages.append(message)
    return messages


def _fetched(
    db: sqlite3.Connection, query: str, session: str, shape: type[T], faults: Skipped
) -> Iterable[tuple[str, T]]:
    """Each row's `name` and `data`."""
    if found := at_once(db, query, (session,), shape):
        return zip(*found, strict=True)
    return _one_by_one(db.execute(f"SELECT name, CAST(data AS BLOB) FROM ({query})", (session,)), shape, faults)


def _one_by_one(
    rows: Iterable[tuple[object, bytes | None]], shape: type[T], faults: Skipped
) -> Iterator[tuple[str, T]]:
    for name, data in rows:
        try:
            yield str(name), decoded(data or b"", shape, faults.add)
        except Undecodable as error:
            faults.add(f"row is {error}")
