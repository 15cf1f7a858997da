"""When each session's hooks last said that its work had stopped. A transcript does not always show that."""

import sqlite3
from collections.abc import Iterable

from paceline.store.memos import recall, remember

MOST_SESSIONS = 200
Stops = dict[str, dict[str, int]]
"""Epoch milliseconds, by session and unit."""
_MEMO = "stops"


def last_stops(db: sqlite3.Connection) -> Stops:
    return recall(db, _MEMO, Stops)


def note_stop(db: sqlite3.Connection, session: str, units: Iterable[str], now_ms: int) -> None:
    stops = last_stops(db)
    stops[session] = stops.pop(session, {}) | dict.fromkeys(units, now_ms)
    remember(db, _MEMO, dict(list(stops.items())[-MOST_SESSIONS:]))
