"""Axes in the units that people read: Vega-Lite position channels, less their fields."""

import math

from paceline.render.charts import ROUND_SECONDS, SECONDS_LABEL, Spec

_SHORT = "datum.value < 1000 ? format(datum.value, '~r') : replace(upper(format(datum.value, '~s')), 'G', 'B')"
_CLOCK_STEPS_S = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200)
_UNITS = ((7200, 3600, "h"), (120, 60, "min"), (1, 1, "s"), (0, 0.001, "ms"))
"""From how many seconds on, a unit's length, and its name."""
MOST_TICKS = 8


def amounts(title: str | None = None, prefix: str = "", whole: bool = False) -> Spec:
    axis = {"labelExpr": f"'{prefix}' + ({_SHORT})", "labelOverlap": True}
    if whole:  # Vega takes the least step as a hint, and still halves a range of one
        axis |= {"tickMinStep": 1, "labelExpr": f"datum.value % 1 ? '' : ({_SHORT})"}
    return {"type": "quantitative", "title": title, "axis": axis}


def clock(most_s: float, title: str | None = None) -> Spec:
    """Seconds from zero, ticked at round times in one unit."""
    least = most_s / MOST_TICKS or 1
    if 1 <= least <= _CLOCK_STEPS_S[-1]:
        step = float(next(step for step in _CLOCK_STEPS_S if step >= least))
    else:
        step = _round_up(least) if least < 1 else _round_up(least / 3600) * 3600
    _, unit_s, unit = next(entry for entry in _UNITS if most_s >= entry[0] and (step >= entry[1] / 2 or entry[1] <= 1))
    axis = {
        "values": [number * step for number in range(MOST_TICKS + 1)],
        "labelExpr": f"datum.value ? format(datum.value / {unit_s}, ',~r') + ' {unit}' : '0'",
        "labelOverlap": True,
    }
    return {"type": "quantitative", "title": title, "axis": axis}


def spread(low: float, high: float, logarithmic: bool, seconds: bool, title: str | None = None) -> Spec:
    """From `low` to `high`. A logarithmic scale that has to reach zero is linear below one."""
    kind = "linear" if not logarithmic else "log" if low > 0 else "symlog"
    scale = {"type": kind, "domain": [low, high], "nice": False}
    axis: Spec = {"labelExpr": _SHORT, "labelOverlap": True}
    if seconds:
        plain = SECONDS_LABEL if logarithmic else "format(datum.value, ',~r') + ' s'"
        axis["labelExpr"] = f"datum.value && datum.value < 1 ? format(datum.value * 1000, '~r') + ' ms' : {plain}"
    if logarithmic:
        powers = range(math.floor(math.log10(low or 1)), math.floor(math.log10(high)) + 1)
        digits = (1, 2, 5) if len(powers) < 4 else (1, 3) if len(powers) < 6 else (1,)
        ticks = [digit * 10.0**power for power in powers for digit in digits]
        if seconds:
            ticks = [tick for tick in ticks if tick < 30] + [tick for tick in ROUND_SECONDS if tick >= 30]
        axis["values"] = [tick for tick in ticks if low <= tick <= high]
    return {"type": "quantitative", "title": title, "scale": scale, "axis": axis}


def _round_up(value: float) -> float:
    power = 10.0 ** math.floor(math.log10(value))
    return next(digit * power for digit in (1, 2, 5, 10) if digit * power >= value)
