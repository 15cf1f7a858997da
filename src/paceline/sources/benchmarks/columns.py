"""A load generator's checked values as columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from paceline.tables import UNKNOWN, Floats, Ints


def counts_of(values: Sequence[Any] | Floats) -> Ints:
    """Counts or `None`, truncated."""
    return np.fmax(np.array(values, np.float64), UNKNOWN).astype(np.int64)


def nanoseconds_of(seconds: Floats) -> Ints:
    return counts_of(np.where(seconds > 0, np.rint(seconds * 1e9), np.nan))
