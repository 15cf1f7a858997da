"""An export's CSV, as paceline wrote it or as a spreadsheet saved it again."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import islice
from typing import Any

import numpy as np

from paceline.facts.export_rows import ALL_COLUMNS, MAX_REAL, TIMES, VERSION_COLUMN, csv_name, from_cell
from paceline.files import StrPath
from paceline.problems import Refused, Skipped
from paceline.records import NS_PER_S
from paceline.sources.csv_table import CsvTable
from paceline.tables import UNKNOWN, Column, Labels, RequestTable, column_of

_TIME = re.compile(r"(\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d)(?:[.,](\d{1,9}))?\s?(Z|[+-]\d\d(?::?\d\d)?)")
_TIMES_AS_WRITTEN = re.compile(r"(?:(?:2[01]..-..-..T..:..:..\.[0-9]{9}\+00:00)?\n)*+")


def csv_tables(path: StrPath, skipped: Skipped, batch_rows: int) -> Iterator[RequestTable]:
    table = CsvTable(path, ["record", VERSION_COLUMN])
    lines: list[int] = []

    def whole_rows() -> Iterator[list[str]]:
        for cells in table:
            if cells is None:
                skipped.add("row with more or fewer cells than the header", f"{path}:{table.line}")
            else:
                lines.append(table.line)
                yield cells

    def column(name: str, cells: Sequence[str]) -> Column:
        with suppress(ValueError, OverflowError):
            return _as_written(name, cells)
        parse, parsed = _parser(name, table.separator != "," and any("," in cell for cell in cells)), {}
        for cell, line in zip(cells, lines, strict=True):
            try:
                if cell not in parsed:
                    parsed[cell] = parse(cell) if cell.strip() else None
            except ValueError:
                if name in TIMES:
                    form = "2026-03-31T09:00:00.000000000+00:00"
                    raise Refused(
                        f"{path}: the {csv_name(name)} in line {line} is no longer written as {form}"
                    ) from None
                skipped.add(f"invalid value in {name}", f"{path}:{line}")
        return column_of(ALL_COLUMNS[name], list(map(parsed.get, cells)))

    rows = whole_rows()
    while batch := list(islice(rows, batch_rows)):
        cells = dict(zip(table.columns, zip(*batch, strict=False), strict=False))
        used = [name for name in ALL_COLUMNS if any(cells.get(csv_name(name), ()))]
        yield RequestTable(len(batch), {name: column(name, cells[csv_name(name)]) for name in used})
        lines.clear()


def _as_written(name: str, cells: Sequence[str]) -> Column:
    """A whole column at once. Raises `ValueError` unless every cell is as paceline writes it."""
    kind = ALL_COLUMNS[name]
    if name in TIMES:
        if _TIMES_AS_WRITTEN.fullmatch("\n".join([*cells, ""])):
            return np.maximum(np.array([cell[:-6] for cell in cells], "datetime64[ns]").view(np.int64), UNKNOWN)
    elif kind is str:
        if not re.search(r"[\s']", "".join(cells)):
            codes, names = Labels.of(cells)
            return Labels(codes, [text or None for text in names])
    elif kind is int:
        if "".join(cells).isdigit():
            return np.array([int(cell) if cell else UNKNOWN for cell in cells], np.int64)
    elif "".join(cells).replace(".", "").isdigit() and max(map(len, cells)) < 300:
        return np.array([float(cell or "nan") for cell in cells])
    raise ValueError(name)


def _parser(name: str, decimal_comma: bool) -> Callable[[str], Any]:
    if name in TIMES:
        return _time_ns
    if ALL_COLUMNS[name] is str:
        return from_cell
    return _count if ALL_COLUMNS[name] is int else lambda cell: _real(cell, decimal_comma)


def _time_ns(cell: str) -> int:
    if not (parts := _TIME.fullmatch(cell.strip().upper())):
        raise ValueError(cell)
    seconds = int(datetime.fromisoformat(parts[1] + parts[3]).timestamp())
    return _bounded(seconds * NS_PER_S + int((parts[2] or "").ljust(9, "0")))


def _count(cell: str) -> int:
    """A spreadsheet may group digits or add `.0`. `1.2E+11` has lost digits."""
    if not (parts := re.fullmatch(r"(\d+|[1-9]\d{0,2}(?:[,.'’\s]\d{3})+)(?:[.,]00?)?", cell.strip())):
        raise ValueError(cell)
    return _bounded(int(re.sub(r"\D", "", parts[1])))


def _real(cell: str, decimal_comma: bool) -> float:
    """Only where the comma does not separate cells can it be the decimal mark."""
    text = "".join(cell.split())
    if decimal_comma and re.fullmatch(r"[1-9]\d{0,2}(?:\.\d{3})+", text):
        text = text.replace(".", "")
    elif "," in text:
        is_decimal = text.rfind(",") > text.rfind(".") and (
            decimal_comma or not re.search(r"[1-9]\d{0,2},\d{3}$", text)
        )
        text = text.replace(".", "").replace(",", ".") if is_decimal else text.replace(",", "")
    if not abs(number := float(text)) <= MAX_REAL:
        raise ValueError(cell)
    return number


def _bounded(number: int) -> int:
    if not 0 <= number < 2**63:
        raise ValueError(number)
    return number
