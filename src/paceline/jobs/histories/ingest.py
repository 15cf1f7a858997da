"""Brings the store up to date, from this user's agents or from given paths."""

import sqlite3
from collections.abc import Mapping, Sequence

from paceline.files import StrPath
from paceline.jobs.histories.catch_up import read_into, stored_skips
from paceline.jobs.histories.history import no_usage, stored_tables
from paceline.jobs.histories.run_choices import checked_idle_cap, checked_kind_map, source_named
from paceline.metrics.histories.stored_runs import Ingested
from paceline.problems import Refused, Skipped
from paceline.sources.histories.locations import HARNESS_OF, Place, files_in, own_places
from paceline.sources.registry import find
from paceline.store.choices import change_settings, settings
from paceline.store.database import open_store, store_path, writing
from paceline.store.hook_errors import take_errors
from paceline.store.progress import forget_deleted


def ingest(
    *paths: StrPath,
    source: str | None = None,
    idle_cap_s: float | None = None,
    kind_map: Mapping[str, str] | None = None,
) -> Ingested:
    """Store what is new in `paths` or, with none, in this user's histories; of one `source`, if given.

    `idle_cap_s` and `kind_map` are kept, and apply to all stored runs from now on.
    """
    changes = checked_idle_cap(idle_cap_s), checked_kind_map(kind_map)
    skipped = Skipped()
    files = files_in(_places(paths, source, skipped), skipped)
    with open_store() as db:
        before = _counts(db)
        caught = read_into(db, files, skipped)
        stored_skips(db, skipped, {file.path for file in files})
        after = _counts(db) if caught.files_read else before
        if paths and (caught.barren or after == (0, 0)):
            raise no_usage(paths[0], skipped)
        if any(changes):
            change_settings(db, *changes)
        if not paths:
            with writing(db):
                forget_deleted(db, [file.path for file in files])
        chosen = settings(db)
    return Ingested(
        new_requests=max(after[0] - before[0], 0),
        new_runs=max(after[1] - before[1], 0),
        requests=after[0],
        runs=after[1],
        files=len(files),
        files_read=caught.files_read,
        store=str(store_path()),
        idle_cap_s=chosen.idle_cap_s,
        kind_map=chosen.kind_map,
        skipped=skipped.counts,
        skipped_first_at=skipped.first_at,
        hook_errors=take_errors(),
    )


def _places(paths: Sequence[StrPath], source: str | None, skipped: Skipped) -> list[Place]:
    wanted = None if source is None else source_named(source)
    if paths:
        found = find(paths, skipped, ["histories"])["histories"]
        places = [(format, path) for format, listed in found.items() for path in listed]
    elif wanted is None or wanted in HARNESS_OF:
        places = own_places(skipped if wanted is None else None)
    else:
        raise Refused(f"--source {wanted} needs a PATH")
    chosen = [place for place in places if wanted in (None, HARNESS_OF.get(place[0], place[0]))]
    if paths and not chosen:
        raise Refused(f"{paths[0]}: holds {', '.join(found)}, not {wanted}")
    return chosen


def _counts(db: sqlite3.Connection) -> tuple[int, int]:
    requests, runs, _ = stored_tables(db, ["output_tokens"])
    return len(requests), len(runs["active_s"])
