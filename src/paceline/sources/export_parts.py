"""The runs in an export of benchmarks, or the recordings in one of traffic."""

from typing import NamedTuple, TypeVar

import numpy as np

from paceline.facts.export_rows import COLUMNS, RECORDS, VERSION_COLUMN
from paceline.files import StrPath
from paceline.problems import Refused, Skipped
from paceline.sources.decoding import REJECTED, decoder_of
from paceline.sources.exports import column_in, read_tables
from paceline.tables import Column, Labels, RequestTable

T = TypeVar("T")


class Part(NamedTuple):
    name: str
    details: str
    """JSON: all that its requests do not say."""
    requests: RequestTable


def read_parts(path: StrPath, family: str, skipped: Skipped) -> list[Part]:
    """Rows may stand in any order: `source` ties a request to its part."""
    details: dict[str, str] = {}
    tables: dict[str, list[RequestTable]] = {}
    wanted = COLUMNS[family].keys() - {"record", "source", "details", VERSION_COLUMN}
    for table in read_tables(path, skipped):
        table.columns |= {name: column_in(table, name) for name in ("source", "details")}
        sources, described = table.labels("source"), ~table.labels("details").among(None)
        usable = table.labels("record").among(*(name for name in RECORDS if RECORDS[name] == family)) & ~sources.among(
            None
        )
        skipped.add("incomplete or misplaced export row", str(path), int((~usable).sum()))
        wholes = table.take(usable & described)
        for name, text in zip(wholes.values("source"), wholes.values("details"), strict=True):
            if name in details:
                raise Refused(f"{path}: {name[:60]} is here twice; give exports as files of their own")
            details[name] = text
        requests = RequestTable(len(table), {name: table.columns[name] for name in wanted if name in table.columns})
        for name in filter(None, sources.names):
            if (rows := usable & ~described & sources.among(name)).any():
                tables.setdefault(name, []).append(_without_empty(requests.take(rows)))
    if orphans := sorted(tables.keys() - details.keys()):
        raise Refused(f"{path}: the row that describes {orphans[0][:60]} is missing")
    return [Part(name, text, RequestTable.concat(tables.get(name, []))) for name, text in details.items()]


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
        return bool((~np.isnan(column) if column.dtype.kind == "f" else column >= 0).any())

    return RequestTable(len(table), {name: column for name, column in table.columns.items() if has_value(column)})
