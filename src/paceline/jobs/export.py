"""Requests and runs as one table, for other tools or for another machine's store."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from msgspec import Struct

from paceline.extras import import_extra
from paceline.facts.export_rows import COLUMNS, VERSION, VERSION_COLUMN
from paceline.files import StrPath, replacing
from paceline.problems import Refused, Skipped
from paceline.records import UsageLimit
from paceline.render.export_files import WRITERS
from paceline.sources.export_parts import Part
from paceline.sources.registry import Family, Found, find
from paceline.tables import Column, Labels, RequestTable, column_of, repeated

Rows = tuple[str, RequestTable]
"""A kind of record, and rows of it."""


class Export(Struct):
    path: Path
    format: str
    rows: dict[str, int]
    """By `record`."""
    skipped: dict[str, int]
    skipped_first_at: dict[str, str]


def export(*paths: StrPath, out: StrPath, format: str | None = None) -> Export:
    """Write what the paths hold or, with none, the store. `format` defaults to the ending of `out`."""
    target = Path(out).expanduser()
    format = (format or target.suffix.removeprefix(".")).lower()
    if format not in WRITERS:
        raise Refused(f"{out}: end the name in .parquet, .csv or .jsonl, or give --format")
    if format == "parquet":
        import_extra("pyarrow", "parquet", "Parquet")
    skipped = Skipped()
    found = find(paths, skipped)
    if len(found) > 1:
        raise Refused(f"these paths hold {' and '.join(found)}; export each to a file of its own")
    family: Family = next(iter(found), "histories")
    _check_is_no_input(target, found.get(family, {}))
    tables = list(_READERS[family](found.get(family, {}), skipped))
    counts: dict[str, int] = {}
    for record, table in tables:
        counts[record] = counts.get(record, 0) + len(table)
    if not any(counts.values()):
        raise Refused("nothing to export: found no agent history; name a history or a result")
    with replacing(target) as file:
        WRITERS[format](file, COLUMNS[family], (_marked(record, table) for record, table in tables if len(table)))
    return Export(target, format, counts, skipped.counts, skipped.first_at)


def _check_is_no_input(target: Path, found: Found) -> None:
    """An earlier export is an input like any other, and may be replaced; a transcript or a result may not."""
    real = Path(os.path.realpath(target))
    for format, inputs in found.items():
        if real.is_file() and "export" not in format and any(real.is_relative_to(path.resolve()) for path in inputs):
            raise Refused(f"{target}: this is part of the input; choose another name")


def _histories(found: Found, skipped: Skipped) -> Iterator[Rows]:
    from paceline.jobs.histories.history import EVERYTHING, load_tables
    from paceline.sources.histories.request_columns import ids_of

    requests, runs, limits = load_tables(found or None, skipped, columns=[*EVERYTHING, "gaps_ms"])
    yield "request", requests.take(np.argsort(requests.ints("end_ns"), kind="stable"))
    ids = ids_of(np.asarray(runs["key"]))
    yield "run", RequestTable(len(ids), {**runs, "id": Labels.of(ids)})
    kinds = {name: COLUMNS["histories"][name] for name in UsageLimit.__struct_fields__}
    columns = {name: column_of(kind, [getattr(limit, name) for limit in limits]) for name, kind in kinds.items()}
    yield "limit", RequestTable(len(limits), columns)


def _benchmarks(found: Found, skipped: Skipped) -> Iterator[Rows]:
    from paceline.jobs.benchmarks.report_benchmarks import add_server_metrics
    from paceline.sources.benchmarks.exported import part_of
    from paceline.sources.benchmarks.runs import read_benchmarks, without_copies

    runs = read_benchmarks(found, skipped, ["conversation"], lenient=True, look_beside=False)
    runs = without_copies(runs, skipped, anywhere=True)
    for run in runs:
        add_server_metrics(run, skipped)
    return _parts(map(part_of, runs), "benchmark", "benchmark_request")


def _traffic(found: Found, skipped: Skipped) -> Iterator[Rows]:
    from paceline.metrics.traffic.judging import judged
    from paceline.metrics.traffic.traffic_report import requests_of
    from paceline.sources.traffic.exported import part_of
    from paceline.sources.traffic.gather import read_recordings

    parts = []
    for traffic in map(judged, read_recordings(found, skipped)):
        calls = RequestTable(len(traffic.calls), traffic.calls.columns | requests_of(traffic).columns)
        parts.append(part_of(traffic.recording, calls))
    return _parts(parts, "recording", "call")


_READERS = {"histories": _histories, "benchmarks": _benchmarks, "traffic": _traffic}


def _parts(parts: Iterable[Part], whole: str, request: str) -> Iterator[Rows]:
    for name, details, requests in parts:
        yield whole, RequestTable(1, {"source": _same(name, 1), "details": _same(details, 1)})
        yield request, RequestTable(len(requests), {**requests.columns, "source": _same(name, len(requests))})


def _marked(record: str, table: RequestTable) -> RequestTable:
    marks: dict[str, Column] = {"record": _same(record, len(table)), VERSION_COLUMN: np.full(len(table), VERSION)}
    flags = [name for name, column in table.columns.items() if not isinstance(column, Labels) and column.dtype == bool]
    return RequestTable(len(table), table.columns | {name: table.ints(name) for name in flags} | marks)


def _same(text: str, length: int) -> Column:
    return repeated(Labels.of([text]), length)
