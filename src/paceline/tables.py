"""Many requests as NumPy columns."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Any, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from paceline.records import Request, Run, UsageLimit

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

UNKNOWN = -1
"""An unknown count or time. An unknown float is NaN, and an unknown label `None`."""

REQUEST_COLUMNS: dict[str, type] = {
    name: get_args(annotation)[0] for name, annotation in Request.__annotations__.items()
}


class Labels(NamedTuple):
    """A text column: row i holds `names[codes[i]]`."""

    codes: NDArray[np.int32]
    names: Sequence[str | None]

    @classmethod
    def of(cls, values: Sequence[str | None]) -> "Labels":
        if values and values[0] == values[-1] and values.count(values[0]) == len(values):
            return cls(np.zeros(len(values), np.int32), [values[0]])
        index = {name: code for code, name in enumerate(dict.fromkeys(values))}
        return cls(np.fromiter(map(index.__getitem__, values), np.int32, len(values)), list(index))

    def among(self, *wanted: str | None) -> Mask:
        return np.array([name in wanted for name in self.names], dtype=np.bool_)[self.codes]

    def tolist(self) -> list[str | None]:
        return [self.names[code] for code in self.codes.tolist()]


Column = NDArray[Any] | Labels


def column_of(kind: type, values: Sequence[Any]) -> Column:
    """Pack `int`, `float` or `str` values, any of which may be `None`."""
    if kind is str:
        return Labels.of(values)
    if kind is float:
        return np.array(values, dtype=np.float64)
    return np.array([UNKNOWN if value is None else value for value in values], dtype=np.int64)


class RequestTable:
    """Columns named as the fields of `Request`, and any more that a source adds.

    A field that was left out reads as unknown in every row, and takes no memory.
    """

    def __init__(self, length: int, columns: Mapping[str, Column]) -> None:
        self.length = length
        self.columns = dict(columns)

    def __len__(self) -> int:
        return self.length

    @classmethod
    def of(cls, requests: Sequence[Request], names: Iterable[str] = REQUEST_COLUMNS) -> "RequestTable":
        columns = {}
        for name in names:
            values = list(map(attrgetter(name), requests))
            if values.count(None) < len(values):
                columns[name] = column_of(REQUEST_COLUMNS[name], values)
        return cls(len(requests), columns)

    @classmethod
    def concat(cls, tables: Iterable["RequestTable"]) -> "RequestTable":
        """Tables are copied as they come, so that those of an iterator are never all in memory twice."""
        length = 0
        columns: dict[str, _Growing] = {}
        for table in tables:
            for name, column in table.columns.items():
                if name not in columns:
                    columns[name] = _Growing(column)
                columns[name].put(length, column)
            length += len(table)
        return cls(length, {name: column.finished(length) for name, column in columns.items()})

    def column(self, name: str) -> Column:
        if name in self.columns:
            return self.columns[name]
        unknown = column_of(REQUEST_COLUMNS[name], [None])
        if isinstance(unknown, Labels):
            return Labels(np.broadcast_to(unknown.codes, self.length), unknown.names)
        return np.broadcast_to(unknown, self.length)

    def ints(self, name: str) -> Ints:
        return np.asarray(self.column(name), dtype=np.int64)

    def floats(self, name: str) -> Floats:
        return np.asarray(self.column(name), dtype=np.float64)

    def labels(self, name: str) -> Labels:
        column = self.column(name)
        if not isinstance(column, Labels):
            raise TypeError(f"{name} is not a text column")
        return column

    def only(self, names: Container[str]) -> "RequestTable":
        """Without its other columns, which `take` then need not copy."""
        return RequestTable(self.length, {name: column for name, column in self.columns.items() if name in names})

    def take(self, rows: Mask | NDArray[np.intp]) -> "RequestTable":
        index = np.flatnonzero(rows) if rows.dtype == np.bool_ else rows
        columns = {
            name: Labels(column.codes[index], column.names) if isinstance(column, Labels) else column[index]
            for name, column in self.columns.items()
        }
        return RequestTable(len(index), columns)

    def values(self, name: str) -> list[Any]:
        """One column as Python values, with `None` for unknown."""
        column = self.column(name)
        if isinstance(column, Labels):
            return column.tolist()
        boxed = column.astype(object)
        boxed[np.isnan(column) if column.dtype.kind == "f" else column == UNKNOWN] = None
        return list(boxed)

    def records(self) -> Iterator[Request]:
        return map(Request, *map(self.values, REQUEST_COLUMNS))


class History(NamedTuple):
    """Agents' work with every request and run once, from transcripts or from the store."""

    requests: RequestTable
    runs: list[Run]
    limits: list[UsageLimit]


class _Growing:
    """A column that grows in place. Rows that it is given nothing for are unknown."""

    def __init__(self, like: Column) -> None:
        self.index: dict[str | None, int] | None = {} if isinstance(like, Labels) else None
        self.kind = (like.codes if isinstance(like, Labels) else like).dtype
        self.content = bytearray()

    def put(self, row: int, column: Column) -> None:
        self._fill_to(row)
        if isinstance(column, Labels):
            column = self._codes(column.names)[column.codes]
        if len(column) and column.dtype != self.kind:
            kind = np.result_type(column, self.kind) if self.content else column.dtype
            self.content, self.kind = bytearray(np.frombuffer(self.content, self.kind).astype(kind).data), kind
        self.content += np.ascontiguousarray(column, self.kind).data

    def finished(self, length: int) -> Column:
        self._fill_to(length)
        values = np.frombuffer(self.content, self.kind)
        return values if self.index is None else Labels(values, list(self.index))

    def _codes(self, names: Sequence[str | None]) -> NDArray[np.int32]:
        index = {} if self.index is None else self.index
        return np.array([index.setdefault(name, len(index)) for name in names], np.int32)

    def _fill_to(self, row: int) -> None:
        if missing := row - len(self.content) // self.kind.itemsize:
            unknown = {"f": np.nan, "b": False}.get(self.kind.kind, UNKNOWN)
            self.content += np.full(missing, unknown if self.index is None else self._codes([None]), self.kind).data
