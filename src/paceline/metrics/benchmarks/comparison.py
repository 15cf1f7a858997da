"""What `compare` answers: points, their frontiers, readings at equal interactivity, and differences."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise

from msgspec import Struct

from paceline.metrics.benchmarks.configurations import ALL
from paceline.metrics.benchmarks.noise import Change, Noise, change
from paceline.metrics.benchmarks.pareto import AXES, NORTH_STAR, Plane, frontier, throughput_at
from paceline.metrics.benchmarks.points import Point
from paceline.metrics.request_metrics import STATS

USUAL_READINGS = 5
Frontiers = dict[str, dict[str, list[str]]]
"""By axis and then by `mean`, `p50`...: the names of the points, by ascending x."""


class Configuration(Struct):
    name: str
    frontier: list[str]
    frontiers: Frontiers


class Reading(Struct):
    """Throughput per GPU on one group's frontier; `None` outside its range."""

    group: str
    """A configuration, or `all` for the frontier of every point."""
    at: float
    cubic: float | None
    linear: float | None


class Difference(Struct):
    """`point` over `baseline`."""

    point: str
    baseline: str
    x: Change | None
    throughput: Change


class Comparison(Struct, kw_only=True):
    axis: str
    percentile: str
    policy: str
    curve: str
    throughput: str
    """Which tokens count: `total` or `output`."""
    models: list[str]
    datasets: list[str]
    frontier: list[str]
    """The winners on this axis at this percentile, by ascending x."""
    points: list[Point]
    groups: list[Configuration]
    equal_interactivity: list[Reading]
    differences: list[Difference]
    frontiers: Frontiers
    """Under this policy."""
    notes: list[str]
    skipped: dict[str, int]
    skipped_first_at: dict[str, str]


def frontiers(points: Sequence[Point], policy: str) -> Frontiers:
    planes = {stat: {axis: plane(points, axis, stat) for axis in AXES} for stat in STATS}
    return {axis: {stat: frontier(planes[stat], axis, policy) for stat in STATS} for axis in AXES}


def plane(points: Sequence[Point], axis: str, stat: str) -> Plane:
    return {
        point.name: (x, point.throughput_per_gpu)
        for point in points
        if (x := point.latency[axis].get(stat)) and point.throughput_per_gpu and not point.left_off
    }


def usual_axis(latencies: Sequence[Mapping[str, Mapping[str, float]]]) -> str:
    """The North Star, unless most results are too old to have it."""
    having = {axis: sum(bool(latency.get(axis)) for latency in latencies) for axis in AXES}
    return next((axis for axis in AXES if 2 * having[axis] > max(having.values())), NORTH_STAR)


def readings(winners: Mapping[str, Sequence[str]], places: Plane, at: Sequence[float]) -> list[Reading]:
    """`winners` is each group's frontier. With no `at`, read at round values that two configurations reach."""
    curves = {group: [places[name] for name in names] for group, names in winners.items()}
    ranges = [(curve[0][0], curve[-1][0]) for group, curve in curves.items() if curve and group != ALL]
    return [
        Reading(group, x, throughput_at(curve, x, "cubic"), throughput_at(curve, x, "linear"))
        for x in at or _shared_values(ranges)
        for group, curve in curves.items()
    ]


def differences(points: Sequence[Point], noises: Mapping[str, Noise], baseline: Point | None) -> list[Difference]:
    def between(before: Point, after: Point) -> Difference:
        was, now = noises[before.name], noises[after.name]
        return Difference(
            after.name,
            before.name,
            change(before.x, was.x, after.x, now.x) if before.x and after.x else None,
            change(before.throughput_per_gpu or 1, was.throughput, after.throughput_per_gpu or 1, now.throughput),
        )

    usable = [point for point in points if point.throughput_per_gpu and not point.left_off]
    if baseline:
        return [between(baseline, point) for point in usable if point is not baseline]
    return [between(*pair) for pair in _usual_pairs(usable)]


def _usual_pairs(points: Sequence[Point]) -> list[tuple[Point, Point]]:
    """Each point with the first at its concurrency; if none shares one, neighbours that can be judged."""
    first: dict[int | None, Point] = {}
    pairs = [(first.setdefault(point.concurrency, point), point) for point in points]
    pairs = [(before, after) for before, after in pairs if before is not after]
    judged = [point for point in points if point.throughput_interval or len(points) == 2]
    return pairs or list(pairwise(sorted(judged, key=lambda point: point.concurrency or 0)))


def _shared_values(ranges: Sequence[tuple[float, float]]) -> list[float]:
    def shared(x: float) -> bool:
        return sum(low <= x <= high for low, high in ranges) > 1

    if not (ends := sorted({end for both in ranges for end in both if shared(end)})):
        return []
    least = (ends[-1] - ends[0]) / USUAL_READINGS or ends[0]
    power = math.floor(math.log10(least))
    step = next(digit * 10.0**power for digit in (1, 2, 5, 10) if digit * 10.0**power >= least)
    steps = range(math.ceil(ends[0] / step), math.floor(ends[-1] / step) + 1)
    return [x for n in steps if shared(x := round(n * step, 1 - power))] or ends[:1]
