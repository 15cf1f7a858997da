"""An export of agents' histories, from this machine or another."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, repeat
from pathlib import Path
from typing import Any, get_args

import numpy as np
from msgspec import msgpack

from paceline.facts.export_rows import ALL_COLUMNS, ExportRow
from paceline.files import StrPath
from paceline.problems import Skipped
from paceline.records import After, Before, Kind, Outcome, Risk, Run, Size, Unit
from paceline.sources.decoding import REJECTED, decoder_of
from paceline.sources.exports import column_in, family_of, is_json_lines, json_tables, read_tables
from paceline.sources.histories import reader, spans
from paceline.sources.histories.fields import MAX_MS, TOO_LARGE
from paceline.sources.histories.merge import packed_column
from paceline.sources.histories.rows import ROW_TYPES, UNKNOWN, Chunk, Rows, key_of_id
from paceline.tables import Column, Ints, Labels, Mask, RequestTable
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
_EXPORTED_AS = {
    "key": ("id", 1),
    "used_millionths": ("used_fraction", 10**6),
    **{name.removesuffix("_ns") + "_ms": (name, 1) for name in ALL_COLUMNS if name.endswith("_ns")},
    **{name.removesuffix("_s") + "_ms": (name, 1000) for name in ALL_COLUMNS if name.endswith("_s")},
}
"""The stored fields that have another name in an export, and what its values are multiplied by."""


def recognises(path: Path, head: bytes) -> bool:
    return family_of(path, head) == "histories"


class Reader(spans.Reader):
    def read(self, source: reader.Source, rows: Rows) -> None:
        """A file that is refused part-way adds nothing."""
        path, skipped = source.path, source.skipped
        if is_json_lines(path):
            tables = json_tables(chain.from_iterable(source.batches(ExportRow)), path, skipped)
        else:
            tables = read_tables(path, skipped)
        records = _records(tables, path, skipped)
        rows.chunks += [(f"{record}s", _chunk(f"{record}s", table)) for record, table in records]

    def read_on_all_cores(self, source: reader.Source, rows: Rows) -> None:
        (super().read_on_all_cores if is_json_lines(source.path) else self.read)(source, rows)


def read_runs(paths: Iterable[StrPath], skipped: Skipped) -> list[Run]:
    """Each run once; of two copies the later wins."""
    runs: dict[str, Run] = {}
    records = (pair for path in paths for pair in _records(read_tables(path, skipped), path, skipped))
    for table in (table for record, table in records if record == "run"):
        values: dict[str, Any] = dict.fromkeys(ALL_COLUMNS, repeat(None))
        values |= {name: table.values(name) for name in table.columns}
        befores, afters = (map(part, *map(values.__getitem__, part.__struct_fields__)) for part in (Before, After))
        rest = (values[name] for name in ("start_ns", "end_ns", "week", "offset_s"))
        runs.update(zip(values["id"], map(Run, values["id"], befores, afters, *rest), strict=True))
    return list(runs.values())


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
            checks.append(~column.among(None, ""))
        else:
            checks.append((column >= (name == "window_s")) & (name == "seen_ns" or column <= MAX_SECONDS))
    for name, words in _RUN_WORDS.items() if record == "run" else ():
        checks.append(RequestTable(len(table), {name: column_in(table, name)}).labels(name).among(*words))
    return np.asarray(np.logical_and.reduce(checks))


def _chunk(type: str, table: RequestTable) -> bytes:
    columns: dict[str, Column] = {}
    for field in ROW_TYPES[type].__struct_fields__:
        name, scale = _EXPORTED_AS.get(field, (field, 1))
        column = table.columns.get(name)
        if field == "seen_ms" and type != "limits":
            columns[field] = np.full(len(table), MAX_MS)  # so that a transcript's equal row wins
        elif isinstance(column, Labels):
            if field == "outcome":  # it was running there, and then
                column = Labels(column.codes, ["unknown" if word == "running" else word for word in column.names])
            columns[field] = _keys(column.names)[column.codes] if field in ("key", "run") else column
        elif column is not None:
            numbers = column // 10**6 if name.endswith("_ns") else column if scale == 1 else np.rint(column * scale)
            columns[field] = np.where((numbers >= 0) & (numbers < TOO_LARGE), numbers, UNKNOWN).astype(np.int64)
    if type == "runs" and "gaps_ms" in table.columns:
        columns["gap_count"], columns["gaps"] = _gaps(table)
    return msgpack.encode(Chunk(len(table), {name: packed_column(column) for name, column in columns.items()}))


def _gaps(runs: RequestTable) -> tuple[Ints, Ints]:
    """Each run's number of gaps, and all of them. Those that miss its length were cut or edited, and are left out."""
    counts, gaps, decode = [], [], decoder_of(list[int]).decode
    ends = (runs.values(name) for name in ("start_ns", "end_ns"))
    for text, start, end in zip(runs.values("gaps_ms"), *ends, strict=True):
        counts.append(UNKNOWN)
        if text and start and end:
            with suppress(*REJECTED):
                if sum(map(abs, own := decode(f"[{text.replace(' ', ',')}]"))) * 10**6 == end - start:
                    counts[-1] = len(own)
                    gaps += own
    return np.array(counts, np.int64), np.array(gaps, np.int64)


def _keys(ids: Sequence[str | None]) -> Ints:
    """All at once if every id is one of paceline's own."""
    with suppress(TypeError, ValueError):
        keys = np.frombuffer(bytes.fromhex("".join(ids)), ">i8")  # type: ignore[arg-type]
        if keys.tobytes().hex(" ", 8).split() == ids and keys.min() >= 0:
            return keys.astype(np.int64)
    return np.array([key_of_id(id) if id else UNKNOWN for id in ids])
