"""Reads paceline's own exports, whichever of the three forms they are in."""

import os
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from paceline.extras import import_extra
from paceline.facts.export_rows import (
    ALL_COLUMNS,
    MAX_REAL,
    RECORDS,
    TIMES,
    USED_BY,
    VERSION,
    VERSION_COLUMN,
    ExportRow,
)
from paceline.files import StrPath
from paceline.problems import Refused, Skipped
from paceline.sources.compression import open_bytes
from paceline.sources.export_csv import csv_tables
from paceline.sources.json_columns import column_batches
from paceline.sources.jsonl import Lines, Span, split
from paceline.tables import UNKNOWN, Column, Labels, RequestTable, column_of, repeated
from paceline.transposing import Fields

BATCH_ROWS = 2000

_ROW_BYTES = 300
_MOSTLY_DISTINCT = ("id", "key")
"""Looking for equal ones is in vain."""
_PARQUET = b"PAR1"
_FOOTER_BYTES = 16 << 20
_IN_JSON = re.compile(rb'\s*\{[^\n]*"paceline_export"\s*:')
_IN_CSV = re.compile(rb"paceline[ _-]export", re.IGNORECASE)


def family_of(path: Path, head: bytes) -> str | None:
    """What the file is an export of, if it is one. A damaged or newer one is left to the histories to report."""
    if head.startswith(_PARQUET):
        with open(path, "rb") as file:
            file.seek(max(0, os.path.getsize(path) - _FOOTER_BYTES))
            marked = VERSION_COLUMN.encode() in file.read()
        if marked:
            import_extra("pyarrow", "parquet", f"{path}: Parquet")
    elif head.lstrip().startswith(b"{"):
        marked = VERSION_COLUMN.encode() in head and bool(_IN_JSON.match(head))
    else:
        marked = bool(_IN_CSV.search(head[:4096]))
    if not marked:
        return None
    try:
        first = next((table for table in read_tables(path, Skipped(), 1) if len(table)), None)
    except Refused:
        return "histories"
    return RECORDS[first.values("record")[0]] if first else "histories"


def is_json_lines(path: StrPath) -> bool:
    return _start(path).startswith(b"{")


def read_tables(path: StrPath, skipped: Skipped, batch_rows: int = BATCH_ROWS) -> Iterator[RequestTable]:
    """Batches of rows, each of a known `record`. A column that is empty throughout a batch is left out."""
    if is_json_lines(path):
        lines = Lines(path, ExportRow, skipped)
        lines.block_bytes = batch_rows * _ROW_BYTES
        return json_tables(lines, path, skipped)
    read = _parquet if _start(path).startswith(_PARQUET) else csv_tables
    return _checked(read(path, skipped, batch_rows), path, skipped)


def pieces_of(path: StrPath) -> list[Span]:
    """Only JSON Lines can be divided."""
    return split(path) if is_json_lines(path) else [Span(str(path))]


def read_piece(span: Span, skipped: Skipped) -> Iterator[RequestTable]:
    if span == Span(span.path):
        return read_tables(span.path, skipped)
    return json_tables(Lines(span, ExportRow, skipped), span.path, skipped)


def json_tables(lines: Lines[Any], path: StrPath, skipped: Skipped) -> Iterator[RequestTable]:
    """Likewise from lines of the shape `ExportRow`."""
    return _checked(map(_table, column_batches(lines, "record")), path, skipped)


def _start(path: StrPath) -> bytes:
    with open_bytes(path) as stream:
        return stream.read(4096).removeprefix(BOM_UTF8).lstrip()


def _checked(tables: Iterable[RequestTable], path: StrPath, skipped: Skipped) -> Iterator[RequestTable]:
    any_known = False
    for table in tables:
        versions = np.asarray(column_in(table, VERSION_COLUMN))
        table.columns["record"] = column_in(table, "record")
        table.columns["record"] = table.labels("record").renamed(_record_meant)
        known = table.labels("record").among(*RECORDS)
        # A spreadsheet's row of totals has a sum in this column too.
        any_known = any_known or bool(known.any())
        if (newest := (versions[known] if any_known else versions).max(initial=0)) > VERSION:
            raise Refused(f"{path}: an export of format {newest}, and this paceline reads {VERSION}; upgrade it")
        known &= versions == VERSION
        skipped.add("export row of no known kind", str(path), int((~known).sum()))
        yield table if known.all() else table.take(known)


def _record_meant(typed: str | None) -> str:
    return (typed or "").strip().lower()


def column_in(table: RequestTable, name: str) -> Column:
    """Any of an export's columns, unknown throughout if it was left out."""
    return table.columns[name] if name in table.columns else repeated(column_of(ALL_COLUMNS[name], [None]), len(table))


def _table(rows: Fields) -> RequestTable:
    kinds = USED_BY.get(_record_meant(rows.of("record")[0]), {}) | {"record": str, VERSION_COLUMN: int}
    columns = {
        name: _apart(values) if name in _MOSTLY_DISTINCT else column_of(kinds[name], values)
        for name, values in rows.values.items()
        if name in kinds
    }
    return RequestTable(rows.length, columns)


def _apart(texts: list[str | None]) -> Labels:
    return Labels(np.arange(len(texts), dtype=np.int32), texts)


def _parquet(path: StrPath, skipped: Skipped, batch_rows: int) -> Iterator[RequestTable]:
    arrow, parquet = (import_extra(module, "parquet", f"{path}: Parquet") for module in ("pyarrow", "pyarrow.parquet"))

    def column(name: str, stored: Any) -> Column:
        if (kind := ALL_COLUMNS[name]) is str:
            coded = stored.cast(arrow.string()).dictionary_encode(null_encoding="encode")
            return Labels(coded.indices.to_numpy(), coded.dictionary.to_pylist())
        if name in TIMES and not arrow.types.is_integer(stored.type):
            raise Refused(f"{path}: {name} is no longer a column of integers, so it may have lost digits")
        numbers = stored.cast(arrow.int64() if kind is int else arrow.float64()).fill_null(
            UNKNOWN if kind is int else np.nan
        )
        valid = numbers.to_numpy() >= 0 if kind is int else abs(numbers.to_numpy()) <= MAX_REAL
        skipped.add(f"invalid value in {name}", str(path), int((~valid).sum()) - stored.null_count)
        return np.where(valid, numbers.to_numpy(), UNKNOWN if kind is int else np.nan)

    try:
        with open(path, "rb") as file:
            for batch in parquet.ParquetFile(file, pre_buffer=False).iter_batches(batch_rows, use_threads=False):
                used = [
                    name for name in batch.column_names if name in ALL_COLUMNS and batch[name].null_count < len(batch)
                ]
                yield RequestTable(len(batch), {name: column(name, batch[name]) for name in used})
    except (arrow.ArrowException, OSError, UnicodeError, KeyError):
        raise Refused(f"{path}: damaged Parquet, or a column of the wrong type") from None
