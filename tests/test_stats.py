import statistics

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from paceline import stats

samples = st.lists(st.floats(1e-9, 1e9), min_size=1, max_size=50)


def test_rates_are_inverted_after_the_percentile():
    expected = {"mean": 33.33333, "p50": 33.33333, "p75": 28.57143, "p90": 26.31579, "p95": 25.64103, "std": 12.5}
    assert stats.inverted_summary(np.array([0.02, 0.04])) == pytest.approx(expected, abs=5e-6)


def test_no_sample_gives_an_empty_summary():
    assert stats.summary(np.array([])) == stats.inverted_summary(np.array([])) == {}


@given(samples)
def test_the_mean_is_the_correctly_rounded_one(values):
    assert stats.mean(np.array(values)) == statistics.mean(values)


def test_a_million_values_accumulate_no_error():
    assert stats.mean(np.full(1_000_003, 0.1)) == 0.1


@given(samples)
def test_summary_agrees_with_the_standard_library_and_numpy(values):
    figures = stats.summary(np.array(values))
    assert figures["std"] == pytest.approx(statistics.pstdev(values), rel=1e-9, abs=1e-6)
    assert [figures[f"p{q}"] for q in stats.PERCENTS] == pytest.approx(np.percentile(values, stats.PERCENTS))


def test_huge_values_do_not_overflow():
    figures = stats.summary(np.array([1.0e308, 1.6e308]))
    assert (figures["mean"], figures["std"]) == pytest.approx((1.3e308, 0.3e308))


def test_sums_are_exact_beyond_64_bits_and_leave_unknowns_out():
    assert stats.known_sum(np.array([2**62, 2**62, 2**62, -1, 5])) == 3 * 2**62 + 5
    assert stats.known_sum(np.array([-1, -1])) is None


def test_only_usable_durations_are_positive():
    assert stats.positive(np.array([0, -1, np.nan, np.inf, 1e-320, 2.0])).tolist() == [2.0]


def test_the_bootstrap_interval_of_a_mean_has_the_textbook_width():
    values = np.random.default_rng(1).normal(size=400)
    low, high = stats.interval(np.array([picks @ values / 400 for picks in stats.resamples(400, 2000, seed=1)]))
    assert high - low == pytest.approx(2 * 1.96 * values.std() / 20, rel=0.1)
