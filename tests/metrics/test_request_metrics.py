import statistics

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from paceline.metrics.request_metrics import completions_per_second, request_accounting, request_metrics, rounded
from paceline.records import Request
from paceline.stats import grouped_percentiles, student_t
from paceline.tables import RequestTable

EPOCH_NS = 1_790_000_000 * 10**9


def test_interactivity_is_inverted_after_the_percentile():
    pairs = [(1.0, 50), (4.0, 100), (None, 5), (3.0, 0), (0.0, 9), (3.0, None), (5e-324, 1), (float("inf"), 1)]
    table = RequestTable.of([Request(latency_s=latency, output_tokens=tokens) for latency, tokens in pairs])
    assert rounded(request_metrics(table))["latency"]["e2e_norm_intvty"] == {
        "mean": 33.33333,
        "p50": 33.33333,
        "p75": 28.57143,
        "p90": 26.31579,
        "p95": 25.64103,
        "std": 12.5,
    }


def test_no_request_gives_empty_objects():
    tree = request_metrics(RequestTable.of([]))
    assert not any([tree["qps"], tree["throughput"], *tree["latency"].values(), *tree["tokens"].values()])


@given(st.lists(st.integers(0, 160), min_size=2).filter(lambda ticks: max(ticks) - min(ticks) >= 4))
def test_qps_equals_a_count_of_each_whole_window(ticks):
    seconds = [(tick - min(ticks)) / 4 for tick in ticks]
    counts = [sum(k <= second < k + 1 for second in seconds) for k in range(int(max(seconds)))]
    expected = {"window_seconds": 1, "samples": len(counts), "mean": np.mean(counts), "std": statistics.pstdev(counts)}
    expected |= {f"p{q}": np.percentile(counts, q) for q in (50, 75, 90, 95)}
    assert completions_per_second((np.array(ticks) + 4) * 250_000_000) == pytest.approx(expected)


def test_a_stray_end_time_does_not_take_a_step_for_each_second():
    qps = completions_per_second(np.array([10**9, EPOCH_NS]))
    assert (qps["samples"], qps["p95"], qps["mean"]) == (1_789_999_999, 0, 1 / 1_789_999_999)


def test_under_a_second_there_is_only_a_mean():
    assert completions_per_second(np.array([10**9, 15 * 10**8])) == {"window_seconds": 1, "samples": 0, "mean": 4}


def test_a_failed_warm_up_has_two_causes_only_for_agentx():
    table = RequestTable.of([Request(phase="warmup", error="b"), Request(error="a"), Request(error="b"), Request()])
    published, corrected = (request_accounting(table, definitions) for definitions in ("agentx", "corrected"))
    assert list(published["error_categories"].items()) == [("b", 2), ("a", 1)]
    assert list(corrected["error_categories"].items()) == [("a", 1), ("b", 1)]
    assert (published["records_error_dropped"], corrected["records_error_dropped"]) == (3, 2)


def test_rounding_writes_whole_numbers_as_integers_but_not_zero():
    assert repr(rounded({"a": [359.999999, 0.0, 0.123456, True, None]})) == "{'a': [360, 0.0, 0.12346, True, None]}"


@given(st.lists(st.tuples(st.integers(0, 3), st.floats(0, 1e6))))
def test_grouped_percentiles_are_each_groups_own(rows):
    groups, values = np.array([row[0] for row in rows], np.intp), np.array([row[1] for row in rows])
    expected = [np.percentile(values[groups == n], (50, 90)) if n in groups else [np.nan] * 2 for n in range(4)]
    np.testing.assert_allclose(grouped_percentiles(values, groups, 4, (50, 90)), expected, atol=1e-9)


def test_student_t_agrees_with_the_printed_table():
    table = {1: 12.706, 2.9: 4.303, 5: 2.571, 6: 2.447, 10: 2.228, 30: 2.042, 1e9: 1.960}
    assert {freedom: student_t(freedom) for freedom in table} == pytest.approx(table, abs=0.002)
