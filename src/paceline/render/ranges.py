"""Forecasts as text. No NumPy: the status line uses it."""

from collections.abc import Callable
from typing import Protocol


class Quantiles(Protocol):
    @property
    def p50(self) -> float: ...
    @property
    def p80(self) -> float: ...
    @property
    def p90(self) -> float: ...


def rough(seconds: float) -> str:
    """A forecast's length, with no more digits than it deserves."""
    if seconds < 89.5:
        return f"{max(seconds, seconds > 0):.0f} s"
    if seconds < 570:
        return f"{seconds / 60:.1f} min"
    if seconds < 5370:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:,.{int(seconds < 35_820)}f} h"


def range_text(values: Quantiles, show: Callable[[float], str] = rough) -> str:
    return f"P50 {show(values.p50)}   P80 {show(values.p80)}   P90 {show(values.p90)}"


def chance_text(chance: float) -> str:
    return "over 99%" if chance > 0.99 else "under 1%" if chance < 0.01 else f"{chance:.0%}"
