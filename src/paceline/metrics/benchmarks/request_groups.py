"""A benchmark's measured requests by conversation, or by the time window in which they ended."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from paceline.facts.benchmark import failed, measured, prompt_tokens
from paceline.metrics.request_metrics import DECIMALS, LATENCIES, seconds_of
from paceline.problems import Refused
from paceline.stats import grouped_percentiles, is_positive
from paceline.tables import Ints, RequestTable

MAX_WINDOWS = 100_000
_USUAL_WINDOWS = 20
_WIDTHS_S = (1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600)
_LATENCIES = ("e2e_norm_intvty", "intvty", "ttft", "e2el")


class Spread(Struct, gc=False):
    p50: float
    p90: float


class Group(Struct, gc=False, omit_defaults=True):
    requests: int
    """Successes, on which the tokens and latencies rest."""
    failed: int
    prompt_tokens: int
    output_tokens: int
    latency: dict[str, Spread]
    conversation: str | None = None
    """`None` for the requests that have none."""
    start_s: float | None = None
    """From the start of the first measured request."""
    seconds: float | None = None
    """The last window ends with the run, and so is shorter."""


def by_conversation(requests: RequestTable) -> list[Group]:
    """The one with the most tokens first."""
    codes, names = requests.labels("conversation")
    groups = _groups(requests, codes.astype(np.int64), len(names))
    for group, name in zip(groups, names, strict=True):
        group.conversation = name
    groups = [group for group in groups if group.requests or group.failed]
    return sorted(groups, key=lambda group: -group.prompt_tokens - group.output_tokens)


def by_window(requests: RequestTable, width_s: float | None) -> list[Group]:
    """Empty windows too. A request with no end is in none."""
    starts, ends = requests.ints("start_ns"), requests.ints("end_ns")
    timed = measured(requests) & (ends > 0)
    if not timed.any():
        return []
    first = int(min(ends[timed].min(), starts.min(initial=ends.max(), where=timed & (starts > 0))))
    span = int(ends[timed].max()) - first
    width = round((width_s or _usual_width(span / 1e9)) * 1e9)
    if (count := max(-(-span // width), 1)) > MAX_WINDOWS:
        raise Refused(f"--window gives {count:,} windows, and the limit is {MAX_WINDOWS:,}; choose a wider one")
    groups = _groups(requests, np.where(timed, np.minimum((ends - first) // width, count - 1), -1), count)
    for number, group in enumerate(groups):
        group.start_s, group.seconds = number * width / 1e9, min(width, span - number * width) / 1e9
    return groups


def _usual_width(span_s: float) -> float:
    least = span_s / _USUAL_WINDOWS
    return next((width for width in _WIDTHS_S if width >= least), math.ceil(least / 3600) * 3600)


def _groups(requests: RequestTable, numbers: Ints, count: int) -> list[Group]:
    """`numbers` gives each row's group, or -1."""
    counted, errors = measured(requests) & (numbers >= 0), failed(requests)
    good = counted & ~errors

    def added(tokens: Ints) -> Sequence[int]:
        sums = np.zeros(count, np.int64)
        np.add.at(sums, numbers[good], np.maximum(tokens[good], 0))
        return list(sums.tolist())

    latencies: list[dict[str, Spread]] = [{} for _ in range(count)]
    for name in _LATENCIES:
        seconds = seconds_of(requests, name)
        rows = good & is_positive(seconds)
        points = grouped_percentiles(seconds[rows], numbers[rows], count, (50, 90))
        figures = (1 / points if LATENCIES[name].inverted else points).tolist()
        for latency, (p50, p90) in zip(latencies, figures, strict=True):
            if not math.isnan(p50):
                latency[name] = Spread(round(p50, DECIMALS), round(p90, DECIMALS))
    sizes = (np.bincount(numbers[rows], minlength=count).tolist() for rows in (good, counted & errors))
    return list(map(Group, *sizes, added(prompt_tokens(requests)), added(requests.ints("output_tokens")), latencies))
