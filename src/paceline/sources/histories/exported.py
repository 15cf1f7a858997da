"""An export of agents' histories, from this machine or another."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import repeat
from pathlib import Path
from typing import Any, get_args

import numpy as np
from msgspec.structs import fields

from paceline.durations import MAX_SECONDS
from paceline.export_rows import ALL_COLUMNS
from paceline.files import StrPath
from paceline.problems import Skipped
from paceline.records import After, Before, Kind, Outcome, Risk, Run, Size, Unit
from paceline.sources.exports import column_in, family_of, read_tables
from paceline.sources.histories import reader
from paceline.sources.histories.ready_made import key_of_id
from paceline.sources.histories.rows import ROW_TYPES, UNKNOWN, Rows
from paceline.tables import Ints, Labels, Mask, RequestTable

_LARGEST = 1 << 53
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


class Reader(reader.Reader):
    def read(self, source: reader.Source, rows: Rows) -> None:
        """A file that is refused part-way adds nothing."""
        found = Rows()
        for record, table in _records(source.path, source.skipped):
            kind = ROW_TYPES[f"{record}s"]
            getattr(found, f"{record}s").extend(map(kind, *(_stored(table, f.name, f.default) for f in _FIELDS[kind])))
        for run in found.runs:
            if run.outcome == "running":  # there, and then
                run.outcome = "unknown"
        rows.requests += found.requests
        rows.runs += found.runs
        rows.limits += found.limits


_FIELDS = {kind: fields(kind) for kind in ROW_TYPES.values()}


def read_runs(paths: Iterable[StrPath], skipped: Skipped) -> list[Run]:
    """Each run once; of two copies the later wins."""
    runs: dict[str, Run] = {}
    for table in (table for path in paths for record, table in _records(path, skipped) if record == "run"):
        values: dict[str, Any] = dict.fromkeys(ALL_COLUMNS, repeat(None))
        values |= {name: table.values(name) for name in table.columns}
        befores, afters = (map(part, *map(values.__getitem__, part.__struct_fields__)) for part in (Before, After))
        rest = (values[name] for name in ("start_ns", "end_ns", "week", "offset_s"))
        runs.update(zip(values["id"], map(Run, values["id"], befores, afters, *rest), strict=True))
    return list(runs.values())


def _records(path: StrPath, skipped: Skipped) -> Iterator[tuple[str, RequestTable]]:
    for table in read_tables(path, skipped):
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


def _stored(table: RequestTable, field: str, default: object) -> Iterable[Any]:
    name, scale = _EXPORTED_AS.get(field, (field, 1))
    column = table.columns.get(name)
    if column is None:
        return repeat(default)
    if isinstance(column, Labels):
        if field not in ("key", "run"):
            return column.tolist()
        return list(_keys(column.names)[column.codes].tolist())
    numbers = column // 10**6 if name.endswith("_ns") else column if scale == 1 else np.rint(column * scale)
    return list(np.where((numbers >= 0) & (numbers < _LARGEST), numbers, UNKNOWN).astype(np.int64).tolist())


def _keys(ids: Sequence[str | None]) -> Ints:
    """All at once if every id is one of paceline's own."""
    with suppress(TypeError, ValueError):
        keys = np.frombuffer(bytes.fromhex("".join(ids)), ">i8")  # type: ignore[arg-type]
        if keys.tobytes().hex(" ", 8).split() == ids and keys.min() >= 0:
            return keys.astype(np.int64)
    return np.array([key_of_id(id) if id else UNKNOWN for id in ids])
