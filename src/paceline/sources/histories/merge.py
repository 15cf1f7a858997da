"""Picks one sighting of each request and run. The order in which files were read makes no difference."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from msgspec import msgpack
from numpy.typing import NDArray

from paceline.sources.histories.rows import ROW_TYPES, UNKNOWN, Chunk, Packed
from paceline.tables import Column, Ints, Labels, Mask

_decode = msgpack.Decoder(Chunk).decode


class Sightings:
    """Chunks of one type of row. A column is unpacked only when it is asked for."""

    def __init__(self, name: str, blobs: Sequence[bytes]) -> None:
        self.name = name
        self._chunks = [_decode(blob) for blob in blobs]
        self._types = ROW_TYPES[name].__annotations__
        self._ints: dict[str, Ints] = {}
        self.length = sum(chunk.length for chunk in self._chunks)
        self.every = np.arange(self.length)
        """These rows, and no mere copy of them, are taken without copying the column."""

    def has(self, name: str) -> bool:
        return any(name in chunk.columns for chunk in self._chunks)

    def ints(self, name: str) -> Ints:
        """Kept for the next caller, who sees any change made to it."""
        if name not in self._ints:
            self._ints[name] = self._joined(name)
        return self._ints[name]

    def _joined(self, name: str) -> Ints:
        values, start = np.empty(self.length, np.int64), 0
        for chunk in self._chunks:
            packed = chunk.columns.get(name)
            values[start : start + chunk.length] = _unpacked(packed) if packed else UNKNOWN
            start += chunk.length
        return values

    def labels(self, name: str) -> Labels:
        places: dict[str | None, int] = {None: 0}
        codes, start = np.zeros(self.length, np.int32), 0
        for chunk in self._chunks:
            if (packed := chunk.columns.get(name)) and packed.names:
                renumbered = np.array([places.setdefault(label, len(places)) for label in packed.names], np.int32)
                alone = len(renumbered) == 1
                codes[start : start + chunk.length] = renumbered if alone else renumbered.take(_unpacked(packed))
            start += chunk.length
        return Labels(codes, list(places))

    def column(self, name: str, rows: NDArray[np.intp]) -> Column:
        taken = slice(None) if rows is self.every else rows
        if self._types[name] is int:
            return self._ints[name][rows] if name in self._ints else self._joined(name)[taken]
        codes, names = self.labels(name)
        return Labels(codes[taken], names)

    def gaps(self) -> tuple[Ints, NDArray[np.intp]]:
        """Every run's gaps, and the row that each belongs to."""
        parts = [_unpacked(chunk.columns["gaps"]) for chunk in self._chunks if "gaps" in chunk.columns]
        owners = np.repeat(self.every, np.maximum(self.ints("gap_count"), 0))
        return np.concatenate([np.empty(0, np.int64), *parts]), owners

    def packed(self, rows: NDArray[np.intp]) -> bytes:
        """One chunk of just these rows, which are in ascending order."""
        columns = {name: packed_column(self.column(name, rows)) for name in self._types if self.has(name)}
        if self.has("gaps"):
            gaps, owners = self.gaps()
            columns["gaps"] = packed_column(gaps[np.isin(owners, rows)])
        return msgpack.encode(Chunk(len(rows), columns))


def chosen(seen: Sightings) -> NDArray[np.intp]:
    """The rows that stand, in ascending order."""
    return {"requests": _requests, "runs": _runs, "links": _links, "limits": _limits}[seen.name](seen)


def _requests(seen: Sightings) -> NDArray[np.intp]:
    rows = seen.every
    if seen.has("replay_of") and seen.has("original"):
        replays, originals = seen.ints("replay_of"), seen.ints("original")
        suspects = np.flatnonzero(replays >= 0)
        rows = np.delete(rows, suspects[places_in(np.sort(originals), replays[suspects]) >= 0])
    order = ["version", "output_tokens", "input_tokens", "?run", "end_ms", "latency_ms", "-seen_ms"]
    return _best(seen, rows, order)[0]


def _runs(seen: Sightings) -> NDArray[np.intp]:
    order = ["gap_count", "end_ms", "updates", "-seen_ms"]
    rows, rivals, winners = _best(seen, seen.every, order)
    # The prompt that followed a turn may be in a copy that is otherwise no better.
    events, waits = seen.ints("gap_count"), seen.ints("wait_ms")
    alike = events[rivals] == events[winners]
    np.maximum.at(waits, winners[alike], waits[rivals[alike]])
    return rows


def _links(seen: Sightings) -> NDArray[np.intp]:
    return _best(seen, seen.every, ["?agent_type", "?outcome"])[0]


def _limits(seen: Sightings) -> NDArray[np.intp]:
    columns: list[NDArray[Any]] = [seen.labels("harness").codes, seen.ints("window_s"), seen.ints("seen_ms")]
    order = np.lexsort([seen.ints("used_millionths"), *columns])
    return np.sort(order[_last_of_each([column[order] for column in columns])])


def _best(
    seen: Sightings, rows: NDArray[np.intp], order: Collection[str]
) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.intp]]:
    """Of rows with one key, the highest by `order`, then the last; also each rival and its winner.

    In `order`, `-name` prefers the lowest and `?name` any that is known.
    """
    keys = seen.ints("key")
    ordered = np.sort(keys[rows])
    if not len(repeated := ordered[1:][ordered[1:] == ordered[:-1]]):
        return rows, rows[:0], rows[:0]
    contested = places_in(repeated, keys[rows]) >= 0
    rivals = rows[contested]
    merits = [_merit(seen, term, rivals) for term in order if seen.has(term.lstrip("-?"))]
    rivals = rivals[np.lexsort([*reversed(merits), keys[rivals]])]
    ends = np.flatnonzero(_last_of_each([keys[rivals]]))
    winners = np.repeat(rivals[ends], np.diff(ends, prepend=-1))
    return np.sort(np.concatenate([rows[~contested], rivals[ends]])), rivals, winners


def _merit(seen: Sightings, term: str, rows: NDArray[np.intp]) -> NDArray[Any]:
    column = seen.column(term.lstrip("-?"), rows)
    if isinstance(column, Labels):
        return ~column.among(None)
    return column >= 0 if term[0] == "?" else -column if term[0] == "-" else column


def _last_of_each(columns: Sequence[NDArray[Any]]) -> Mask:
    last = np.ones(len(columns[0]), np.bool_)
    last[:-1] = np.logical_or.reduce([column[1:] != column[:-1] for column in columns])
    return last


def places_in(ordered: Ints, keys: Ints) -> NDArray[np.intp]:
    """Where each key is in the ascending `ordered`, or -1."""
    if not len(ordered):
        return np.full(len(keys), -1)
    places = np.minimum(np.searchsorted(ordered, keys), len(ordered) - 1)
    return np.where(ordered[places] == keys, places, -1)


def _unpacked(packed: Packed) -> NDArray[Any]:
    return np.frombuffer(packed.data, f"<i{packed.width}")


def packed_column(column: Column) -> Packed:
    values, names = (column.codes, list(column.names)) if isinstance(column, Labels) else (column, None)
    small = values.min(initial=0) > -(2**31) and values.max(initial=0) < 2**31
    narrow = np.ascontiguousarray(values, "<i4" if small else "<i8")
    return Packed(narrow.itemsize, narrow.view(np.uint8).data, names)
