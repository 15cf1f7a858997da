"""Groups a recording's processes into allocations: those whose calls overlap in time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from paceline.facts.recordings import Process
from paceline.tables import Ints, RequestTable

_NEVER = np.iinfo(np.int64).max


class Allocation(NamedTuple):
    processes: list[int]
    start_ns: int
    end_ns: int
    job: int
    """Rises after work that finished. Only calls of one job can be retries of each other."""


def call_spans(calls: RequestTable, processes: int) -> dict[int, tuple[int, int]]:
    """From the first start to the last end, for each process that had a call."""
    starts, ends = np.full(processes + 1, _NEVER), np.full(processes + 1, -1)
    np.minimum.at(starts, calls.ints("process"), calls.ints("start_ns"))
    np.maximum.at(ends, calls.ints("process"), calls.ints("end_ns"))
    return {i: (int(starts[i]), int(ends[i])) for i in range(processes) if ends[i] >= 0}


def allocations_of(spans: dict[int, tuple[int, int]], processes: Sequence[Process]) -> list[Allocation]:
    groups: list[Allocation] = []
    for index, (start, end) in sorted(spans.items(), key=lambda entry: entry[1]):
        if groups and start < groups[-1].end_ns:
            groups[-1].processes.append(index)
            groups[-1] = groups[-1]._replace(end_ns=max(end, groups[-1].end_ns))
        else:
            groups.append(Allocation([index], start, end, 0))
    # A command that found nothing left to ask has finished the work too.
    idle = [
        (p.started.at_ns, p.ended.at_ns)
        for i, p in enumerate(processes)
        if i not in spans and p.ended and p.ended.finished
    ]
    for place in range(1, len(groups)):
        before, group = groups[place - 1], groups[place]
        begun = min(processes[i].started.at_ns for i in group.processes)
        finished = all((ended := processes[i].ended) and ended.finished for i in before.processes)
        finished = finished or any(before.end_ns <= start and end <= begun for start, end in idle)
        groups[place] = group._replace(job=before.job + finished)
    return groups


def allocation_of_each(calls: RequestTable, allocations: Sequence[Allocation], processes: int) -> Ints:
    """Counted from 1. What NeMo had recorded belongs to no process, and is allocation 0."""
    numbers = np.zeros(processes + 1, np.int64)
    for number, allocation in enumerate(allocations, 1):
        numbers[allocation.processes] = number
    return numbers[calls.ints("process")]
