from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from paceline.metrics.binning import MOST_BINS, binned, count_histogram, histogram
from paceline.records import Request
from paceline.tables import RequestTable

S = 10**9


@given(st.lists(st.integers(0, 2**53) | st.integers(0, 600), min_size=1))
def test_each_count_falls_in_the_bin_that_names_it(values):
    bins = count_histogram(np.array(values))
    assert bins.counts == [sum(low <= value < high for value in values) for low, high in pairwise(bins.edges)]
    assert sum(bins.counts) == len(values)
    assert len(bins.counts) <= MOST_BINS


@given(st.lists(st.floats(1e-300, 1e300), min_size=1))
def test_every_value_is_counted_between_rising_edges(values):
    bins = histogram(np.array(values))
    assert sum(bins.counts) == len(values)
    assert bins.edges[0] <= min(values) <= max(values) <= bins.edges[-1]
    assert all(low < high for low, high in pairwise(bins.edges))


@given(st.lists(st.tuples(st.integers(1, 100), st.integers(1, 50)), min_size=2))
def test_in_flight_is_the_mean_overlap_with_each_window(spans):
    load = binned(RequestTable.of([Request(start_ns=at * S, end_ns=(at + s) * S) for at, s in spans])).load
    first = min(at for at, _ in spans)
    for number, found in enumerate(load.in_flight):
        low, high = first + number * load.window_s, first + (number + 1) * load.window_s
        overlap = sum(max(0, min(high, at + s) - max(low, at)) for at, s in spans)
        assert found == pytest.approx(overlap / load.window_s, abs=1e-5)
    assert sum(load.succeeded) == len(spans)


def test_warm_up_is_nowhere_and_a_failure_is_only_load():
    times = {"start_ns": S, "end_ns": 2 * S, "latency_s": 1.0}
    others = [Request(**times, output_tokens=500, phase="warmup"), Request(**times, output_tokens=70, error="HTTP 500")]
    found = binned(RequestTable.of([Request(**times, output_tokens=4), *others]))
    assert (found.latency["e2el"].counts, found.tokens["output_actual"].edges) == ([1], [4, 5])
    assert (sum(found.load.succeeded), sum(found.load.failed), sum(found.load.output_tokens)) == (1, 1, 4)
    assert set(found.load.in_flight) == {2}


def test_a_sample_of_a_run_has_no_load():
    requests = RequestTable.of([Request(start_ns=S, end_ns=2 * S)] * 3)
    assert binned(requests, whole=False).load is None
