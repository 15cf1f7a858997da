"""Pareto frontiers of throughput against a latency figure, and curves along them."""

import math
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from itertools import pairwise

from paceline.metrics.request_metrics import LATENCIES

AXES = ("e2e_norm_intvty", "intvty", "e2el", "ttft")
NORTH_STAR = AXES[0]
POLICIES = ("per-axis", "winners", "intersection")
CURVES = ("cubic", "linear")

Plane = Mapping[str, tuple[float, float]]
"""Points by name: x, and throughput."""


def frontier(planes: Mapping[str, Plane], axis: str, policy: str) -> list[str]:
    """Names by ascending x. `planes` has, for each axis, the points that have a value on it."""
    plane = planes[axis]
    chosen = _undominated(plane, axis) if policy != "winners" else set(plane)
    if policy != "per-axis":
        chosen &= _undominated(planes[NORTH_STAR], NORTH_STAR)
    return sorted((name for name in plane if name in chosen), key=plane.__getitem__)


def throughput_at(points: Sequence[tuple[float, float]], x: float, curve: str) -> float | None:
    """Read a frontier, given by ascending x and then throughput. Outside its range there is no answer."""
    best = dict(points)
    xs, ys = list(best), list(best.values())
    if x in best or not xs or not xs[0] < x < xs[-1]:
        return best.get(x)
    left = bisect_right(xs, x) - 1
    width, rise = xs[left + 1] - xs[left], ys[left + 1] - ys[left]
    t = (x - xs[left]) / width
    if curve == "linear":
        return ys[left] + t * rise
    start, end = (slope * width for slope in _steffen_slopes(xs, ys)[left : left + 2])
    return max(ys[left] + t * start + t**2 * (3 * rise - 2 * start - end) + t**3 * (start + end - 2 * rise), 0)


def _undominated(plane: Plane, axis: str) -> set[str]:
    """Of identical points, the first."""
    sign = -1 if LATENCIES[axis].inverted else 1
    kept, most = set(), -math.inf
    for name, (_, y) in sorted(plane.items(), key=lambda point: (sign * point[1][0], -point[1][1])):
        if y > most:
            kept.add(name)
            most = y
    return kept


def _steffen_slopes(xs: Sequence[float], ys: Sequence[float]) -> list[float]:
    """Steffen's monotone cubic, with the ends that InferenceX's calculator gives it."""
    widths = [b - a for a, b in pairwise(xs)]
    secants = [(b - a) / width for (a, b), width in zip(pairwise(ys), widths, strict=True)]
    inner = [
        math.copysign(min(2 * abs(s0), 2 * abs(s1), abs(s0 * h1 + s1 * h0) / (h0 + h1)), s0) if s0 * s1 > 0 else 0.0
        for (s0, s1), (h0, h1) in zip(pairwise(secants), pairwise(widths), strict=True)
    ]
    slopes = [(3 * secants[0] - (inner[0] if inner else 0)) / 2, *inner]
    return [*slopes, (3 * secants[-1] - slopes[-1]) / 2]
