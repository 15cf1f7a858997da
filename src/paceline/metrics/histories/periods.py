"""Times to days, weeks, months and five-hour windows. A zone of `None` is the machine's."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, date, datetime, timedelta, tzinfo
from typing import NamedTuple

import numpy as np

from paceline.metrics.histories.limits import SAME_RESET_S
from paceline.records import NS_PER_S, UsageLimit
from paceline.tables import Ints, Labels
from paceline.words.moments import midnight_ns

HOUR_NS = 3600 * NS_PER_S
DAY_NS = 24 * HOUR_NS
BLOCK_NS = 5 * HOUR_NS
EARLIEST_NS, LATEST_NS = 3 * DAY_NS, 100_000 * DAY_NS
"""Times outside these count as unknown: Windows has no local time before 1970, and nanoseconds end in 2262."""

CALENDAR: dict[str, Callable[[date], str]] = {
    "day": date.isoformat,
    "week": lambda day: "{}-W{:02}".format(*day.isocalendar()),
    "month": lambda day: day.isoformat()[:7],
}


class Block(NamedTuple):
    harness: str | None
    start_ns: int
    end_ns: int
    first_ns: int
    """Its first use. The prompt that opens a window comes just before the window does."""
    recorded: bool
    """Whether the agent said when it resets. If not, it is taken to open on the hour of its first use."""


def local_time(time_ns: int, zone: tzinfo | None) -> str:
    return datetime.fromtimestamp(time_ns // NS_PER_S, UTC).astimezone(zone).isoformat()


def dated(times: Ints) -> Ints:
    return np.where((times >= EARLIEST_NS) & (times < LATEST_NS), times, -1)


def calendar_labels(times: Ints, period: str, zone: tzinfo | None) -> Labels:
    in_utc = np.flatnonzero(np.bincount(times[times >= 0] // DAY_NS)).tolist()
    days = [date(1970, 1, 1) + timedelta(n) for n in sorted({n + shift for n in in_utc for shift in (-1, 0, 1)})]
    names = Labels.of([None, *map(CALENDAR[period], days)])
    return Labels(names.codes[np.searchsorted([midnight_ns(day, zone) for day in days], times, "right")], names.names)


def find_blocks(times: Ints, harnesses: Labels, readings: Sequence[UsageLimit]) -> list[Block]:
    """Each agent has windows of its own, as it has limits of its own."""
    blocks = []
    for harness in dict.fromkeys(harnesses.names):
        own = np.sort(times[harnesses.among(harness) & (times >= 0)])
        opens = _recorded_opens(reading for reading in readings if reading.harness == harness)
        position, end = 0, 0
        while position < len(own):
            first = int(own[position])
            later = bisect_right(opens, first + SAME_RESET_S * NS_PER_S)
            if later > 1 and opens[later - 2] <= first < min(opens[later - 2] + BLOCK_NS, opens[later - 1]):
                later -= 1
            recorded = later > 0 and first < opens[later - 1] + BLOCK_NS
            start = opens[later - 1] if recorded else max(first - first % HOUR_NS, end)
            end = min([start + BLOCK_NS, *opens[later : later + 1]])
            blocks.append(Block(harness, start, end, first, recorded))
            position = int(np.searchsorted(own, end))
    return blocks


def block_labels(times: Ints, harnesses: Labels, blocks: Sequence[Block], zone: tzinfo | None) -> Labels:
    codes = np.zeros(len(times), np.int32)
    names = Labels.of([None, *(local_time(block.start_ns, zone) for block in blocks)])
    for harness in {block.harness for block in blocks}:
        own = [index for index, block in enumerate(blocks) if block.harness == harness]
        rows = harnesses.among(harness) & (times >= 0)
        found = np.searchsorted([blocks[index].first_ns for index in own], times[rows], "right")
        codes[rows] = names.codes[np.array(own)[found - 1] + 1]
    return Labels(codes, names.names)


def _recorded_opens(readings: Iterable[UsageLimit]) -> list[int]:
    """An unused window has not opened: its reset moves with the clock."""
    resets = {r.resets_ns for r in readings if r.resets_ns and r.used_fraction and r.window_s * NS_PER_S == BLOCK_NS}
    opens: list[int] = []
    for start in sorted(reset - BLOCK_NS for reset in resets):
        if not opens or start - opens[-1] > SAME_RESET_S * NS_PER_S:
            opens.append(start)
    return opens
