"""The standard normal distribution for arrays, from tables, since SciPy takes too long to import."""

import math

import numpy as np

from paceline.tables import Floats

_GRID = np.linspace(-8, 8, 641)
_LOG_BELOW = np.log([math.erfc(-score / math.sqrt(2)) / 2 for score in _GRID.tolist()])
_SHIFT = np.exp(-(_GRID**2) / 2 - _LOG_BELOW[::-1]) / math.sqrt(2 * math.pi)


def beyond(bounds: Floats) -> tuple[Floats, Floats]:
    """Given that a value lies above its bound: its mean, and the share of its variance that is gone."""
    shift = np.interp(bounds, _GRID, _SHIFT) + np.maximum(bounds - _GRID[-1], 0)
    return shift, np.interp(bounds, _GRID, _SHIFT * (_SHIFT - _GRID))


def score_of(chances: Floats) -> Floats:
    """The value below which each share of the distribution lies."""
    nearer_end = np.maximum(np.minimum(chances, 1 - chances), np.finfo(np.float64).tiny)
    lower = slice(len(_GRID) // 2 + 1)
    return np.copysign(np.interp(np.log(nearer_end), _LOG_BELOW[lower], _GRID[lower]), chances - 0.5)
