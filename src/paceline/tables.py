"""Many requests as NumPy columns."""

import struct
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence, Sized
from operator import attrgetter
from typing import Any, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from paceline.records import Request, Run, UsageLimit
from paceline.transposing import coded, only

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

UNKNOWN = -1
"""An unknown count or time. An unknown float is NaN, and an unknown label `None`."""

REQUEST_COLUMNS: dict[str, type] = {
    name: get_args(annotation)[0] for name, annotation in Request.__annotations__.items()
}
_DTYPES = {"i": np.int32, "q": np.int64, "d": np.float64}


class Labels(NamedTuple):
    """A text column: row i holds `names[codes[i]]`."""

    codes: NDArray[np.int32]
    names: Sequence[str | None]

    @classmethod
    def of(cls, values: Sequence[str | None]) -> "Labels":
        if values and only(values[0], values):
            return cls(np.zeros(len(values), np.int32), [values[0]])
        codes, names = coded(values)
        return cls(packed(codes, "i"), names)

    def among(self, *wanted: str | None) -> Mask:
        found = np.array([name in wanted for name in self.names], dtype=np.bool_)
        if found.all() or not found.any():
            return np.full(len(self.codes), found.any())
        return np.asarray(self.codes == int(found.argmax()) if found.sum() == 1 else found[self.codes])

    def tolist(self) -> list[str | None]:
        listed: list[str | None] = np.array(self.names, object)[self.codes].tolist()
        return listed

    def renamed(self, rename: Callable[[str | None], str | None]) -> "Labels":
        """Two names may then be equal, until the column has been through `concat`."""
        return Labels(self.codes, list(map(rename, self.names)))


Column = NDArray[Any] | Labels


def column_of(kind: type, values: Sequence[Any]) -> Column:
    """Pack `int`, `float` or `str` values, any of which may be `None`."""
    if kind is str:
        return Labels.of(values)
    try:
        return packed(values, "d" if kind is float else "q")
    except struct.error:
        if kind is float:
            return np.array(values, np.float64)
        return np.array([UNKNOWN if value is None else value for value in values], np.int64)


def repeated(one: Column, length: int) -> Column:
    """A column of one row as one of many, which takes no memory and cannot be changed."""
    if isinstance(one, Labels):
        return Labels(np.broadcast_to(one.codes, length), one.names)
    return np.broadcast_to(one, length)


def from_hex(texts: Sequence[str]) -> bytes | None:
    """Eight bytes for each, if every one is 16 hexadecimal digits in lower case."""
    spelt = " ".join(texts)
    try:
        digests = bytes.fromhex(spelt)
    except ValueError:
        return None
    return digests if len(digests) == 8 * len(texts) and digests.hex(" ", 8) == spelt else None


def packed(values: Sequence[float], code: str = "q") -> NDArray[Any]:
    """As `np.array`, and up to three times as fast. `code` is the type, as `struct` spells it."""
    array = np.empty(len(values), _DTYPES[code])
    struct.Struct(f"{len(values)}{code}").pack_into(array.data, 0, *values)
    return array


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
            if not only(None, values):
                columns[name] = column_of(REQUEST_COLUMNS[name], values)
        return cls(len(requests), columns)

    @classmethod
    def concat(cls, tables: Iterable["RequestTable"], count: int = 0) -> "RequestTable":
        """Tables are copied as they come, so that those of an iterator are never all in memory twice.

        `count` is how many an iterator gives, if they are of like size: room for all is then made at once.
        """
        length, room = 0, sum(map(len, tables)) if isinstance(tables, Sized) else 0
        columns: dict[str, _Growing] = {}
        for table in tables:
            room = room or len(table) * count * 5 // 4
            for name, column in table.columns.items():
                if name not in columns:
                    columns[name] = _Growing(column, room)
                columns[name].put(length, length + len(table), column)
            length += len(table)
        return cls(length, {name: column.finished(length) for name, column in columns.items()})

    def compact(self) -> "RequestTable":
        """Small, to be sent to another process. Fit only for `concat`, which restores it."""
        return RequestTable(self.length, {name: _narrowest(column) for name, column in self.columns.items()})

    def column(self, name: str) -> Column:
        if name in self.columns:
            return self.columns[name]
        return repeated(column_of(REQUEST_COLUMNS[name], [None]), self.length)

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
        index = np.flatnonzero(rows) if rows.dtype == np.bool_ else rows.astype(np.intp, copy=False)
        return RequestTable(len(index), {name: _taken(column, index) for name, column in self.columns.items()})

    def values(self, name: str) -> list[Any]:
        """One column as Python values, with `None` for unknown."""
        column = self.column(name)
        if isinstance(column, Labels):
            return column.tolist()
        if (unknown := np.isnan(column) if column.dtype.kind == "f" else column == UNKNOWN).any():
            column = column.astype(object)
            column[unknown] = None
        listed: list[Any] = column.tolist()
        return listed

    def records(self) -> Iterator[Request]:
        return map(Request, *map(self.values, REQUEST_COLUMNS))


