import math
import subprocess
import sys
from statistics import NormalDist

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import astuple

from paceline.forecast.curve import SCORES, Curve


def log_normal(median_s, spread):
    return Curve([math.log(median_s) + spread * score for score in SCORES])


@pytest.mark.parametrize("elapsed_s", [0, 1e-3, 30, 100, 1500])
def test_time_left_is_the_log_normals_conditional_quantile(elapsed_s):
    truth = NormalDist(math.log(100), 1.2)
    past = truth.cdf(math.log(elapsed_s)) if elapsed_s else 0
    expected = [math.exp(truth.inv_cdf(past + level * (1 - past))) - elapsed_s for level in (0.5, 0.8, 0.9)]
    assert astuple(log_normal(100, 1.2).time_left(elapsed_s)) == pytest.approx(expected, rel=0.01)


def test_a_run_that_has_outlasted_everything_is_not_said_to_be_ending():
    assert log_normal(100, 0.05).time_left(1000).p50 > 200


@given(st.floats(1, 1e5), st.floats(0.01, 3), st.floats(0, 3e9))
def test_time_left_is_ordered_and_agrees_with_the_chance_of_ending(median_s, spread, elapsed_s):
    curve = log_normal(median_s, spread)
    left = curve.time_left(elapsed_s)
    assert 0 < left.p50 <= left.p80 <= left.p90 < math.inf
    assert curve.chance_within(left.p80, elapsed_s) == pytest.approx(0.8, abs=1e-6)


def test_a_curve_needs_no_numpy():
    code = "import sys, paceline.forecast.curve; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
