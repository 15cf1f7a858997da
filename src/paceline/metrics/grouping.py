"""Rows gathered by the values of several text columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from paceline.metrics.histories.periods import dated
from paceline.records import UsageLimit
from paceline.tables import Ints, Labels, Mask, RequestTable

Key = tuple[str | None, ...]
Numbers = NDArray[np.integer[Any]]


class Groups:
    """Only the combinations that occur: row i is in the group `keys[numbers[i]]`."""

    def __init__(self, columns: Sequence[Labels]) -> None:
        length = len(columns[0].codes)
        varied = [column for column in columns if len(column.names) > 1]
        numbers, size = np.broadcast_to(np.int64(0), length), min(length, 1)
        for column in varied:
            numbers, size = _renumbered(numbers * len(column.names) + column.codes, size * len(column.names))
        examples = np.zeros(size, np.intp)
        if size > 1:
            examples[numbers] = np.arange(length)
        self.keys: list[Key] = list(zip(*(Labels(c.codes[examples], c.names).tolist() for c in columns), strict=True))
        # NumPy sorts 16-bit integers in linear time.
        self.numbers: Numbers = numbers.astype(np.uint16) if size <= 2**16 else numbers

    def members(self) -> list[Ints]:
        """Each group's rows."""
        if len(self.keys) == 1:
            return [np.arange(len(self.numbers))]
        return np.split(np.argsort(self.numbers, kind="stable"), np.cumsum(np.bincount(self.numbers)))[:-1]


class Work:
    """Requests and then runs as the rows of one set of columns, so that both fall into the same groups."""

    def __init__(self, requests: RequestTable, runs: RequestTable, limits: Sequence[UsageLimit]) -> None:
        """The columns of `runs` are named as the fields of `Run`, `Before` and `After`."""
        self.requests, self.runs, self.limits = requests, runs, limits
        self.times = dated(np.concatenate([request_times(requests), runs.ints("start_ns")]))

    def labels(self, key: str) -> Labels:
        of_requests = self.requests.labels("conversation" if key == "session" else key)
        of_runs = self.runs.labels(key)
        names = Labels.of([*of_requests.names, *of_runs.names])
        codes = [names.codes[of_requests.codes], names.codes[len(of_requests.names) :][of_runs.codes]]
        return Labels(np.concatenate(codes), names.names)

    def take(self, rows: Mask) -> "Work":
        split = len(self.requests)
        return Work(self.requests.take(rows[:split]), self.runs.take(rows[split:]), self.limits)


def request_times(requests: RequestTable) -> Ints:
    """When each request was answered, or else begun: what dates it."""
    ends = requests.ints("end_ns")
    return np.where(ends >= 0, ends, requests.ints("start_ns"))


def _renumbered(codes: Ints, size: int) -> tuple[Ints, int]:
    """Codes below `size` as numbers from 0 with no gap, and how many there are."""
    if size > 4 * len(codes):
        distinct, numbers = np.unique(codes, return_inverse=True)
        return numbers, len(distinct)
    used = np.bincount(codes) > 0
    return (np.cumsum(used) - 1)[codes], int(used.sum())
