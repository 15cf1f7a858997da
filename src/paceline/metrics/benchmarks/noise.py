"""How far a benchmark's figures would move by chance: within one run, or between repeats.

Errors are those of a figure's logarithm, so that a rate and its inverse share one and a ratio's is a sum.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from paceline.facts.benchmark import prompt_tokens
from paceline.metrics.request_metrics import seconds_of
from paceline.stats import deviation, is_positive, mean, resamples, student_t
from paceline.tables import Floats, RequestTable

DRAWS = 500
MIN_UNITS = 3
_MAX_UNITS = 256
"""More conversations are dealt into this many hands, which vary as they do and cost far less to draw."""
_MAX_STEPS = 1024
_SEED = 0
_MAX_LOG = 50.0


class Error(NamedTuple):
    standard: float
    freedom: float

    def around(self, value: float) -> tuple[float, float]:
        """The 95% interval."""
        factor = math.exp(min(student_t(self.freedom) * self.standard, _MAX_LOG))
        return value / factor, value * factor


class Noise(NamedTuple):
    x: Error | None = None
    throughput: Error | None = None
    over: str | None = None
    """`runs`, `conversations` or `requests`."""
    units: int = 0


class Change(Struct):
    ratio: float
    interval: tuple[float, float] | None
    beyond_noise: bool | None
    """Whether the 95% interval leaves out 1; `None` if either side has no interval."""


def change(before: float, before_error: Error | None, after: float, after_error: Error | None) -> Change:
    ratio = after / before
    if before_error is None or after_error is None:
        return Change(ratio, None, None)
    errors = (before_error, after_error)
    variance = sum(error.standard**2 for error in errors)
    weight = sum(error.standard**4 / error.freedom for error in errors)
    low, high = Error(math.sqrt(variance), variance**2 / weight if weight else 1).around(ratio)  # Welch
    return Change(ratio, (low, high), not low <= 1 <= high)


def between_runs(values: Sequence[float | None]) -> Error | None:
    """The error of their mean."""
    logs = np.log([float(value) for value in values if value])
    return Error(deviation(logs) / math.sqrt(len(logs) - 1), len(logs) - 1) if len(values) == len(logs) > 1 else None


def within_run(successes: RequestTable, axis: str, stat: str, throughput: str) -> Noise:
    """Bootstrap whole conversations, since the turns of one are alike; without any, single requests."""
    units, over = _units(successes)
    count = int(units.max(initial=-1)) + 1
    if count < MIN_UNITS:
        return Noise(over=over, units=count)
    hands = units % _MAX_UNITS
    draws = np.array(list(resamples(min(count, _MAX_UNITS), DRAWS, _SEED)), np.float64)
    tokens = np.maximum(successes.ints("output_tokens"), 0)
    if throughput == "total":
        tokens += np.maximum(prompt_tokens(successes), 0)
    seconds, latency = seconds_of(successes, axis), successes.floats("latency_s")
    # By Little's law throughput is tokens over time in flight, times the load, which is held as it was.
    rate = _ratio_error(draws, hands, tokens, latency, is_positive(latency))
    valid = is_positive(seconds)
    if stat == "mean":
        return Noise(_ratio_error(draws, hands, seconds, np.ones(len(seconds)), valid), rate, over, count)
    share = float(stat[1:]) / 100
    figures = _percentiles(draws, hands[valid], seconds[valid], share)
    # Only the units near a percentile tell its error, which is then as rough as if this few had been seen.
    freedom = 2 * math.sqrt(math.pi * count * share * (1 - share))
    return Noise(_error(figures, hands[valid], freedom), rate, over, count)


def _units(successes: RequestTable) -> tuple[NDArray[np.intp], str]:
    """A sub-agent, `trace::sa:x`, goes with its trace. A request of no conversation stands alone."""
    codes, names = successes.labels("conversation")
    roots: dict[str, int] = {}
    numbers = [-1 if name is None else roots.setdefault(name.partition("::")[0], len(roots)) for name in names]
    units = np.array(numbers, np.intp)[codes]
    over = "conversations" if (units >= 0).any() else "requests"
    units = np.where(units < 0, len(roots) + np.arange(len(units)), units)
    return np.unique(units, return_inverse=True)[1], over


def _ratio_error(
    draws: Floats, hands: NDArray[np.intp], above: NDArray[np.number], below: Floats, rows: NDArray[np.bool_]
) -> Error | None:
    """Of one sum over another. Where a few long conversations carry the sums, the draws alone understate it.

    So it is at least the jackknife's, and has the fewer degrees of freedom the more those few stand out.
    """
    top, bottom = (np.bincount(hands[rows], side[rows], draws.shape[1]) for side in (above, below))
    with np.errstate(all="ignore"):
        error = _error((draws @ top) / (draws @ bottom), hands[rows])
        left_out = np.log((top.sum() - top) / (bottom.sum() - bottom))[bottom > 0]
    if error is None or not np.isfinite(left_out).all() or not (spread := deviation(left_out)):
        return error
    count, kurtosis = len(left_out), mean(((left_out - mean(left_out)) / spread) ** 4)
    freedom = min(error.freedom, 2 * count / max(kurtosis - 1, 1))
    return Error(max(error.standard, spread * math.sqrt(count - 1)), freedom)


def _percentiles(draws: Floats, hands: NDArray[np.intp], values: Floats, share: float) -> Floats:
    """A draw moves the percentile to another rank of the same sorted values, so only that rank is sought."""
    if not (size := len(values)):
        return values
    order, steps, count = np.argsort(values), min(size, _MAX_STEPS), draws.shape[1]
    step = np.arange(size) * steps // size
    tally = np.bincount(hands[order] * steps + step, minlength=count * steps).reshape(count, steps)
    edges = np.append(0, np.cumsum(tally.sum(axis=0)))
    ranks = [
        np.interp(share * row[-1], np.append(0, row), edges) for row in np.cumsum(draws @ tally, axis=1) if row[-1]
    ]
    return np.asarray(values[order[np.minimum(np.array(ranks, np.intp), size - 1)]])


def _error(estimates: Floats, hands: NDArray[np.intp], most_freedom: float = math.inf) -> Error | None:
    count, logs = np.count_nonzero(np.bincount(hands)), np.log(estimates[is_positive(estimates)])
    if count < MIN_UNITS or not len(logs):
        return None
    return Error(deviation(logs) * math.sqrt(count / (count - 1)), min(int(count) - 1, most_freedom))
