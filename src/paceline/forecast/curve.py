"""The distribution of one run's length, as a short table. No NumPy, so that a status line can use it."""

import math
from bisect import bisect_right
from collections.abc import Sequence

from msgspec import Struct

LEVELS = (0.5, 0.8, 0.9)
PERCENTS = (50, 80, 90)
SCORES = tuple(step / 4 for step in range(-14, 15))
"""The normal scores at which a curve is tabulated: chances from 0.02% to 99.98%."""
CHANCES = tuple(math.erfc(-score / math.sqrt(2)) / 2 for score in SCORES)
TAIL_SLOPE = 0.3
"""Past the table a run has outlasted all that is known: each halving of the odds adds at least 23% to its length."""

_LOG_ODDS = tuple(math.log(chance / (1 - chance)) for chance in CHANCES)


class Range(Struct, frozen=True):
    """What is reached half, four fifths and nine tenths of the time."""

    p50: float
    p80: float
    p90: float


class Curve(Struct, frozen=True):
    log_s: list[float]
    """The logarithm of the seconds at each of `SCORES`, rising."""

    def range(self) -> Range:
        """The whole length, before the run begins."""
        return self.time_left(0.0)

    def time_left(self, elapsed_s: float) -> Range:
        """The seconds still to come, given that the run has lasted this long."""
        return Range(*self.seconds_left(elapsed_s, LEVELS))

    def seconds_left(self, elapsed_s: float, chances: Sequence[float]) -> list[float]:
        """For each chance, the further seconds within which the run ends with that chance."""
        lasted = self._log_survival(elapsed_s)
        survivals = [lasted + math.log1p(-chance) for chance in chances]
        lengths = [self._log_s_at(math.log(-math.expm1(survival)) - survival) for survival in survivals]
        return [max(0.0, math.exp(length) - elapsed_s) for length in lengths]

    def chance_within(self, more_s: float, elapsed_s: float = 0.0) -> float:
        """The chance that a run that has lasted `elapsed_s` ends within `more_s` from now."""
        return -math.expm1(self._log_survival(elapsed_s + more_s) - self._log_survival(elapsed_s))

    def _log_survival(self, seconds: float) -> float:
        if seconds <= 0:
            return 0.0
        length = math.log(seconds)
        knot, slope = self._segment(bisect_right(self.log_s, length))
        log_odds = _LOG_ODDS[knot] + (length - self.log_s[knot]) / slope
        return -max(log_odds, 0) - math.log1p(math.exp(-abs(log_odds)))

    def _log_s_at(self, log_odds: float) -> float:
        knot, slope = self._segment(bisect_right(_LOG_ODDS, log_odds))
        return self.log_s[knot] + slope * (log_odds - _LOG_ODDS[knot])

    def _segment(self, knots_below: int) -> tuple[int, float]:
        """The knot from which to interpolate, and the rise of log seconds for a unit of log odds."""
        knot = min(max(knots_below - 1, 0), len(SCORES) - 2)
        slope = (self.log_s[knot + 1] - self.log_s[knot]) / (_LOG_ODDS[knot + 1] - _LOG_ODDS[knot])
        return (knot + 1, max(slope, TAIL_SLOPE)) if knots_below == len(SCORES) else (knot, max(slope, 1e-9))
