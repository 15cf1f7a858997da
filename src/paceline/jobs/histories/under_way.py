"""The runs that are under way now. No NumPy: the status line uses it."""

import os
import sqlite3
import sys
import time
from collections.abc import Iterator

from msgspec import msgpack

from paceline.files import StrPath
from paceline.jobs.histories.catch_up import transcript_places, up_to_date
from paceline.problems import Skipped
from paceline.records import After, Before, Run
from paceline.sources.histories.rows import LinkRow, Rows, RunRow, id_of, links_in
from paceline.store import progress
from paceline.store.choices import Settings, settings
from paceline.store.chunks import load_chunks
from paceline.store.stops import last_stops
from paceline.words.agent_types import kind_and_risk

TAIL_BYTES = (256 << 10, 4 << 20, 64 << 20, sys.maxsize)
"""How much of a transcript's end is searched for its last prompt: a little, then more."""

Unfinished = tuple[RunRow, list[int]]


def runs_under_way(skipped: Skipped) -> list[Run]:
    """Runs with no end and an event within the idle cap, oldest first. `active_s` is up to `end_ns`."""
    with up_to_date(skipped) as db:
        return stored_under_way(db)


def stored_under_way(db: sqlite3.Connection) -> list[Run]:
    """Likewise with no catching up."""
    runs = {run.id: run for run in sorted(_under_way(db), key=lambda run: run.end_ns or 0)}
    return sorted(runs.values(), key=lambda run: run.start_ns or 0)


def run_under_way(transcript: StrPath) -> Run | None:
    """Likewise for one transcript's own conversation, reading nothing but its new end."""
    if not (places := transcript_places(transcript)):
        return None
    with up_to_date(Skipped(), places) as db:
        return next(_under_way(db, str(places[0][1])), None)


def turn_under_way(transcript: str, db: sqlite3.Connection | None) -> Run | None:
    """Likewise for Claude Code, from the transcript's tail or, for a long turn that it has seen, from the store."""
    from paceline.sources.histories.claude_code import Reader
    from paceline.sources.histories.reader import Source

    if not os.path.isfile(path := os.path.expanduser(transcript)):
        return None
    for attempt, tail in enumerate(TAIL_BYTES):
        if attempt == 2 and db and progress.bookmark(db, os.path.realpath(path)):
            return run_under_way(path)
        reader, start = Reader(), max(0, os.path.getsize(path) - tail)
        reader.read(Source(path, start), Rows())
        if reader.main.run or not start:
            break
    found = reader.main.unfinished()
    return next(_still_going([found] if found else [], db), None)


def _under_way(db: sqlite3.Connection, path: str | None = None) -> Iterator[Run]:
    packed = progress.unfinished_since(db, _idle_since_ms(settings(db)), path)
    return _still_going([run for blob in packed for run in msgpack.decode(blob, type=list[Unfinished])], db)


def _still_going(runs: list[Unfinished], db: sqlite3.Connection | None) -> Iterator[Run]:
    chosen, stops = (settings(db), last_stops(db)) if db else (Settings(), {})
    # A sub-agent's own transcript often lacks its end and its type.
    keys = {row.link for row, _ in runs if row.link >= 0}
    blobs = load_chunks(db, ["links"])[0]["links"] if keys and db else []
    links = {link.key: link for blob in blobs for link in links_in(blob) if link.key in keys}
    for row, gaps in runs:
        link = links.get(row.link, LinkRow(row.link))
        stopped_ms = stops.get(row.session or "", {}).get(row.unit, 0)
        if row.end_ms > max(_idle_since_ms(chosen), stopped_ms) and link.outcome is None:
            row.agent_type = row.agent_type or link.agent_type
            yield _running(row, sum(min(abs(gap), chosen.idle_cap_s * 1000) for gap in gaps) / 1000, chosen)


def _idle_since_ms(chosen: Settings) -> int:
    return round((time.time() - chosen.idle_cap_s) * 1000)


def _running(row: RunRow, active_s: float, chosen: Settings) -> Run:
    before = Before(
        "turn" if row.unit == "turn" else "subagent",
        row.harness,
        row.model,
        row.effort,
        *kind_and_risk(row.agent_type, chosen.kind_map),
        agent_type=row.agent_type,
        project=row.project,
        session=row.session,
        prompt_chars=row.prompt_chars if row.prompt_chars >= 0 else None,
    )
    after = After(active_s, "running", row.tool_calls, row.tool_errors)
    return Run(id_of(row.key), before, after, row.start_ms * 10**6, row.end_ms * 10**6)
