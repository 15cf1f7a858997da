"""Writes an export's rows as JSON Lines, CSV or Parquet."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import repeat
from typing import Any, BinaryIO

import msgspec
import numpy as np

from paceline.extras import import_extra
from paceline.facts.export_rows import ALL_COLUMNS, TIMES, ExportRow, as_cell, csv_name
from paceline.tables import Column, Labels, RequestTable

BATCH_ROWS = 10_000

Columns = Mapping[str, type]
Writer = Callable[[BinaryIO, Columns, Iterable[RequestTable]], None]


def write_jsonl(file: BinaryIO, columns: Columns, tables: Iterable[RequestTable]) -> None:
    encoder = msgspec.json.Encoder()
    for table in _batches(tables):
        present = columns.keys() & table.columns.keys()
        values = (table.values(name) if name in present else repeat(None) for name in ALL_COLUMNS)
        file.write(encoder.encode_lines(list(map(ExportRow, *values))))


def write_csv(file: BinaryIO, columns: Columns, tables: Iterable[RequestTable]) -> None:
    """Without a byte order mark, Excel would read the file in the local code page."""
    file.write((",".join(map(csv_name, columns)) + "\r\n").encode("utf-8-sig"))
    for table in _batches(tables):
        cells = [_cells(name, table.columns[name]) if name in table.columns else repeat("") for name in columns]
        file.write(("\r\n".join(map(",".join, zip(*cells, strict=False))) + "\r\n").encode(errors="replace"))


def write_parquet(file: BinaryIO, columns: Columns, tables: Iterable[RequestTable]) -> None:
    arrow, parquet = (import_extra(module, "parquet", "Parquet") for module in ("pyarrow", "pyarrow.parquet"))
    types = {int: arrow.int64(), float: arrow.float64(), str: arrow.string()}
    schema = arrow.schema([(name, types[kind]) for name, kind in columns.items()])

    def array(table: RequestTable, name: str) -> Any:
        column = table.columns.get(name)
        if column is None:
            return arrow.nulls(len(table), types[columns[name]])
        if isinstance(column, Labels):
            return arrow.array(column.names, arrow.string()).take(column.codes)
        return arrow.array(column, types[columns[name]], mask=_unknown(column))

    with parquet.ParquetWriter(file, schema, compression="zstd") as writer:
        for table in tables:
            writer.write_table(arrow.table([array(table, name) for name in columns], schema=schema))


WRITERS: dict[str, Writer] = {"parquet": write_parquet, "csv": write_csv, "jsonl": write_jsonl}


def _batches(tables: Iterable[RequestTable]) -> Iterator[RequestTable]:
    for table in tables:
        for start in range(0, len(table), BATCH_ROWS):
            yield table.take(np.arange(start, min(start + BATCH_ROWS, len(table))))


def _unknown(values: Any) -> Any:
    return ~np.isfinite(values) if values.dtype.kind == "f" else values < 0


def _cells(name: str, column: Column) -> list[str]:
    """Each distinct value is spelt once."""
    distinct, places = np.unique(column.codes if isinstance(column, Labels) else column, return_inverse=True)
    if isinstance(column, Labels):
        spelt = [_quoted(column.names[code]) for code in distinct.tolist()]
    elif name in TIMES:
        # The offset keeps spreadsheets from taking it for a date, and rounding it.
        spelt = [f"{moment}+00:00" for moment in np.datetime_as_string(distinct.astype("datetime64[ns]")).tolist()]
    else:
        spelt = list(map(repr, distinct.tolist()))
    cells = np.array(spelt, dtype=object)
    if not isinstance(column, Labels):
        cells[_unknown(distinct)] = ""
    return list(cells[places].tolist())


def _quoted(text: str | None) -> str:
    cell = "" if text is None else as_cell(text)
    return cell if cell.isalnum() or not set(cell) & set(',;"\t\r\n') else '"' + cell.replace('"', '""') + '"'
