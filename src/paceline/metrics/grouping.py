"""Rows gathered by the values of several text columns."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from paceline.metrics.periods import dated
from paceline.records import UsageLimit
from paceline.tables import Ints, Labels, Mask, RequestTable

Key = tuple[str | None, ...]


class Groups:
    """Only the combinations that occur, each as `keys[i]` and the rows `members()[i]`."""

    def __init__(self, columns: Sequence[Labels]) -> None:
        combined, size = np.zeros(len(columns[0].codes), np.int64), 1
        for column in columns:
            if size * len(column.names) >= 2**62:
                combined, size = np.unique(combined, return_inverse=True)[1], len(combined)
            combined, size = combined * len(column.names) + column.codes, size * len(column.names)
        # NumPy sorts 16-bit integers in linear time.
        self._order = np.argsort(combined.astype(np.uint16) if size <= 2**16 else combined, kind="stable")
        self._starts = np.flatnonzero(np.diff(combined[self._order], prepend=-1))
        firsts = self._order[self._starts]
        self.keys: list[Key] = list(zip(*(Labels(c.codes[firsts], c.names).tolist() for c in columns), strict=True))

    def members(self) -> list[Ints]:
        return [self._order[start:stop] for start, stop in pairwise([*self._starts.tolist(), len(self._order)])]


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
