"""Reads paceline's own exports, whichever of the three forms they are in."""

import os
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from itertools import islice, repeat
from pathlib import Path
from typing import Any

from paceline.export_rows import ALL_COLUMNS, RECORDS, VERSION, VERSION_COLUMN, ExportRow, csv_name, from_cell
from paceline.extras import import_extra
from paceline.files import StrPath
from paceline.problems import Refused, Skipped
from paceline.records import NS_PER_S
from paceline.sources.compression import open_bytes
from paceline.sources.csv_table import CsvTable
from paceline.sources.jsonl import Lines

SUFFIXES = (".parquet", ".csv", ".tsv", ".jsonl")
BATCH_ROWS = 5000

_PARQUET = b"PAR1"
_FOOTER_BYTES = 16 << 20
_IN_JSON = re.compile(rb'\s*\{[^\n]*"paceline_export"\s*:')
_IN_CSV = re.compile(rb"paceline[ _-]export", re.IGNORECASE)
_TIME = re.compile(r"(\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d)(?:[.,](\d{1,9}))?\s?(Z|[+-]\d\d(?::?\d\d)?)")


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
        first = next((rows[0] for rows in read_rows(path, Skipped(), 1) if rows), None)
    except Refused:
        return "histories"
    return RECORDS[first.record] if first else "histories"


def read_rows(path: StrPath, skipped: Skipped, batch_rows: int = BATCH_ROWS) -> Iterator[list[Any]]:
    """Batches of `ExportRow`, each of a known `record`."""
    with open_bytes(path) as stream:
        start = stream.read(4096).removeprefix(BOM_UTF8).lstrip()
    if start.startswith(b"{"):
        batches = Lines(path, ExportRow, skipped).batches()
    else:
        batches = (_parquet if start.startswith(_PARQUET) else _csv)(path, skipped, batch_rows)
    for rows in batches:
        known = [row for row in rows if row.paceline_export == VERSION and row.record in RECORDS]
        if len(known) < len(rows):
            if (newest := max(row.paceline_export or 0 for row in rows)) > VERSION:
                raise Refused(f"{path}: an export of format {newest}, and this paceline reads {VERSION}; upgrade it")
            skipped.add("export row of no known kind", str(path), len(rows) - len(known))
        yield known


def _parquet(path: StrPath, skipped: Skipped, batch_rows: int) -> Iterator[list[Any]]:
    arrow, parquet = (import_extra(module, "parquet", f"{path}: Parquet") for module in ("pyarrow", "pyarrow.parquet"))
    types = {int: arrow.int64(), float: arrow.float64(), str: arrow.string()}

    def values(batch: Any, name: str, kind: type) -> Any:
        if name not in batch.column_names or batch[name].null_count == len(batch):
            return repeat(None, len(batch))
        if kind is int and name.endswith("_ns") and arrow.types.is_floating(batch[name].type):
            raise Refused(f"{path}: {name} was saved as a floating-point number, which has lost digits")
        column = batch[name].cast(types[kind])
        if kind is str:
            return column.to_numpy(zero_copy_only=False).tolist()
        numbers = column.fill_null(0).to_numpy()
        invalid = ~(numbers >= 0) if kind is int else ~(abs(numbers) <= 1e300)
        skipped.add(f"invalid value in {name}", str(path), int(invalid.sum()))
        boxed = numbers.astype(object)
        boxed[invalid | column.is_null().to_numpy(zero_copy_only=False)] = None
        return boxed.tolist()

    try:
        with open(path, "rb") as file:
            for batch in parquet.ParquetFile(file).iter_batches(batch_rows):
                yield list(map(ExportRow, *(values(batch, name, kind) for name, kind in ALL_COLUMNS.items())))
    except (arrow.ArrowException, OSError, UnicodeError):
        raise Refused(f"{path}: damaged Parquet, or a column of the wrong type") from None


def _csv(path: StrPath, skipped: Skipped, batch_rows: int) -> Iterator[list[Any]]:
    table = CsvTable(path, ["record", VERSION_COLUMN])

    def numbered() -> Iterator[list[Any]]:
        for cells in table:
            if cells is None:
                skipped.add("row with more or fewer cells than the header", f"{path}:{table.line}")
            else:
                yield [table.line, *cells]

    def values(name: str, cells: Sequence[str] | None, lines: Sequence[int]) -> Iterator[Any]:
        if cells is None:
            return repeat(None, len(lines))
        parse, parsed = _parser(name, table.separator), {}
        for cell in dict.fromkeys(cells):
            try:
                parsed[cell] = parse(cell) if cell and not cell.isspace() else None
            except ValueError:
                place = "" if f"invalid value in {name}" in skipped.counts else f"{path}:{lines[cells.index(cell)]}"
                if name.endswith("_ns"):
                    example = "2026-03-31T09:00:00.000000000+00:00"
                    raise Refused(
                        f"{place}: {csv_name(name)} has been rewritten; it was exported as {example}"
                    ) from None
                skipped.add(f"invalid value in {name}", place, cells.count(cell))
        return map(parsed.get, cells)

    rows = numbered()
    while batch := list(islice(rows, batch_rows)):
        lines, *columns = zip(*batch, strict=False)
        by_name = dict(zip(table.columns, columns, strict=False))
        yield list(map(ExportRow, *(values(name, by_name.get(csv_name(name)), lines) for name in ALL_COLUMNS)))


def _parser(name: str, separator: str) -> Callable[[str], Any]:
    if name.endswith("_ns"):
        return _time_ns
    if ALL_COLUMNS[name] is str:
        return from_cell
    return _count if ALL_COLUMNS[name] is int else lambda cell: _real(cell, separator != ",")


def _time_ns(cell: str) -> int:
    if not (parts := _TIME.fullmatch(cell.strip().upper())):
        raise ValueError(cell)
    seconds = int(datetime.fromisoformat(parts[1] + parts[3]).timestamp())
    return _bounded(seconds * NS_PER_S + int((parts[2] or "").ljust(9, "0")))


def _count(cell: str) -> int:
    """A spreadsheet may group digits or add `.0`. `1.2E+11` has lost digits."""
    if cell.isdigit():
        return _bounded(int(cell))
    if not (parts := re.fullmatch(r"(\d+|[1-9]\d{0,2}(?:[,.'’\s]\d{3})+)(?:[.,]00?)?", cell.strip())):
        raise ValueError(cell)
    return _bounded(int(re.sub(r"\D", "", parts[1])))


def _real(cell: str, decimal_comma: bool) -> float:
    """Only where the comma does not separate cells can it be the decimal mark."""
    text = "".join(cell.split())
    if "," in text:
        is_decimal = text.rfind(",") > text.rfind(".") and (
            decimal_comma or not re.search(r"[1-9]\d{0,2},\d{3}$", text)
        )
        text = text.replace(".", "").replace(",", ".") if is_decimal else text.replace(",", "")
    if not abs(number := float(text)) <= 1e300:
        raise ValueError(cell)
    return number


def _bounded(number: int) -> int:
    if not 0 <= number < 2**63:
        raise ValueError(number)
    return number
