"""The time between a session's sub-agent runs in which none of them is running."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import NamedTuple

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


class Gap(NamedTuple):
    start: float
    seconds: float
    human: bool
    """A turn began in it, so the time was the person's."""


def gaps_between(delegated: Sequence[Run], session: Sequence[Run]) -> list[Gap]:
    """One, perhaps of no length, before each later run that began with none running. Lists are in order of start."""
    prompts = [start_of(run) for run in session if run.before.unit == "turn"]
    gaps, reached = [], end_of(delegated[0])
    for run in delegated[1:]:
        if (start := start_of(run)) >= reached:
            gaps.append(Gap(reached, start - reached, bisect_right(prompts, reached) < bisect_right(prompts, start)))
        reached = max(reached, end_of(run))
    return gaps


def span_of(runs: Sequence[Run]) -> float:
    return max(map(end_of, runs)) - min(map(start_of, runs))


def pauses_of(runs: Sequence[Run]) -> list[float]:
    """For each session of some length, its mean gap in seconds, leaving out the person's."""
    pauses = []
    for session in by_session(runs).values():
        delegated = [run for run in session if run.before.unit == "subagent"]
        # A local session whose turns are too old to have been loaded cannot show which gaps were the person's.
        if len(delegated) >= MIN_RUNS and (len(delegated) < len(session) or delegated[0].start_ns is None):
            idle = [min(gap.seconds, IDLE_CAP_S) for gap in gaps_between(delegated, session) if not gap.human]
            pauses += [sum(idle) / len(idle)] if idle else []
    return sorted(pauses)
