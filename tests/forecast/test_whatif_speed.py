import statistics

import numpy as np
import pytest
from builders.whatif import history, run, served
from msgspec.structs import replace

from paceline.forecast.whatif import retimed
from paceline.forecast.whatif_speed import Demand, fit, in_flight, observe
from paceline.forecast.whatif_turns import work_of
from paceline.problems import Skipped
from paceline.sources.benchmarks.aiperf import read_records
from paceline.tables import RequestTable

REAL = "aiperf/real-agentx-kimi-mi355x-c1/aiperf_artifacts/profile_export.jsonl.gz"


def speed_of(requests):
    return fit(observe(RequestTable.of(requests)))


def seconds(speed, prompt, output, cached=0, ahead=0):
    return speed.time_s(Demand(*np.array([[prompt], [cached], [output], [ahead]], float)))[0]


def test_fitted_on_half_of_a_real_run_it_predicts_the_rest(shared_data):
    observed = observe(read_records(shared_data / REAL, Skipped(), ["conversation"]))
    took, output, alone = observed.ttft_s + observed.decode_s, observed.demand.output, observed.demand.ahead == 0
    assert (len(took), alone.sum()) == (195, 125)
    errors = []
    for seed in range(50):
        fitted = np.random.default_rng(seed).permutation(195) < 97
        predicted = fit(observed.take(fitted)).time_s(observed.demand)
        constant = output * took[fitted].sum() / output[fitted].sum()
        scored = [(predicted, ~fitted), (predicted, ~fitted & alone), (constant, ~fitted)]
        errors.append([abs(guess[rows].sum() / took[rows].sum() - 1) for guess, rows in scored])
    overall, unqueued, of_constant = np.median(errors, axis=0)
    assert overall < min(0.15, of_constant)
    assert unqueued < 0.05


@pytest.mark.parametrize(("clients", "prefill"), [(1, "in turn"), (8, "in turn"), (8, "alone"), (8, "at once")])
def test_service_time_is_told_from_queueing(clients, prefill):
    requests, waits = served(clients, prefill=prefill)
    speed = speed_of(requests)
    service = seconds(speed, 10_000, 101)
    assert service == pytest.approx(0.1 + 1 + 2, rel=0.01)
    assert seconds(speed, 10_000, 101, ahead=speed.others_ahead) - service == pytest.approx(
        statistics.mean(waits), abs=0.02
    )


def test_totals_add_up_when_a_few_requests_are_very_slow():
    requests = [
        replace(each, ttft_s=each.ttft_s + 30, latency_s=each.latency_s + 50) if number % 40 == 0 else each
        for number, each in enumerate(served(4)[0])
    ]
    observed = observe(RequestTable.of(requests))
    assert fit(observed).time_s(observed.demand).sum() == pytest.approx(sum(each.latency_s for each in requests))


@pytest.mark.parametrize(("cache", "first_token"), [(1.0, 0.1 + 0.1), (0.0, 0.1 + 1)])
def test_a_cached_prompt_is_quicker_only_where_the_benchmark_shows_it(cache, first_token):
    assert seconds(speed_of(served(cache=cache)[0]), 10_000, 1, cached=9000) == pytest.approx(first_token, rel=0.01)


def test_warm_up_and_failures_are_not_fitted():
    requests = served()[0]
    requests[0] = replace(requests[0], phase="warmup", ttft_s=0.001)
    requests[1] = replace(requests[1], error="503", ttft_s=0.001)
    assert seconds(speed_of(requests), 10_000, 101) == pytest.approx(3.1, rel=1e-4)


def test_an_agents_own_sub_agents_are_not_other_users_load():
    requests = served(3)[0]
    family = [replace(each, conversation=f"t::sa:{number}") for number, each in enumerate(requests)]
    assert speed_of(family).others_ahead == 0
    assert speed_of(requests).others_ahead == pytest.approx(2, abs=0.05)


def test_in_flight_counts_earlier_spans_that_have_not_ended():
    starts, ends = np.array([[5, 6], [0, 10], [0, 2], [2, 3], [np.nan, np.nan]]).T
    assert in_flight(starts, ends).tolist() == [1, 0, 1, 1, 0]


def test_prompts_past_the_longest_are_outside_and_widen_the_range():
    work = work_of(history(run("t", 0, 10, [(0, 10)])), Skipped())
    inside, beyond = (retimed(work, speed_of(served(longest=longest)[0])) for longest in (20_000, 1000))
    assert (inside.outside_share, beyond.outside_share, beyond.outside["prompt"]) == (0, 1, 1)
    assert inside.weekly_s.high - inside.weekly_s.low < 0.001
    assert beyond.weekly_s.estimate == pytest.approx(0.1 + 0.5 + 1.98, rel=0.01)
    assert beyond.weekly_s.low == pytest.approx(0.1 + 0.1 + 1.98, rel=0.01)
    assert beyond.weekly_s.high > 2.8


def test_one_prompt_length_gives_no_slope():
    requests = [replace(each, input_tokens=1000 + number % 3) for number, each in enumerate(served()[0])]
    speed = speed_of(requests)
    assert seconds(speed, 100_000, 101) == pytest.approx(seconds(speed, 1000, 101))
