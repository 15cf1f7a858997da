import statistics
from pathlib import Path

import numpy as np
import pytest
from builders.whatif import history, ns, run, served
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from paceline.facts.benchmark import profiled
from paceline.forecast.whatif import retimed
from paceline.forecast.whatif_load import Demand, demand_of, observe
from paceline.forecast.whatif_speed import fit
from paceline.forecast.whatif_turns import work_of
from paceline.problems import Skipped
from paceline.records import After, Before, Request, Run
from paceline.sources.benchmarks.aiperf import read_records
from paceline.tables import RequestTable

REAL = "aiperf/real-agentx-kimi-mi355x-c1/aiperf_artifacts/profile_export.jsonl.gz"


def speed_of(requests):
    return fit(observe(RequestTable.of(requests)))


def times(speed, demand):
    return speed.seconds @ np.array(speed.terms(demand))


def seconds(speed, prompt, output, cached=0, loaded=False):
    demand = Demand(*np.array([[prompt], [cached], [output], [0], [0]], float))
    return times(speed, speed.under_load(demand) if loaded else demand)[0]


def test_fitted_on_half_of_a_real_run_it_predicts_the_rest(shared_data):
    observed = observe(read_records(shared_data / REAL, Skipped(), ["conversation"]))
    took, output, alone = observed.ttft_s + observed.decode_s, observed.demand.output, observed.demand.ahead == 0
    assert (len(took), alone.sum()) == (195, 125)
    errors = []
    for seed in range(50):
        fitted = np.random.default_rng(seed).permutation(195) < 97
        predicted = times(fit(observed.take(fitted)), observed.demand)
        constant = output * took[fitted].sum() / output[fitted].sum()
        scored = [(predicted, ~fitted), (predicted, ~fitted & alone), (constant, ~fitted)]
        errors.append([abs(guess[rows].sum() / took[rows].sum() - 1) for guess, rows in scored])
    overall, unqueued, of_constant = np.median(errors, axis=0)
    assert overall < min(0.15, of_constant)
    assert unqueued < 0.05


@pytest.mark.parametrize(
    ("path", "most"),
    [
        ("aiperf/real-2025-10-gpt-oss-c100/aiperf_artifacts", 0.02),
        *((f"sweep/concurrency_{clients}", 0.15) for clients in (2, 4)),
    ],
)
def test_on_a_real_loaded_server_it_predicts_from_the_mean_load_alone(request, path, most):
    root = Path(__file__).parents[2] / "examples" if "sweep" in path else request.getfixturevalue("shared_data")
    observed = observe(read_records(root / path / "profile_export.jsonl.gz", Skipped(), ["conversation"]))
    took, errors = observed.ttft_s + observed.decode_s, []
    alone = observed.demand._replace(ahead=0 * took, ahead_tokens=0 * took)
    for seed in range(50):
        fitted = np.random.default_rng(seed).permutation(len(took)) < len(took) // 2
        speed = fit(observed.take(fitted))
        errors.append(abs(times(speed, speed.under_load(alone))[~fitted].sum() / took[~fitted].sum() - 1))
    assert np.median(errors) < most


def test_a_real_run_re_timed_at_its_own_speed_takes_as_long(shared_data):
    table = read_records(shared_data / REAL, Skipped(), ["conversation"])
    by_run = {}
    for each in profiled(table).records():
        own = replace(each, run=each.conversation, conversation=each.conversation.partition("::")[0])
        by_run.setdefault(own.run, []).append(own)
    runs = []
    for name, own in by_run.items():
        family = own if "::" in name else [each for other in by_run for each in by_run[other] if other.startswith(name)]
        start, end = min(each.start_ns for each in family), max(each.end_ns for each in family)
        before = Before("subagent" if "::" in name else "turn", session=own[0].conversation)
        runs.append((Run(name, before, After((end - start) / 1e9), start, end), own))
    work = work_of(history(*runs), Skipped())
    assert len(work.request_s) == 195
    assert abs(retimed(work, fit(observe(table))).change.estimate) < 0.02


@pytest.mark.parametrize(("clients", "prefill"), [(1, "in turn"), (8, "in turn"), (8, "alone"), (8, "at once")])
def test_service_time_is_told_from_queueing(clients, prefill):
    requests, waits = served(clients, prefill=prefill)
    speed = speed_of(requests)
    service = seconds(speed, 10_000, 101)
    assert service == pytest.approx(0.1 + 1 + 2, rel=0.01)
    assert seconds(speed, 10_000, 101, loaded=True) - service == pytest.approx(statistics.mean(waits), abs=0.02)


def test_totals_add_up_when_a_few_requests_are_very_slow():
    requests = [
        replace(each, ttft_s=each.ttft_s + 30, latency_s=each.latency_s + 50) if number % 40 == 0 else each
        for number, each in enumerate(served(4)[0])
    ]
    observed = observe(RequestTable.of(requests))
    assert times(fit(observed), observed.demand).sum() == pytest.approx(sum(each.latency_s for each in requests))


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
    assert speed_of(family).others == 0
    assert speed_of(requests).others == pytest.approx(2, abs=0.05)


def test_in_flight_counts_earlier_spans_that_have_not_ended():
    spans = [(ns(5), 1, 1), (ns(0), 10, 20), (ns(0), 2, 300), (ns(1), 2, 4000), (None, 9, 50_000)]
    table = RequestTable.of([Request(start_ns=at, latency_s=took, output_tokens=n) for at, took, n in spans])
    demand = demand_of(table)
    assert (demand.ahead.tolist(), demand.ahead_tokens.tolist()) == ([1, 0, 1, 2, 0], [20, 0, 20, 320, 0])
    assert demand_of(table, np.array([0, 1, 0, 0, 0])).ahead_tokens.tolist() == [0, 0, 0, 300, 0]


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


@pytest.mark.parametrize(("reuses_prompts", "low"), [(False, 0.1 + 0.1 + 1.98), (True, 0.1 + 0.5 + 1.98)])
def test_a_cache_that_the_benchmark_did_not_use_lowers_the_range_and_not_the_estimate(reuses_prompts, low):
    turn, [request] = run("t", 0, 10, [(0, 10)])
    work = work_of(history((turn, [replace(request, input_tokens=1000, cache_read_tokens=4000)])), Skipped())
    weekly = retimed(work, fit(observe(RequestTable.of(served()[0])), reuses_prompts)).weekly_s
    assert (weekly.estimate, weekly.low) == pytest.approx((0.1 + 0.5 + 1.98, low), rel=0.01)


counts = st.sampled_from([0, 1, 2, 1000, 2**53])
odd_requests = st.builds(
    lambda start, ttft, decode, *tokens: Request(
        start_ns=start,
        ttft_s=ttft,
        latency_s=ttft + decode,
        **dict(zip(("input_tokens", "cache_read_tokens", "output_tokens"), tokens, strict=True)),
    ),
    st.sampled_from([None, 1, ns(0), ns(1)]),
    st.sampled_from([1e-300, 1e-7, 1.0, 1e8]),
    st.sampled_from([0.0, 1.0, 1e8]),
    *[counts] * 3,
)


@pytest.mark.filterwarnings("error")
@given(st.lists(odd_requests, min_size=1, max_size=12))
def test_any_benchmark_gives_finite_ordered_times(requests):
    new = retimed(work_of(history(run("t", 0, 10, [(0, 5)])), Skipped()), speed_of(requests))
    assert 4.99 <= new.weekly_s.low <= new.weekly_s.estimate <= new.weekly_s.high < np.inf
