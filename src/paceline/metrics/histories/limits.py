"""Where an agent's usage limits stand, from its own readings. No NumPy: the status line uses this."""

from collections.abc import Iterable

from msgspec import Struct

from paceline.records import NS_PER_S, UsageLimit

SAME_RESET_S = 600
"""Readings of one window can disagree about its reset by this much."""
LEAST_SPAN_S = 300
"""Readings are whole percents, which say nothing of a rate over less time than this."""
RECENT_SHARE = 0.2
"""The burn rate looks back over this share of a window: an hour of five."""


class LimitOutlook(Struct):
    harness: str
    window_s: int
    used_fraction: float
    seen_ago_s: float
    resets_in_s: float | None
    burn_per_hour: float | None
    """The fraction of the limit that an hour uses at the recent pace."""
    reached_in_s: float | None
    """At that pace; `None` if the pace is unknown or the reset comes first."""


def limit_outlooks(readings: Iterable[UsageLimit], now_ns: int) -> list[LimitOutlook]:
    """One for each window that is open now. A single reading that has its reset is enough."""
    windows: dict[tuple[str, int], list[UsageLimit]] = {}
    for reading in readings:
        if now_ns - reading.window_s * NS_PER_S < reading.seen_ns <= now_ns + SAME_RESET_S * NS_PER_S:
            windows.setdefault((reading.harness, reading.window_s), []).append(reading)
    outlooks = (_outlook(sorted(seen, key=lambda r: r.seen_ns), now_ns) for _, seen in sorted(windows.items()))
    return [outlook for outlook in outlooks if outlook.resets_in_s is None or outlook.resets_in_s > 0]


def _outlook(readings: list[UsageLimit], now_ns: int) -> LimitOutlook:
    last = readings[-1]
    resets_in_s = None if last.resets_ns is None else (last.resets_ns - now_ns) / NS_PER_S
    per_s = _burn_per_s([reading for reading in readings if _same_window(reading, last)], now_ns)
    reached_in_s = 0.0 if last.used_fraction >= 1 else (1 - last.used_fraction) / per_s if per_s else None
    if reached_in_s is not None and reached_in_s >= (last.window_s if resets_in_s is None else resets_in_s):
        reached_in_s = None
    seen_ago_s = max(0, now_ns - last.seen_ns) / NS_PER_S
    per_hour = None if per_s is None else per_s * 3600
    return LimitOutlook(
        last.harness, last.window_s, last.used_fraction, seen_ago_s, resets_in_s, per_hour, reached_in_s
    )


def _same_window(reading: UsageLimit, last: UsageLimit) -> bool:
    if reading.resets_ns is None or last.resets_ns is None:
        return reading.used_fraction <= last.used_fraction
    return abs(reading.resets_ns - last.resets_ns) <= SAME_RESET_S * NS_PER_S


def _burn_per_s(readings: list[UsageLimit], now_ns: int) -> float | None:
    last = readings[-1]
    recent_ns = now_ns - int(last.window_s * RECENT_SHARE) * NS_PER_S
    if earlier := [reading for reading in readings if reading.seen_ns <= recent_ns]:
        since_ns, used = recent_ns, earlier[-1].used_fraction
    elif last.resets_ns is not None and now_ns - readings[0].seen_ns < 3 * LEAST_SPAN_S * NS_PER_S:
        since_ns, used = last.resets_ns - last.window_s * NS_PER_S, 0.0  # a window opens empty
    else:
        since_ns, used = readings[0].seen_ns, readings[0].used_fraction
    span_s = (now_ns - since_ns) / NS_PER_S
    return max(0.0, last.used_fraction - used) / span_s if span_s >= LEAST_SPAN_S else None
