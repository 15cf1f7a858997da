"""Brings the store up to date. No NumPy: hooks and the status line use it."""

import os
import sqlite3
from collections.abc import Container, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from msgspec import msgpack

from paceline.files import StrPath
from paceline.problems import Skipped
from paceline.sources.histories.locations import File, Place, files_in, own_places
from paceline.store import progress
from paceline.store.chunks import add_chunks
from paceline.store.database import Unwritable, intact, memory_copy, open_store, writing

PATIENCE_S = 5.0
"""How long a command that only needs an answer waits for another writer, before it works in memory."""


class Caught(NamedTuple):
    files_read: int
    barren: bool
    """Whether all the files were new to the store, and none held a request or a run."""


@contextmanager
def up_to_date(skipped: Skipped, places: Sequence[Place] | None = None) -> Iterator[sqlite3.Connection]:
    """The store with all that is new in it, or such a copy in memory if it cannot be written.

    `skipped` gets only the files that cannot be read now; the store keeps the rest, for `stored_skips`.
    """
    files = files_in(own_places(skipped) if places is None else places, skipped)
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
    known = progress.stamps(db, [file.path for file in files])
    tasks = [(file, progress.bookmark(db, file.path) if known else None) for file in files if file.stamp not in known]
    barren = len(tasks) == len(files) and all(bookmark is None for _, bookmark in tasks)
    if tasks:
        from paceline.sources.histories.reading import read_files

        for reading in read_files(tasks, resumable=True):
            with writing(db):
                # Another process may have stored just this meanwhile. Twice would be harmless, but larger.
                stored = progress.stamps(db, [file.path for file in reading.progress])
                if any(file.stamp not in stored for file in reading.progress):
                    add_chunks(db, reading.chunks)
                    progress.save_progress(db, reading.progress)
            failed.merge(reading.skipped)
            barren = barren and not any(name in ("requests", "runs") for name, _ in reading.chunks)
    return Caught(len(tasks), barren)


def stored_skips(db: sqlite3.Connection, skipped: Skipped, paths: Container[str] | None = None) -> None:
    """Add what was left out of the stored files, or of those in `paths`."""
    for path, counts in progress.skipped_by_file(db):
        if os.path.exists(path) if paths is None else path in paths:  # else a moved file would count twice
            with intact():
                for reason, count in msgpack.decode(counts, type=dict[str, int]).items():
                    skipped.add(reason, path, count)


def transcript_places(transcript: StrPath) -> list[Place]:
    """The file with its format; nothing if it does not exist yet or holds no history so far."""
    from paceline.sources.registry import format_of

    if not os.path.isfile(transcript := os.path.expanduser(transcript)):
        return []
    path = Path(os.path.realpath(transcript))
    format = format_of(path, "histories")
    return [(format, path)] if format else []
