"""What `eta` and the status line both work out about a run under way. No NumPy."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from paceline.facts.plans import Work
from paceline.forecast.curve import Curve
from paceline.metrics.histories.limits import LimitOutlook
from paceline.records import NS_PER_S, Run


class LimitRisk(Struct):
    """The usage limit that is reached first at the recent pace."""

    harness: str
    window_s: int
    reached_in_s: float | None
    """`None` if every limit resets before it is reached."""
    chance_first: float
    """That the run is still going by then."""
    likely_first: bool


def elapsed_of(run: Run, now_ns: int) -> float:
    """In active time, like the lengths that were learned. The open gap is within the idle cap."""
    return run.after.active_s + max(0, now_ns - (run.end_ns or now_ns)) / NS_PER_S


def work_of(run: Run) -> Work:
    """Model and effort are not known until the first reply."""
    work = Work.of(run.before)
    return work if run.before.model else replace(work, model=None, effort=None)


def limit_risk(limits: Iterable[LimitOutlook], curve: Curve, elapsed_s: float) -> LimitRisk | None:
    """`None` if there is no reading, or one whose pace is unknown and none that is being reached."""
    limits = list(limits)
    if reached := [(limit.reached_in_s, limit) for limit in limits if limit.reached_in_s is not None]:
        seconds, limit = min(reached, key=lambda pair: pair[0])
        chance = 1 - curve.chance_within(seconds, elapsed_s)
        return LimitRisk(limit.harness, limit.window_s, seconds, chance, chance >= 0.5)
    if not limits or any(limit.burn_per_hour is None for limit in limits):
        return None
    return LimitRisk(limits[0].harness, limits[0].window_s, None, 0.0, False)
