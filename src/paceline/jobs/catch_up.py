"""Brings the store up to date, and tells what is under way. No NumPy: hooks and the status line use it."""

import os
import sqlite3
import time
from collections.abc import Container, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from msgspec import msgpack

from paceline.agent_types import kind_and_risk
from paceline.files import StrPath
from paceline.problems import Skipped
from paceline.records import After, Before, Run
from paceline.sources.histories.locations import File, Place, files_in, own_places
from paceline.sources.histories.rows import RunRow, id_of
from paceline.store import progress
from paceline.store.choices import Settings, settings
from paceline.store.chunks import add_chunks
from paceline.store.database import Unwritable, memory_copy, open_store, writing

PATIENCE_S = 5.0
"""How long a command that only needs an answer waits for another writer, before it works in memory."""


class Caught(NamedTuple):
    files_read: int
    barren: bool
    """Whether all the files were new to the store, and none held a request or a run."""


def catch_up(skipped: Skipped) -> None:
    """Read what is new in this user's histories into the store."""
    with up_to_date(skipped):
        pass


@contextmanager
def up_to_date(skipped: Skipped, places: Sequence[Place] | None = None) -> Iterator[sqlite3.Connection]:
    """The store with all that is new in it, or such a copy in memory if it cannot be written.

    `skipped` gets only the files that cannot be read now; the store keeps the rest, for `stored_skips`.
    """
    files = files_in(own_places() if places is None else places, skipped)
    with open_store(or_copy=True, wait_s=PATIENCE_S) as db:
        try:
            read_into(db, files, skipped)
        except Unwritable:
            pass
        else:
            yield db
            return
    with closing(memory_copy()) as db:
        read_into(db, files, skipped)
        yield db


def read_into(db: sqlite3.Connection, files: Sequence[File], failed: Skipped) -> Caught:
    """Store what is new in `files`. `failed` gets those that cannot be read now."""
    known = progress.unchanged(db, [file[1:] for file in files])
    tasks = [(file, progress.bookmark(db, file.path)) for file, same in zip(files, known, strict=True) if not same]
    barren = len(tasks) == len(files) and all(bookmark is None for _, bookmark in tasks)
    if tasks:
        from paceline.sources.histories.reading import read_files

        for reading in read_files(tasks, resumable=True):
            with writing(db):
                # Another process may have stored just this meanwhile. Twice would be harmless, but larger.
                if not all(progress.unchanged(db, [file[:3]])[0] for file in reading.progress):
                    add_chunks(db, reading.chunks)
                    progress.save_progress(db, reading.progress)
            failed.merge(reading.skipped)
            barren = barren and not reading.chunks.keys() & {"requests", "runs"}
    return Caught(len(tasks), barren)


def stored_skips(db: sqlite3.Connection, skipped: Skipped, paths: Container[str] | None = None) -> None:
    """Add what was left out of the stored files, or of those in `paths`."""
    for path, counts in progress.skipped_by_file(db):
        if paths is None or path in paths:
            for reason, count in msgpack.decode(counts).items():
                skipped.add(reason, path, count)


def runs_under_way(skipped: Skipped) -> list[Run]:
    """Runs with no end and an event within the idle cap, oldest first. `active_s` is up to `end_ns`."""
    with up_to_date(skipped) as db:
        runs = {run.id: run for run in sorted(_under_way(db), key=lambda run: run.end_ns or 0)}
    return sorted(runs.values(), key=lambda run: run.start_ns or 0)


def run_under_way(transcript: StrPath) -> Run | None:
    """Likewise for one transcript's own conversation, reading nothing but its new end."""
    if not (places := transcript_places(transcript)):
        return None
    with up_to_date(Skipped(), places) as db:
        return next(_under_way(db, str(places[0][1])), None)


def transcript_places(transcript: StrPath) -> list[Place]:
    """The file with its format; nothing if it does not exist yet or holds no history so far."""
    from paceline.sources.registry import format_of

    path = Path(os.path.realpath(os.path.expanduser(transcript)))
    format = format_of(path, "histories") if path.is_file() else None
    return [(format, path)] if format else []


def _under_way(db: sqlite3.Connection, path: str | None = None) -> Iterator[Run]:
    chosen = settings(db)
    since_ms = round((time.time() - chosen.idle_cap_s) * 1000)
    for packed in progress.unfinished_since(db, since_ms, path):
        yield from (
            _running(row, chosen) for row in msgpack.decode(packed, type=list[RunRow]) if row.end_ms >= since_ms
        )


def _running(row: RunRow, chosen: Settings) -> Run:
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
    after = After(row.active_ms / 1000, "running", row.tool_calls, row.tool_errors)
    return Run(id_of(row.key), before, after, row.start_ms * 10**6, row.end_ms * 10**6)
