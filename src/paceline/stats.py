"""Sums, percentiles, inverted percentiles and the bootstrap: the only copy."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from paceline.tables import Floats

Summary = dict[str, float]
"""`mean`, `p50`, `p75`, `p90`, `p95` and `std`; empty if there was no sample."""

PERCENTS = (50, 75, 90, 95)
_FRACTION_BITS = 200
_STUDENT_T = (12.7062, 4.3027, 3.1824, 2.7764, 2.5706)


def known_sum(counts: NDArray[np.int64]) -> int | None:
    """Add the counts that are known (not negative) exactly; `None` if none is."""
    if (most := int(counts.max(initial=-1))) < 0:
        return None
    known = counts if counts.min() >= 0 else counts[counts >= 0]
    if most * len(known) < 2**63:
        return int(known.sum())
    # Halves of 32 bits cannot overflow, as a plain int64 sum would without a word.
    return (int((known >> 32).sum()) << 32) + int((known & 0xFFFFFFFF).sum())


def positive(values: Floats) -> Floats:
    """The samples that can stand for a duration: above zero, finite and with a finite inverse."""
    return values[is_positive(values)]


def is_positive(values: Floats) -> NDArray[np.bool_]:
    return np.asarray((values >= np.finfo(np.float64).tiny) & np.isfinite(values))


def mean(values: Floats) -> float:
    """The mean of finite values, free of accumulated rounding error."""
    rest, exponent = _scaled(values)
    total = 0
    # Adding and removing `grid` leaves leading bits so coarse that their sum is exact.
    step = 2.0 ** (len(values).bit_length() + 1)
    grid = step
    leading = np.empty_like(rest)
    for _ in range(3):
        np.add(rest, grid, out=leading)
        leading -= grid
        total += int(math.ldexp(leading.sum(), _FRACTION_BITS))
        rest -= leading
        grid *= step * 2.0**-52
    return math.ldexp(total / (len(values) << _FRACTION_BITS), exponent)


def deviation(values: Floats, centre: float | None = None) -> float:
    """The population standard deviation. `centre` is their `mean`, if that is at hand."""
    if len(values) == 2:  # half their distance, which can be a tie in the rounding, and so must be exact
        return abs(float(values[0]) / 2 - float(values[1]) / 2)
    scaled, exponent = _scaled(values)
    scaled -= math.ldexp(mean(values) if centre is None else centre, -exponent)
    return math.ldexp(math.sqrt(np.square(scaled, out=scaled).sum() / len(values)), exponent)


def percentiles(values: NDArray[Any], percents: Sequence[float]) -> Floats:
    """Linear percentiles along the last axis, which they replace."""
    ordered = np.sort(values).astype(np.float64, copy=False)
    return _interpolated(lambda places: ordered[..., places], ordered.shape[-1] - 1, percents)


def summary(values: Floats) -> Summary:
    if not len(values):
        return {}
    figures = _location(values)
    return {**figures, "std": deviation(values, figures["mean"])}


def tallied_percentiles(ordered: NDArray[Any], times: NDArray[np.int64], percents: Sequence[float]) -> Floats:
    """Linear percentiles of a sample in which each of the ascending values occurs so many times."""
    ends = np.cumsum(times)
    return _interpolated(lambda places: ordered[np.searchsorted(ends, places, "right")], ends[-1] - 1, percents)


def tallied_summary(ordered: NDArray[np.int64], times: NDArray[np.int64]) -> Summary:
    """The summary of whole numbers, tallied likewise. The work does not grow with `times`."""
    tally = list(zip(ordered.tolist(), times.tolist(), strict=True))
    size, total, squares = (sum(n * value**power for value, n in tally) for power in range(3))
    points = _named(tallied_percentiles(ordered, times, PERCENTS))
    return {"mean": total / size, **points, "std": math.sqrt((size * squares - total**2) / size**2)}


def grouped_percentiles(values: Floats, groups: NDArray[Any], count: int, percents: Sequence[float]) -> Floats:
    """A row of linear percentiles for each of `count` numbered groups; NaN for one with no value."""
    order = np.argsort(values)
    ordered = np.append(values[order[np.argsort(groups[order], kind="stable")]], np.nan)
    sizes = np.bincount(groups, minlength=count)[:, None]
    first, last = np.where(sizes, np.cumsum(sizes, axis=0) - sizes, -1), np.maximum(sizes - 1, 0)
    return _interpolated(lambda places: ordered[first + places], last, percents)


def _interpolated(at: Callable[[NDArray[np.int64]], NDArray[Any]], last: Any, percents: Sequence[float]) -> Floats:
    """`at` gives the sorted values at some places, from 0 to `last`."""
    rank = last * (np.asarray(percents, dtype=np.float64) / 100)
    below = rank.astype(np.int64)
    low, high = at(below), at(np.minimum(below + 1, last))
    return np.asarray(low + (rank - below) * (high - low))


def inverted_summary(seconds_per_token: Floats) -> Summary:
    """As rates. Each percentile is taken first and inverted after, so a higher one is slower."""
    if not len(seconds_per_token):
        return {}
    rates = {name: 1 / value for name, value in _location(seconds_per_token).items()}
    return {**rates, "std": deviation(1 / seconds_per_token)}


def resamples(groups: int, draws: int, seed: int) -> Iterator[NDArray[np.intp]]:
    """Bootstrap whole groups: for each draw, how many times each group was picked."""
    generator = np.random.default_rng(seed)
    for _ in range(draws):
        yield np.bincount(generator.integers(groups, size=groups), minlength=groups)


def interval(estimates: Floats, percent: float = 95) -> tuple[float, float]:
    """The central range of bootstrap estimates."""
    low, high = percentiles(estimates, (50 - percent / 2, 50 + percent / 2)).tolist()
    return low, high


def student_t(freedom: float) -> float:
    """The standard errors on each side of a 95% interval. The degrees of freedom are rounded down."""
    if (whole := max(int(freedom + 1e-9), 1)) <= len(_STUDENT_T):
        return _STUDENT_T[whole - 1]
    z = 1.959964  # Fisher's expansion about the normal quantile, good to 0.002 from here on
    terms = ((z**3 + z) / 4, (5 * z**5 + 16 * z**3 + 3 * z) / 96, (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384)
    return z + sum(term / float(whole) ** power for power, term in enumerate(terms, 1))


def _location(values: Floats) -> Summary:
    return {"mean": mean(values), **_named(percentiles(values, PERCENTS))}


def _named(points: Floats) -> Summary:
    return {f"p{q}": x for q, x in zip(PERCENTS, points.tolist(), strict=True)}


def _scaled(values: Floats) -> tuple[Floats, int]:
    """A copy within (-1, 1), and the power of two that undoes it."""
    exponent = math.frexp(float(max(values.max(), -values.min())))[1]
    return np.ldexp(values, -exponent, dtype=np.float64), exponent


def weighted_median(values: Floats, weights: Floats) -> float:
    """Halfway between the two middle values where the weights divide evenly, as for a plain median."""
    order = np.argsort(values, kind="stable")
    shares = np.cumsum(weights[order]) / weights.sum()
    return float(values[order[np.searchsorted(shares, [0.5 - 1e-12, 0.5 + 1e-12])]].mean())
