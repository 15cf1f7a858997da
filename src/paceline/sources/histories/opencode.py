"""OpenCode's SQLite database, in the tables of 1.x, of 2.x or of both. Only changed sessions are read."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from paceline.problems import Refused, Skipped
from paceline.sources.decoding import REJECTED, Undecodable, decoder_of, salvage
from paceline.sources.histories import reader
from paceline.sources.histories.opencode_session import Message, Part, Session, read_session, root_of
from paceline.sources.histories.rows import Rows
from paceline.sources.histories.timeline import Timeline

T = TypeVar("T")

WAIT_S = 1.0
_USES_LOG = b"\x02"
_CONTENT = ("message", "part", "session_message")


def recognises(path: Path, head: bytes) -> bool:
    named = path.name.startswith("opencode") or (b"project_id" in head and b"session_id" in head)
    return head.startswith(b"SQLite format 3\0") and named


class Reader(reader.Reader):
    KEEPS_ITS_PLACE: ClassVar[bool] = True

    states: dict[str, str] = {}
    """For each session, a summary of its rows that changes whenever they do."""
    faults: dict[str, dict[str, int]] = {}
    unfinished: dict[str, Timeline] = {}

    def timelines(self) -> list[Timeline]:
        return list(self.unfinished.values())

    def read(self, source: reader.Source, rows: Rows) -> None:
        try:
            with _snapshot(source.path) as db:
                self._read(db, source, rows)
        except sqlite3.Error as error:
            known = getattr(error, "sqlite_errorcode", 0) & 0xFF != sqlite3.SQLITE_ERROR
            raise Refused(
                f"{source.path}: {f'OpenCode: {error}' if known else 'OpenCode database in an unknown format'}"
            ) from None

    def _read(self, db: sqlite3.Connection, source: reader.Source, rows: Rows) -> None:
        tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
        if not tables & {"message", "session_message"}:
            raise Refused(f"{source.path}: OpenCode database in an unknown format")
        states = _states(db, tables)
        for session, upgraded in _sessions(db, tables, states):
            if (state := repr(states[session.id])) != self.states.get(session.id):
                faults = Skipped()
                messages = (_messages_v2 if upgraded else _messages_v1)(db, session.id, faults)
                timeline = read_session(session, messages, rows)
                self.states[session.id] = state
                self.faults.pop(session.id, None)
                self.unfinished.pop(session.id, None)
                if faults.counts:
                    self.faults[session.id] = faults.counts
                if timeline.unfinished():
                    self.unfinished[session.id] = timeline
        for counts in self.faults.values():
            for reason, count in counts.items():
                source.skipped.add(reason, source.path, count)


@contextmanager
def _snapshot(path: str) -> Iterator[sqlite3.Connection]:
    """Recent rows are in the log. Where there is none, even a reader would make one, unless it takes no locks."""
    with open(path, "rb") as file:
        at_rest = file.read(19)[18:] == _USES_LOG and not os.path.exists(f"{path}-wal")
        changed_ns = os.fstat(file.fileno()).st_mtime_ns
    address = f"{Path(path).as_uri()}?{'immutable=1' if at_rest else 'mode=ro'}"
    with closing(sqlite3.connect(address, WAIT_S, uri=True)) as db:
        db.execute("BEGIN")
        yield db
    if at_rest and os.stat(path).st_mtime_ns != changed_ns:
        raise Refused(f"{path}: OpenCode changed its database while it was being read")


def _states(db: sqlite3.Connection, tables: set[str]) -> dict[str, dict[str, Any]]:
    states: dict[str, dict[str, Any]] = {}
    for table in filter(tables.__contains__, _CONTENT):
        for session, *state in db.execute(f"SELECT session_id, count(*), total(time_updated) FROM {table} GROUP BY 1"):
            states.setdefault(str(session), {})[table] = state
    return states


def _sessions(
    db: sqlite3.Connection, tables: set[str], states: dict[str, dict[str, Any]]
) -> Iterator[tuple[Session, bool]]:
    """Each session that has messages, and whether they are in the tables of 2.x."""
    old, new = (
        {str(id): rest for id, *rest in db.execute(f"SELECT id, parent_id, directory, time_created FROM {table}")}
        if table in tables
        else {}
        for table in ("session", "session_v2")
    )
    parents = {id: row[0] and str(row[0]) for id, row in (old | new).items()}
    for id, state in states.items():
        upgraded = "session_message" in state and (id in new or "message" not in state)
        _, directory, created = (new.get(id) if upgraded else old.get(id)) or (old | new).get(id, [None] * 3)
        if upgraded or "message" in state:
            folder = directory if isinstance(directory, str) else None
            yield Session(id, root_of(id, parents), folder, created if isinstance(created, int) else 0), upgraded


def _messages_v1(db: sqlite3.Connection, session: str, faults: Skipped) -> list[Message]:
    messages = {}
    query = "SELECT id, CAST(data AS BLOB) FROM message WHERE session_id = ? ORDER BY time_created, id"
    for id, data in db.execute(query, (session,)):
        if message := _decoded(data, Message, faults):
            message.id, messages[id] = str(id), message
    for owner, data in db.execute("SELECT message_id, CAST(data AS BLOB) FROM part WHERE session_id = ?", (session,)):
        if owner in messages and (part := _decoded(data, Part, faults)):
            messages[owner].content.append(part)
    return list(messages.values())


def _messages_v2(db: sqlite3.Connection, session: str, faults: Skipped) -> list[Message]:
    messages = []
    query = "SELECT id, type, CAST(data AS BLOB) FROM session_message WHERE session_id = ? ORDER BY seq"
    for id, role, data in db.execute(query, (session,)):
        if message := _decoded(data, Message, faults):
            message.id, message.role, message.text = str(id), str(role), message.text or ""
            messages.append(message)
    return messages


def _decoded(data: bytes | None, shape: type[T], faults: Skipped) -> T | None:
    try:
        value: T = decoder_of(shape).decode(data or b"")
    except REJECTED:
        try:
            return salvage(data or b"", shape, faults.add)
        except Undecodable as error:
            faults.add(f"row is {error}")
            return None
    return value
