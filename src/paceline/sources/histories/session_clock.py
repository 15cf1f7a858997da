"""Where runs stand in their sessions. Runs come in order of start, and times are milliseconds."""

import numpy as np

from paceline.tables import Ints


def offsets_ms(sessions: Ints, start: Ints, active: Ints, cap_ms: int) -> Ints:
    """Each start on its session's own clock, on which no idle gap is longer than the cap."""
    order, lanes = _in_lanes(sessions, start, int((start + active).max()))
    begins = start[order] + lanes
    busy_until = np.maximum.accumulate(begins + active[order])
    excess = np.maximum(begins[1:] - busy_until[:-1] - cap_ms, 0)
    clock = begins - np.concatenate([[0], np.cumsum(excess)])
    firsts = np.diff(lanes, prepend=-1) > 0
    offsets = np.empty_like(start)
    offsets[order] = clock - np.maximum.accumulate(np.where(firsts, clock, 0))
    return offsets


def peak_overlaps(groups: Ints, start: Ints, end: Ints) -> Ints:
    """The most runs of its group that were under way at one time during each run, itself included."""
    order, lanes = _in_lanes(groups, start, int(end.max()) + 1)
    begins, ends = start[order] + lanes, np.maximum(end, start + 1)[order] + lanes
    # The count rises only when a run begins, so its peak is at one of the beginnings within a run.
    under_way = np.arange(1, len(begins) + 1) - np.searchsorted(np.sort(ends), begins, "right")
    bounds = np.column_stack([np.arange(len(begins)), np.searchsorted(begins, ends)]).ravel()
    peaks = np.empty_like(start)
    peaks[order] = np.maximum.reduceat(np.append(under_way, 0), bounds)[::2]
    return peaks


def _in_lanes(groups: Ints, start: Ints, last: int) -> tuple[Ints, Ints]:
    """An order by group, and for each run in it a shift in time that puts its group after the one before."""
    order = np.argsort(groups * len(groups) + np.arange(len(groups)))
    return order, groups[order] * (last - int(start[0]) + 1)
