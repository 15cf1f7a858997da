import statistics

import pytest
from builders.agentx import record, result_folder, write
from builders.whatif import as_benchmark, as_transcript, served
from msgspec.structs import replace

from paceline.jobs.forecasts.whatif import whatif

MINE = served(count=100, seed=2)[0]
MODEL_S = sum(request.latency_s for request in MINE)


@pytest.fixture
def work(tmp_path):
    return as_transcript(tmp_path / "me", MINE, tool_s=10)


@pytest.fixture
def sweep(tmp_path):
    for clients in (1, 4, 16):
        as_benchmark(tmp_path / f"sweep/concurrency_{clients}", served(clients, per_prompt=2e-5, per_token=0.03)[0])
    return tmp_path / "sweep"


@pytest.mark.parametrize("clients", [1, 8])
def test_work_at_its_own_speed_keeps_its_time(cli, tmp_path, clients):
    requests = served(clients)[0]
    for session in range(2):
        as_transcript(tmp_path / "me", requests[session::2], session=f"s{session}")
    result = cli("whatif", as_benchmark(tmp_path / "b", requests), "--history", tmp_path / "me", "--json").json
    assert abs(result["endpoints"][0]["retimed"]["change"]["estimate"]) < 0.02


def test_a_server_twice_as_quick_halves_model_time_and_leaves_tool_time(tmp_path, work):
    quick = [replace(each, latency_s=each.latency_s / 2, ttft_s=each.ttft_s / 2) for each in served()[0]]
    result = whatif(as_benchmark(tmp_path / "b", quick), history=work)
    new = result.endpoints[0].retimed
    turns = [(a.latency_s + b.latency_s) / 2 + 10 for a, b in zip(MINE[::2], MINE[1::2], strict=True)]
    assert (result.recorded.turns, result.recorded.requests) == (50, 100)
    assert (result.recorded.weekly_s, result.recorded.weekly_model_s) == pytest.approx((MODEL_S + 500, MODEL_S), 1e-3)
    assert new.weekly_change_s.estimate == pytest.approx(-MODEL_S / 2, 1e-3)
    assert new.turn_p80_s.estimate == pytest.approx(statistics.quantiles(turns, n=5, method="inclusive")[3], 1e-3)
    assert (new.weekly_queue_s, new.outside_share) == (0, 0)


def test_replies_logged_with_a_partial_count_are_re_timed_too(tmp_path):
    quick = [replace(each, latency_s=each.latency_s / 2, ttft_s=each.ttft_s / 2) for each in served()[0]]
    work = as_transcript(tmp_path / "me", MINE, tool_s=10, partial=range(0, 100, 2))
    result = whatif(as_benchmark(tmp_path / "b", quick), history=work)
    assert (result.recorded.requests, result.recorded.estimated_requests) == (100, 50)
    assert result.recorded.weekly_model_s == pytest.approx(MODEL_S, 1e-3)
    assert result.endpoints[0].retimed.weekly_change_s.estimate == pytest.approx(-MODEL_S / 2, 0.03)


def test_an_extrapolation_leads_with_its_range_and_its_cause(cli, tmp_path, work):
    text = " ".join(cli("whatif", as_benchmark(tmp_path / "b", served(longest=200)[0]), "--history", work).out.split())
    assert text.startswith("b did not measure work like yours. Extrapolated,")
    assert "longest prompt has 200 tokens" in text


def test_a_loaded_servers_queueing_is_shown_apart(tmp_path, work):
    requests, waits = served(8)
    new = whatif(as_benchmark(tmp_path / "b", requests), history=work).endpoints[0].retimed
    assert new.request_service_s == pytest.approx(MODEL_S / 100, 0.01)
    assert new.weekly_queue_s == pytest.approx(100 * statistics.mean(waits), 0.01)
    assert new.weekly_s.low < new.weekly_s.estimate < new.weekly_s.high


def test_with_no_history_given_the_work_is_the_users_own(cli, home, tmp_path):
    benchmark = as_benchmark(tmp_path / "b", served(per_token=0.04)[0])
    assert "nothing to re-time" in cli("whatif", benchmark).refusal
    as_transcript(home, MINE)
    outcome = cli("whatif", benchmark)
    assert outcome.out.startswith("On b, your turns would take")
    assert "more time" in outcome.out
    assert "since that date" in cli("whatif", benchmark, "--since", "2200-01-01").refusal


def test_of_a_sweep_the_highest_throughput_within_the_limit_is_named(cli, sweep, work):
    p80s = [endpoint.retimed.turn_p80_s.estimate for endpoint in whatif(sweep, history=work).endpoints]
    assert p80s == sorted(p80s)
    between = (p80s[1] + p80s[2]) / 2
    outcome = cli("whatif", sweep, "--history", work, "--max-p80", between)
    assert outcome.out.startswith("concurrency_4 has the highest throughput that")
    assert max(map(len, outcome.out.splitlines())) <= 100
    assert whatif(sweep, history=work, max_p80_s=3600).choice.name == "concurrency_16"
    outcome = cli("whatif", sweep, "--history", work, "--max-p80", "1s")
    assert (outcome.code, outcome.out[:6]) == (1, "No run")


def test_throughput_is_compared_per_gpu_where_the_counts_are_known(sweep, work):
    choice = whatif(sweep, history=work, max_p80_s=3600, gpus={"concurrency_16": 64, "": 1}).choice
    assert (choice.name, choice.per_gpu) == ("concurrency_4", True)


def test_a_run_that_sheds_load_is_not_chosen(sweep, work):
    shed = [replace(each, error="503") if n % 4 == 0 else each for n, each in enumerate(served(16, per_prompt=0)[0])]
    as_benchmark(sweep / "concurrency_32", shed)
    result = whatif(sweep, history=work, max_p80_s=3600)
    assert result.choice.name == "concurrency_16"
    assert result.endpoints[-1].barred.startswith("25%")


def test_a_benchmark_that_gives_no_speed_is_refused_with_the_cause(cli, tmp_path, work):
    unstreamed = [record(start=n, metrics={"time_to_first_token": None}) for n in range(20)]
    assert "streamed" in cli("whatif", result_folder(tmp_path / "b", unstreamed), "--history", work).refusal
    compact = write(tmp_path / "c.json", {"request_metrics": {}})
    assert "compact result" in cli("whatif", compact, "--history", work).refusal


@pytest.mark.parametrize("case", ["other-guidellm/benchmarks.json.gz", "other-vllm-bench/result.json"])
def test_other_load_generators_give_a_speed_and_show_what_they_did_not_cover(cli, shared_data, work, case):
    endpoint = cli("whatif", shared_data / "aiperf" / case, "--history", work, "--json").json["endpoints"][-1]
    assert endpoint["retimed"]["outside"]["prompt"] > 0.9
    assert endpoint["retimed"]["request_service_s"] > 0
