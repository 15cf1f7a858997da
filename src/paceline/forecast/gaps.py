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


class Pause(NamedTuple):
    """How long a session rests after a run."""

    share: float
    """Of that run's length."""
    longest_s: float
    """The session's longest gap, so that what was learned from short runs is not blown up by long ones."""


class Gap(NamedTuple):
    start: float
    seconds: float
    human: bool
    """A turn began in it, so the time was the person's."""


def gaps_between(delegated: Sequence[Run], session: Sequence[Run]) -> list[Gap]:
    """Between some sub-agent runs of a session. Both lists are in order of start."""
    prompts = [start_of(run) for run in session if run.before.unit == "turn"]
    gaps, reached = [], start_of(delegated[0])
    for run in delegated:
        if (start := start_of(run)) > reached:
            gaps.append(Gap(reached, start - reached, bisect_right(prompts, reached) < bisect_right(prompts, start)))
        reached = max(reached, end_of(run))
    return gaps


def span_of(runs: Sequence[Run]) -> float:
    return max(map(end_of, runs)) - min(map(start_of, runs))


def pauses_of(runs: Sequence[Run]) -> list[Pause]:
    """One for each session of some length: that which, after each of its runs, would make up the agent's gaps."""
    pauses = []
    for session in by_session(runs).values():
        delegated = [run for run in session if run.before.unit == "subagent"]
        if len(delegated) >= MIN_RUNS:
            gaps = gaps_between(delegated, session)
            idle = [min(gap.seconds, IDLE_CAP_S) for gap in gaps if not gap.human]
            busy = span_of(delegated) - sum(gap.seconds for gap in gaps)
            longest_s, lengths = max(idle, default=0.0), [end_of(run) - start_of(run) for run in delegated]
            pauses.append(Pause(_before_capping(sum(idle) / busy, longest_s, lengths), longest_s))
    return sorted(pauses)


def _before_capping(share: float, cap_s: float, lengths: list[float]) -> float:
    """The pauses after the longest runs reach the cap, so the others must be longer to give the same sum."""
    uncapped = sum(lengths)
    wanted = share * uncapped
    for length in sorted(lengths, reverse=True)[:-1]:
        if length * wanted <= cap_s * uncapped:
            break
        wanted, uncapped = wanted - cap_s, uncapped - length
    return wanted / uncapped
