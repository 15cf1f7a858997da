"""Any number of requests as the few dozen figures that a chart needs. Nothing here sorts."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from paceline.facts.benchmark import failed, measured, prompt_tokens
from paceline.metrics.request_metrics import LATENCIES, seconds_of
from paceline.records import NS_PER_S
from paceline.stats import positive
from paceline.tables import Floats, Ints, Mask, RequestTable

MOST_BINS = 48
MOST_WINDOWS = 60
WIDE_RATIO = 20
"""Values that span more than this are binned by their logarithms."""
CHARTED_LATENCIES = ("e2e_norm_intvty", "intvty", "ttft", "e2el")


class Histogram(NamedTuple):
    edges: list[float]
    """A bin holds its lower edge and not its upper one. The last holds both, unless the values are counts."""
    counts: list[int]
    logarithmic: bool


class Load(NamedTuple):
    """Equal windows from the first start to the last end. A request counts in the one in which it ended."""

    window_s: float
    in_flight: list[float]
    """The mean over each window."""
    succeeded: list[int]
    failed: list[int]
    output_tokens: list[float]


class Binned(NamedTuple):
    latency: dict[str, Histogram]
    """In seconds or tokens a second, as in `LATENCIES`."""
    tokens: dict[str, Histogram]
    """`input` and `output_actual`, as in `request_metrics`."""
    load: Load | None


def binned(
    requests: RequestTable,
    counted: Mask | None = None,
    latencies: Iterable[str] = CHARTED_LATENCIES,
    whole: bool = True,
) -> Binned:
    """Distributions are of the `counted` rows, by default the measured successes. Load takes the `whole` run."""
    in_run, errors = measured(requests), failed(requests)
    counted = in_run & ~errors if counted is None else counted
    seconds = {name: positive(seconds_of(requests, name)[counted]) for name in latencies}
    lengths = {"input": prompt_tokens(requests), "output_actual": requests.ints("output_tokens")}
    known = {name: counts[counted & (counts >= 0)] for name, counts in lengths.items()}
    return Binned(
        {name: histogram(1 / s if LATENCIES[name].inverted else s) for name, s in seconds.items() if len(s)},
        {name: count_histogram(counts) for name, counts in known.items() if len(counts)},
        _load(requests, in_run, errors) if whole else None,
    )


def histogram(values: Floats) -> Histogram:
    """Of values above zero."""
    low, high = float(values.min()), float(values.max())
    if high - low < high * 1e-6:
        return Histogram([low * 0.995, high * 1.005], [len(values)], False)
    if high <= low * WIDE_RATIO:
        counts, edges = np.histogram(values, _bins(len(values)), (low, high))
        return Histogram(edges.tolist(), counts.tolist(), False)
    counts, edges = np.histogram(np.log(values), _bins(len(values)))
    return Histogram([low, *np.exp(edges[1:-1]).tolist(), high], counts.tolist(), True)


def count_histogram(values: Ints) -> Histogram:
    """Of whole numbers from zero, with whole edges."""
    low, high, bins = int(values.min()), int(values.max()), _bins(len(values))
    if wide := high > max(low * WIDE_RATIO, 10 * MOST_BINS):
        inner = np.expm1(np.linspace(math.log1p(low), math.log1p(high), bins + 1)[1:-1])
        edges = sorted({low, *map(math.ceil, inner.tolist()), high + 1})
    else:
        step = (high - low) // bins + 1
        edges = list(range(low, high + step + 1, step))
    places = np.searchsorted(np.array(edges[1:-1], np.int64), values, side="right")
    return Histogram(list(edges), np.bincount(places, minlength=len(edges) - 1).tolist(), wide)


def _bins(samples: int) -> int:
    return min(MOST_BINS, max(8, round(2 * math.sqrt(samples))))


def _load(requests: RequestTable, in_run: Mask, errors: Mask) -> Load | None:
    starts, ends = requests.ints("start_ns"), requests.ints("end_ns")
    timed = in_run & (starts > 0) & (ends >= starts)
    starts, ends, errors = starts[timed], ends[timed], errors[timed]
    if len(starts) < 2 or not (span := int(ends.max()) - (first := int(starts.min()))):
        return None
    count = min(MOST_WINDOWS, max(4, len(starts) // 3))

    def passed(times: Ints) -> tuple[Ints, Floats]:
        """Each time's window, and for each window the mean number of these times that lie behind."""
        places = (times - first) / (span / count)
        windows = np.minimum(places.astype(np.int64), count - 1)
        return windows, np.bincount(windows, minlength=count).cumsum() - np.bincount(windows, places - windows, count)

    (_, begun), (windows, ended) = passed(starts), passed(ends)
    written = np.where(errors, 0, np.maximum(requests.ints("output_tokens")[timed], 0))
    return Load(
        span / count / NS_PER_S,
        np.maximum(begun - ended, 0).round(6).tolist(),
        np.bincount(windows[~errors], minlength=count).tolist(),
        np.bincount(windows[errors], minlength=count).tolist(),
        np.bincount(windows, written, count).tolist(),
    )
