"""Loads agents' work, from given files or from the store, with every request and run once."""

import sqlite3
import time
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from paceline.jobs.histories.run_choices import checked_idle_cap, checked_kind_map
from paceline.problems import Refused, Skipped
from paceline.records import UsageLimit
from paceline.sources.histories.locations import files_in
from paceline.sources.histories.merge import Sightings, chosen
from paceline.sources.histories.request_columns import counted, request_table, usage_limits
from paceline.sources.histories.rows import ROW_TYPES
from paceline.sources.histories.run_columns import RunColumns as RunColumns
from paceline.sources.histories.run_columns import Shaping, add_gaps, add_tokens, run_columns
from paceline.sources.histories.run_columns import run_records as run_records
from paceline.sources.histories.run_columns import taken as taken
from paceline.sources.registry import Found
from paceline.store.choices import Settings, labels, settings
from paceline.store.chunks import chunk_types, load_chunks, replace_chunks
from paceline.store.database import intact
from paceline.tables import REQUEST_COLUMNS, History, RequestTable

MAX_CHUNKS = 200
"""Of one type. Past this, or once half of the rows are outdated, loading merges them into one."""
_MAX_MERGED_ROWS = 4_000_000  # SQLite holds a gigabyte in one value
RUN_TOKENS = "tokens"
EVERYTHING = (*REQUEST_COLUMNS, RUN_TOKENS)

Merged = dict[str, tuple[Sightings, NDArray[np.intp]]]


class Tables(NamedTuple):
    requests: RequestTable
    runs: RunColumns
    limits: list[UsageLimit]


def load_history(
    found: Found | None,
    skipped: Skipped,
    *,
    idle_cap_s: float | None = None,
    kind_map: Mapping[str, str] | None = None,
    columns: Collection[str] = EVERYTHING,
) -> History:
    """`load_tables`, with the runs as records."""
    requests, runs, limits = load_tables(found, skipped, idle_cap_s=idle_cap_s, kind_map=kind_map, columns=columns)
    return History(requests, run_records(runs), limits)


def load_tables(
    found: Found | None,
    skipped: Skipped,
    *,
    idle_cap_s: float | None = None,
    kind_map: Mapping[str, str] | None = None,
    columns: Collection[str] = EVERYTHING,
) -> Tables:
    """Read `found` and store nothing or, with `None`, bring the store up to date and load that.

    `columns` names the fields of requests that are needed; `id` and `run` are the costly ones. With
    `RUN_TOKENS` among them, the runs have their requests' tokens, and with `gaps_ms`, that column.
    """
    changes = checked_idle_cap(idle_cap_s), checked_kind_map(kind_map)
    if found is not None:
        return tables_of(_read(found, skipped), Settings().with_changes(*changes), [], columns)
    from paceline.jobs.histories.catch_up import stored_skips, up_to_date

    with up_to_date(skipped) as db:
        stored_skips(db, skipped)
        return stored_tables(db, columns, settings(db).with_changes(*changes))


def stored_tables(db: sqlite3.Connection, columns: Collection[str], chosen_settings: Settings | None = None) -> Tables:
    """The store as it is, with no catching up."""
    merged = merged_store(db, list(ROW_TYPES) if columns else ["runs", "links"])
    return tables_of(merged, chosen_settings or settings(db), labels(db), columns)


def run_table(runs: RunColumns) -> RequestTable:
    return RequestTable(len(runs["active_s"]), runs)


def merged_store(db: sqlite3.Connection, types: list[str]) -> Merged:
    chunks, last = load_chunks(db, types)
    with intact():
        if not chunk_types(db) <= ROW_TYPES.keys():
            raise ValueError
        merged = _merged(chunks)
    for name, blobs in chunks.items():
        seen, rows = merged[name]
        if (len(blobs) > MAX_CHUNKS or seen.length > 2 * len(rows) + 1000) and len(rows) < _MAX_MERGED_ROWS:
            replace_chunks(db, name, last, seen.packed(rows))
    return merged


def _read(found: Found, skipped: Skipped) -> Merged:
    from paceline.sources.histories.reading import read_files

    places = [(format, path) for format, paths in found.items() for path in paths]
    chunks: dict[str, list[bytes]] = {name: [] for name in ROW_TYPES}
    readings = read_files([(file, None) for file in files_in(places, skipped)], resumable=False)
    for reading in readings:
        for name, chunk in reading.chunks:
            chunks[name].append(chunk)
        skipped.merge(reading.skipped)
    if not chunks["requests"] and not chunks["runs"]:
        raise no_usage(places[0][1], skipped)
    return _merged(chunks)


def no_usage(path: object, skipped: Skipped) -> Refused:
    causes = (f"{place}: {reason}" for reason, place in skipped.first_at.items())
    return Refused(f"{path}: this history holds no usage ({next(causes, 'no model has answered in it')})")


def _merged(chunks: Mapping[str, list[bytes]]) -> Merged:
    sightings = (Sightings(name, chunks.get(name, [])) for name in ROW_TYPES)
    return {seen.name: (seen, chosen(seen)) for seen in sightings}


def tables_of(
    merged: Merged,
    chosen_settings: Settings,
    labelled: list[tuple[int, str | None, str | None]],
    names: Collection[str],
) -> Tables:
    shaping = Shaping(time.time_ns() // 10**6, chosen_settings.idle_cap_s, chosen_settings.kind_map, labelled)
    runs = run_columns(*merged["runs"], merged["links"], shaping)
    requests, rows = merged["requests"][0], counted(*merged["requests"])
    if len(rows) and RUN_TOKENS in names:
        add_tokens(runs, requests, rows)
    if "gaps_ms" in names:
        add_gaps(runs, *merged["runs"])
    return Tables(request_table(requests, rows, names), runs, usage_limits(*merged["limits"]))
