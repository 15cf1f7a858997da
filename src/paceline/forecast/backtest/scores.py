"""How well forecasts matched, with every session equal and with every run equal."""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec import Struct

from paceline.forecast.curve import LEVELS
from paceline.forecast.effects import coded
from paceline.forecast.model import METHOD
from paceline.stats import interval, resamples, weighted_median
from paceline.tables import Floats

BOOTSTRAPS = 2_000
_MEANS = ("pinball", "coverage50", "coverage80", "coverage90", "mape", "male")
Interval = tuple[float, float]


class Score(Struct):
    pinball: float
    """Seconds, summed over 0.5, 0.8 and 0.9."""
    coverage50: float
    coverage80: float
    coverage90: float
    mape: float
    male: float
    """The mean absolute logarithm of P50 over actual."""
    mdape: float
    width: float
    """The median of P90 over P50."""
    intervals: dict[str, Interval]
    """95%, for the six means and for `minus_shipped` and `minus_lowest`, which are differences in pinball loss."""


class Track(Struct):
    sessions: int
    runs: int
    by_session: dict[str, Score]
    by_run: dict[str, Score]


def pinball(actual: Floats, forecasts: Floats) -> Floats:
    error, levels = actual[:, None] - forecasts, np.array(LEVELS)
    return np.asarray(np.maximum(levels * error, (levels - 1) * error).sum(axis=1))


def session_weights(sessions: Sequence[str]) -> Floats:
    _, codes = coded(sessions)
    return 1 / np.bincount(codes)[codes]


def scored(
    actual: Floats, sessions: Sequence[str], forecasts: Mapping[str, Floats], candidates: Sequence[str] = ()
) -> Track:
    """`minus_lowest` is given for the `candidates`, against the best of them."""
    names, codes = coded(sessions)
    counts = np.bincount(codes)
    measures = {method: _measures(actual, quantiles) for method, quantiles in forecasts.items()}
    sums = np.array([[np.bincount(codes, values) for values in rows[: len(_MEANS)]] for rows in measures.values()])
    both = np.stack([sums / counts, sums])
    flat = np.vstack([both.reshape(-1, len(names)), np.ones(len(names)), counts])
    drawn = np.array([flat @ picks for picks in resamples(len(names), BOOTSTRAPS, seed=0)]).T
    estimates = drawn[:-2].reshape(*both.shape[:-1], BOOTSTRAPS) / drawn[-2:, None, None]
    tables = []
    for weights, by_method in zip((1 / counts[codes], np.ones(len(codes))), estimates, strict=True):
        table, losses = {}, dict(zip(forecasts, by_method[:, 0], strict=True))
        for (method, rows), bootstrapped in zip(measures.items(), by_method, strict=True):
            means = np.average(rows[: len(_MEANS)], axis=1, weights=weights).tolist()
            table[method] = Score(
                **dict(zip(_MEANS, means, strict=True)),
                mdape=weighted_median(rows[_MEANS.index("mape")], weights),
                width=weighted_median(rows[-1], weights),
                intervals=dict(zip(_MEANS, map(interval, bootstrapped), strict=True)),
            )
            table[method].intervals["minus_shipped"] = interval(losses[method] - losses[METHOD])
        lowest = min(candidates, key=lambda method: table[method].pinball, default=METHOD)
        for method in candidates:
            table[method].intervals["minus_lowest"] = interval(losses[method] - losses[lowest])
        tables.append(table)
    return Track(len(names), len(actual), *tables)


def _measures(actual: Floats, quantiles: Floats) -> Floats:
    """A row for each of `_MEANS`, then the width. Ratios take nothing as less than a second."""
    median, high = np.maximum(quantiles[:, [0, 2]], 1).T
    ratio = median / np.maximum(actual, 1)
    covered = actual <= quantiles.T * (1 + 1e-12)
    return np.array([pinball(actual, quantiles), *covered, np.abs(ratio - 1), np.abs(np.log(ratio)), high / median])
