"""The runs in an export of benchmarks, or the recordings in one of traffic."""

import os
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from paceline.facts.export_rows import COLUMNS, RECORDS, VERSION_COLUMN
from paceline.files import StrPath
from paceline.problems import Refused, Skipped
from paceline.sources.decoding import REJECTED, decoder_of
from paceline.sources.exports import column_in, pieces_of, read_piece
from paceline.sources.jsonl import Span
from paceline.sources.parallel import map_pieces
from paceline.tables import UNKNOWN, Column, Labels, RequestTable

T = TypeVar("T")


class Part(NamedTuple):
    name: str
    details: str
    """JSON: all that its requests do not say."""
    requests: RequestTable


Prepare = Callable[[RequestTable, str], RequestTable]
"""Changes a batch of requests of the file that it is given the name of. It must pickle."""


class _Piece(NamedTuple):
    details: list[tuple[str, str]]
    requests: dict[str, RequestTable]


def read_parts(path: StrPath, family: str, skipped: Skipped, prepare: Prepare | None = None) -> list[Part]:
    """Rows may stand in any order: `source` ties a request to its part."""
    details: dict[str, str] = {}
    tables: dict[str, list[RequestTable]] = {}
    read = partial(_read_piece, family=family, prepare=prepare)
    for piece in skipped.passing(map_pieces(read, pieces_of(path), os.path.getsize(path))):
        for name, text in piece.details:
            if name in details:
                raise Refused(f"{path}: {name[:60]} is here twice; give exports as files of their own")
            details[name] = text
        for name, table in piece.requests.items():
            tables.setdefault(name, []).append(table)
    if orphans := sorted(tables.keys() - details.keys()):
        raise Refused(f"{path}: the row that describes {orphans[0][:60]} is missing")
    return [Part(name, text, RequestTable.concat(tables.pop(name, []))) for name, text in details.items()]


def _read_piece(span: Span, family: str, prepare: Prepare | None) -> tuple[_Piece, Skipped]:
    skipped, details = Skipped(), list[tuple[str, str]]()
    tables: dict[str, list[RequestTable]] = {}
    wanted = COLUMNS[family].keys() - {"record", "source", "details", VERSION_COLUMN}
    records = [name for name in RECORDS if RECORDS[name] == family]
    for table in read_piece(span, skipped):
        table.columns |= {name: column_in(table, name) for name in ("source", "details")}
        sources, described = table.labels("source"), ~table.labels("details").among(None)
        usable = table.labels("record").among(*records) & ~sources.among(None)
        skipped.add("incomplete or misplaced export row", span.path, int((~usable).sum()))
        if described.any():
            wholes = table.take(usable & described)
            details += zip(wholes.values("source"), wholes.values("details"), strict=True)
        for name in filter(None, sources.names):
            if (rows := usable & ~described & sources.among(name)).any():
                requests = table.only(wanted) if rows.all() else table.only(wanted).take(rows)
                tables.setdefault(name, []).append(prepare(requests, span.path) if prepare else requests)
    joined = {name: _without_empty(RequestTable.concat(own)).compact() for name, own in tables.items()}
    return _Piece(details, joined), skipped


def details_of(part: Part, shape: type[T], path: StrPath) -> T:
    try:
        details: T = decoder_of(shape).decode(part.details)
    except REJECTED:
        raise Refused(f"{path}: the details of {part.name[:60]} are damaged") from None
    return details


def _without_empty(table: RequestTable) -> RequestTable:
    """Whether a column is there at all can change what a figure rests on."""

    def has_value(column: Column) -> bool:
        if isinstance(column, Labels):
            return not column.among(None).all()
        return bool((~np.isnan(column) if column.dtype.kind == "f" else column != UNKNOWN).any())

    return RequestTable(len(table), {name: column for name, column in table.columns.items() if has_value(column)})
