"""The time between a session's sub-agent runs in which none of them is running."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence

from paceline.records import IDLE_CAP_S, Run

MIN_RUNS = 3


def by_session(runs: Iterable[Run]) -> dict[str, list[Run]]:
    """The runs that have a place on a session's clock, in order of their start."""
    sessions: dict[str, list[Run]] = {}
    for run in runs:
        if run.before.session is not None and run.offset_s is not None:
            sessions.setdefault(run.before.session, []).append(run)
    for session in sessions.values():
        session.sort(key=start_of)
    return sessions


def start_of(run: Run) -> float:
    return run.offset_s or 0.0


def end_of(run: Run) -> float:
    return start_of(run) + max(run.after.active_s, 1.0)


def gap_shares(runs: Sequence[Run]) -> list[float]:
    """For each session of some length, its idle time as a share of the time in which a sub-agent ran.

    A gap in which a turn begins was the person's, and is left out.
    """
    shares = []
    for session in by_session(runs).values():
        delegated = [run for run in session if run.before.unit == "subagent"]
        if len(delegated) < MIN_RUNS:
            continue
        prompts = [start_of(run) for run in session if run.before.unit == "turn"]
        idle = busy = 0.0
        reached = start_of(delegated[0])
        for run in delegated:
            start, end = start_of(run), end_of(run)
            if start > reached and bisect_right(prompts, reached) == bisect_right(prompts, start):
                idle += min(start - reached, IDLE_CAP_S)
            busy += max(0.0, end - max(start, reached))
            reached = max(reached, end)
        shares.append(idle / busy)
    return sorted(shares)
