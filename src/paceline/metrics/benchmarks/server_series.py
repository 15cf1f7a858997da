"""The few ways in which a server's series are combined into one number."""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

import numpy as np

from paceline import stats
from paceline.facts.server_readings import Series, ServerMetrics

Key = TypeVar("Key", bound=Hashable)

# A series gives the first of these stats that it has.
COUNTER = ("total", "sum", "max", "avg")
PEAK = ("max", "avg", "total")
MEAN = ("avg", "max", "total")
CAPACITY = ("max", "avg", "total", "sum")


class Readings:
    """A server's metrics, or some of their series. A figure is `None` where no series gives a value."""

    def __init__(self, metrics: ServerMetrics, published: bool, unusable: set[str]) -> None:
        self.metrics = metrics
        self.published = published
        """Whether to keep AgentX's doubtful definitions, so that results compare with published ones."""
        self.unusable = unusable
        """Gathers the names in which a needed value was no finite number."""

    def has(self, *prefixes: str) -> bool:
        return any(name.startswith(prefixes) for name in self.metrics)

    def split(self, key_of: Callable[[Series], Key], *names: str) -> dict[Key, "Readings"]:
        """The series of `names`, or of all metrics, in groups by order of appearance."""
        groups: dict[Key, ServerMetrics] = {}
        for name in names or self.metrics:
            for series in self.metrics.get(name, ()):
                groups.setdefault(key_of(series), {}).setdefault(name, []).append(series)
        return {key: Readings(group, self.published, self.unusable) for key, group in groups.items()}

    def total(self, *names: str, order: Sequence[str] = COUNTER) -> float | None:
        values = self._values(names, order)
        return math.fsum(values) if values else None

    def total_by(self, name: str, label: str) -> dict[str, float]:
        values: dict[str, list[float]] = {}
        for series in self.metrics.get(name, ()):
            if label in series.labels and (value := self._value(name, series, COUNTER)) is not None:
                values.setdefault(series.labels[label], []).append(value)
        return {key: math.fsum(own) for key, own in values.items()}

    def peak(self, *names: str, order: Sequence[str] = PEAK) -> float | None:
        return max(self._values(names, order), default=None)

    def peak_fraction(self, *names: str) -> float | None:
        return self._fraction(self.peak(*names), names)

    def mean_fraction(self, name: str, order: Sequence[str] = MEAN) -> float | None:
        values = self._values([name], order)
        return self._fraction(stats.mean(np.array(values)) if values else None, [name])

    def _fraction(self, value: float | None, names: Sequence[str]) -> float | None:
        """Each of these gauges is documented as 0 to 1, so any reading above 1 shows a scale of 100."""
        if value is None:
            return None
        is_percent = value > 1.5 if self.published else (self.peak(*names) or 0) > 1.001
        return value / 100 if is_percent else value

    def _values(self, names: Sequence[str], order: Sequence[str]) -> list[float]:
        values = (self._value(name, series, order) for name in names for series in self.metrics.get(name, ()))
        return [value for value in values if value is not None]

    def _value(self, name: str, series: Series, order: Sequence[str]) -> float | None:
        for stat in order:
            value: float | None = getattr(series.stats, stat)
            if value is not None:
                if not math.isnan(value):
                    return value
                self.unusable.add(name)
        return None


def quotient(part: float | None, whole: float | None) -> float | None:
    if part is None or whole is None or whole <= 0:
        return None
    return part / whole if math.isfinite(part / whole) else None


def first(*figures: float | None) -> float | None:
    """The first that is known; zero is known."""
    return next((figure for figure in figures if figure is not None), None)
