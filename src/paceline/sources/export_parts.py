"""The runs in an export of benchmarks, or the recordings in one of traffic."""

from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

from paceline.export_rows import COLUMNS, RECORDS
from paceline.files import StrPath
from paceline.problems import Refused, Skipped
from paceline.sources.decoding import REJECTED, decoder_of
from paceline.sources.exports import read_rows
from paceline.tables import RequestTable, column_of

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
    for rows in read_rows(path, skipped):
        by_source: dict[str, list[Any]] = {}
        for row in rows:
            if RECORDS[row.record] != family or row.source is None:
                skipped.add(f"incomplete or misplaced {row.record} row", str(path))
            elif row.details is None:
                by_source.setdefault(row.source, []).append(row)
            elif row.source in details:
                raise Refused(f"{path}: {row.source[:60]} is here twice; give exports as files of their own")
            else:
                details[row.source] = row.details
        for name, own in by_source.items():
            tables.setdefault(name, []).append(_table(own, family))
    if orphans := sorted(tables.keys() - details.keys()):
        raise Refused(f"{path}: the row that describes {orphans[0][:60]} is missing")
    return [Part(name, text, RequestTable.concat(tables.get(name, []))) for name, text in details.items()]


def details_of(part: Part, shape: type[T], path: StrPath) -> T:
    try:
        details: T = decoder_of(shape).decode(part.details)
    except REJECTED:
        raise Refused(f"{path}: the details of {part.name[:60]} are damaged") from None
    return details


def _table(rows: list[Any], family: str) -> RequestTable:
    columns = {}
    for name, kind in list(COLUMNS[family].items())[2:-1]:
        values = list(map(attrgetter(name), rows))
        if values.count(None) < len(values):
            columns[name] = column_of(kind, values)
    return RequestTable(len(rows), columns)
