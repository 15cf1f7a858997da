"""Keeps Claude Code's limit readings, which only its status line is told. No NumPy."""

import sqlite3
from contextlib import suppress

from msgspec import Struct

from paceline.metrics.histories.limits import SAME_RESET_S
from paceline.records import NS_PER_S, UsageLimit
from paceline.sources.histories.reader import newest
from paceline.sources.histories.rows import UNKNOWN, LimitRow, Rows
from paceline.store.chunks import add_chunks
from paceline.store.database import Unwritable, writing
from paceline.store.memos import recall, remember

MOST_SESSIONS = 200
MOST_RECENT = 500
_MEMO = "status line limits"


class _Heard(Struct):
    last: dict[str, tuple[float, int | None]] = {}
    """What each session last said of each window."""
    recent: list[UsageLimit] = []
    """The newest stored readings, here so that a pace needs no NumPy."""


def keep_readings(db: sqlite3.Connection, session: str, readings: list[UsageLimit]) -> list[UsageLimit]:
    """Store those that are news, and return the recent ones of the same windows.

    An idle session repeats its last reading for hours, while others use the limit up.
    """
    heard, fresh, changed = recall(db, _MEMO, _Heard), [], False
    for reading in readings:
        name, said = f"{session} {reading.window_s}", (reading.used_fraction, reading.resets_ns)
        if (before := heard.last.pop(name, None)) != said:
            changed = True
            fresh += [reading] if before or not _is_outdated(reading, heard.recent) else []
        heard.last[name] = said
    recent = heard.recent + fresh
    if changed:
        with suppress(Unwritable):
            _store(db, fresh)
            remember(db, _MEMO, _Heard(newest(heard.last, 2 * MOST_SESSIONS), recent[-MOST_RECENT:]))
    return [other for reading in readings for other in _of_same_window(reading, recent) or [reading]]


def _of_same_window(reading: UsageLimit, recent: list[UsageLimit]) -> list[UsageLimit]:
    """A window with another reset is an earlier one, or another account's."""
    return [
        other
        for other in recent
        if other.window_s == reading.window_s
        and abs((other.resets_ns or 0) - (reading.resets_ns or 0)) <= SAME_RESET_S * NS_PER_S
    ]


def _is_outdated(reading: UsageLimit, recent: list[UsageLimit]) -> bool:
    """A session's first reading may be of any age. Within a window, use only rises."""
    known = _of_same_window(reading, recent)
    return bool(known and reading.resets_ns and known[-1].used_fraction >= reading.used_fraction)


def _store(db: sqlite3.Connection, readings: list[UsageLimit]) -> None:
    rows = Rows()
    for reading in readings:
        used, resets_ms = (
            round(reading.used_fraction * 10**6),
            reading.resets_ns // 10**6 if reading.resets_ns else UNKNOWN,
        )
        rows.limits.append(LimitRow(reading.harness, reading.seen_ns // 10**6, reading.window_s, used, resets_ms))
    with writing(db):
        add_chunks(db, rows.packed())