class History(NamedTuple):
    """Agents' work with every request and run once, from transcripts or from the store."""

    requests: RequestTable
    runs: list[Run]
    limits: list[UsageLimit]


def _taken(column: Column, index: NDArray[np.intp]) -> Column:
    values = column.codes if isinstance(column, Labels) else column
    values = np.broadcast_to(values[:1], len(index)) if len(values) > 1 and values.strides == (0,) else values[index]
    return Labels(values, column.names) if isinstance(column, Labels) else values


def _narrowest(column: Column) -> Column:
    """In the narrowest integers, and with one row for all if they are equal."""
    values = column.codes if isinstance(column, Labels) else column
    if values.dtype.kind == "i" and len(values):
        least, most = int(values.min()), int(values.max())
        values = (values[:1] if least == most else values).astype(np.min_scalar_type(min(least, ~most)))
    return Labels(values, column.names) if isinstance(column, Labels) else values


class _Growing:
    """A column that grows at its end. Rows that it is given nothing for are unknown."""

    def __init__(self, like: Column, room: int) -> None:
        self.index: dict[str | None, int] | None = {} if isinstance(like, Labels) else None
        self.values = np.empty(0, np.int32 if isinstance(like, Labels) else _widened(like))
        self.uniform = True
        """While one value stands for every row, which takes no memory."""
        self.length, self.room = 0, room

    def put(self, start: int, end: int, column: Column) -> None:
        self._fill_to(start)
        if isinstance(column, Labels):
            codes = self._codes(column.names)
            self._add(end, codes if len(codes) == 1 else codes.take(column.codes))
        elif end > start:
            kind = np.result_type(_widened(column), self.values) if start else _widened(column)
            self.values = self.values.astype(kind, copy=False)
            self._add(end, column[:1] if column.strides == (0,) else column)

    def finished(self, length: int) -> Column:
        self._fill_to(length)
        column: Column = self.values[:length] if self.index is None else Labels(self.values[:length], list(self.index))
        if self.uniform and length:
            return repeated(Labels.of(column.tolist()) if isinstance(column, Labels) else column, length)
        return column

    def _add(self, end: int, values: NDArray[Any]) -> None:
        start, self.length = self.length, end
        if end == start or (self.uniform and len(values) == 1 and start and values[0] == self.values[0]):
            return
        if len(values) == 1 and not start:
            self.values = values.astype(self.values.dtype)
            return
        if self.uniform or end > len(self.values):
            old, self.values = (
                self.values[:start],
                np.empty(self.room if end <= self.room else 2 * end, self.values.dtype),
            )
            self.values[:start], self.uniform = old, False
        self.values[start:end] = values

    def _codes(self, names: Sequence[str | None]) -> NDArray[np.int32]:
        index = {} if self.index is None else self.index
        return np.array([index.setdefault(name, len(index)) for name in names], np.int32)

    def _fill_to(self, row: int) -> None:
        if row > self.length:
            unknown = {"f": np.nan, "b": False}.get(self.values.dtype.kind, UNKNOWN)
            self._add(row, np.array([unknown]) if self.index is None else self._codes([None]))


def _widened(column: NDArray[Any]) -> np.dtype[Any]:
    return np.dtype(np.int64) if column.dtype.kind == "i" else column.dtype
