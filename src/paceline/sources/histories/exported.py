"""An export of agents' histories, from this machine or another."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import get_args

import numpy as np

from paceline.facts.export_rows import ExportRow
from paceline.files import StrPath
from paceline.problems import Skipped
from paceline.records import Kind, Outcome, Risk, Run, Size, Unit
from paceline.sources.exports import column_in, family_of, is_json_lines, json_tables, read_tables
from paceline.sources.histories import reader, spans
from paceline.sources.histories.fields import MAX_MS
from paceline.sources.histories.ready_made import chunk_of
from paceline.sources.histories.rows import Rows
from paceline.sources.histories.run_columns import run_records
from paceline.tables import Labels, Mask, RequestTable
from paceline.words.durations import MAX_SECONDS

_REQUIRED = {
    "request": ("id",),
    "run": ("id", "active_s"),
    "limit": ("harness", "seen_ns", "window_s", "used_fraction"),
}
_RUN_WORDS = {
    "unit": get_args(Unit),
    "kind": get_args(Kind),
    "risk": get_args(Risk),
    "outcome": get_args(Outcome),
    "size": (*get_args(Size), None),
}


def recognises(path: Path, head: bytes) -> bool:
    return family_of(path, head) == "histories"


class Reader(spans.Reader):
    def read(self, source: reader.Source, rows: Rows) -> None:
        """A file that is refused part-way adds nothing."""
        path, skipped = source.path, source.skipped
        with source.lines(ExportRow) as lines:
            tables = json_tables(lines, path, skipped) if is_json_lines(path) else read_tables(path, skipped)
            records = _records(tables, path, skipped)
            # Seen last of all, so that a transcript's equal row wins.
            rows.chunks += [(f"{record}s", chunk_of(f"{record}s", table, MAX_MS)) for record, table in records]

    def read_on_all_cores(self, source: reader.Source, rows: Rows) -> None:
        (super().read_on_all_cores if is_json_lines(source.path) else self.read)(source, rows)


def read_runs(paths: Iterable[StrPath], skipped: Skipped) -> list[Run]:
    """Each run once; of two copies the later wins."""
    records = (pair for path in paths for pair in _records(read_tables(path, skipped), path, skipped))
    return list(
        {run.id: run for record, table in records if record == "run" for run in run_records(table.columns)}.values()
    )


def _records(tables: Iterable[RequestTable], path: StrPath, skipped: Skipped) -> Iterator[tuple[str, RequestTable]]:
    for table in tables:
        left = len(table)
        for record in _REQUIRED:
            if (rows := table.labels("record").among(record)).any() and (rows := rows & _complete(record, table)).any():
                left -= int(rows.sum())
                yield record, table if rows.all() else table.take(rows)
        skipped.add("incomplete or misplaced export row", str(path), left)


def _complete(record: str, table: RequestTable) -> Mask:
    checks = []
    for name in _REQUIRED[record]:
        column = column_in(table, name)
        if isinstance(column, Labels):
            checks.append(np.full(len(table), True) if all(column.names) else ~column.among(None, ""))
        else:
            checks.append((column >= (name == "window_s")) & (name == "seen_ns" or column <= MAX_SECONDS))
    for name, words in _RUN_WORDS.items() if record == "run" else ():
        checks.append(RequestTable(len(table), {name: column_in(table, name)}).labels(name).among(*words))
    return np.asarray(np.logical_and.reduce(checks))
