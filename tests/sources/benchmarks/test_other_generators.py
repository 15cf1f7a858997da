import json

import pytest
from builders.results import compact, guidellm, guidellm_request, vllm, write_json

RATES = {"mean": 33.33333, "p50": 33.33333, "p75": 28.57143, "p90": 26.31579, "p95": 25.64103, "std": 12.5}


@pytest.fixture
def report(cli, tmp_path):
    return lambda tree, *flags: cli("report", write_json(tmp_path / "result.json", tree), *flags)


@pytest.mark.parametrize("case", ["other-guidellm", "other-vllm-bench"])
def test_the_samples_give_their_expected_figures(cli, shared_data, case):
    folder = shared_data / "aiperf" / case
    runs = cli("report", folder, "--gpus", 1, "--json").json["benchmarks"]
    for run, expected in zip(runs, json.loads((folder / "expected.json").read_text()), strict=True):
        assert run["request_metrics"] == expected["request_metrics"]
        assert run["concurrency"] == expected["conc"]
        assert run["request_accounting"]["records_total"] == expected["num_requests_total"]


def test_guidellm_leaves_out_requests_outside_its_measured_window(report):
    requests = [guidellm_request(start) for start in (100, 109.5, 115, 121)]
    window = {"measure_start_time": 110, "measure_end_time": 120}
    failure = guidellm_request(112, info={"error": "HTTPStatusError(\"Server error '503 Busy' for url 'http://x'\")"})
    [run] = report(guidellm(requests, [failure], [guidellm_request(119)], scheduler_metrics=window), "--json").json[
        "benchmarks"
    ]
    assert (run["totals"]["requests"], run["request_accounting"]["records_warmup_dropped"]) == (2, 2)
    assert run["request_accounting"]["error_categories"] == {"HTTPStatusError 503": 1, "incomplete": 1}
    assert run["cancelled"] == 1


def test_a_guidellm_sample_gives_latencies_but_no_rates(report):
    sample = guidellm([guidellm_request(100), guidellm_request(105)], metrics={"request_totals": {"total": 900}})
    [run] = report(sample, "--json", "--goodput", "ttft=1s").json["benchmarks"]
    assert (run["request_metrics"]["throughput"], run["request_metrics"]["qps"]) == ({}, {})
    assert (run["goodput"]["share"], run["goodput"]["requests_per_second"]) == (1, None)
    assert "No throughput: GuideLLM kept only a sample of the requests, 2 of 900." in report(sample).out


def test_guidellm_of_mid_2025_is_read(report):
    request = {"start_time": 100, "end_time": 102, "request_latency": 2, "prompt_tokens": 30, "output_tokens": 10}
    old = {"type_": "generative_benchmark", "args": {"strategy": {"streams": 4}}, "requests": {"successful": [request]}}
    [run] = report({"benchmarks": [old]}, "--json").json["benchmarks"]
    assert (run["concurrency"], run["request_metrics"]["throughput"]["total"]) == (4, {"tokens_per_second": 20})


@pytest.mark.parametrize("older", [{}, {"latencies": None}])
def test_vllm_latency_is_given_or_added_up_from_the_gaps(report, older):
    metrics = report(vllm(**older), "--json").json["request_metrics"]
    assert metrics["latency"]["e2e_norm_intvty"] == RATES
    assert metrics["latency"]["itl"]["mean"] == round((0.5 / 49 + 3 / 99) / 2, 5)
    assert metrics["throughput"]["total"] == {"tokens_per_second": 450 / 5}


def test_vllm_without_start_times_says_why_it_has_no_throughput(report):
    [run] = report(vllm(start_times=None), "--json").json["benchmarks"]
    assert run["request_metrics"]["throughput"] == {}
    assert "start_times" in run["absent"]["throughput"]


def test_a_bad_vllm_value_does_not_shift_the_others(report):
    result = report(vllm(output_lens=["many", 100, 0], ttfts=[float("nan"), 1.0, 0.0]), "--json").json
    assert result["request_metrics"]["latency"]["e2e_norm_intvty"]["mean"] == 25
    assert result["skipped"] == {"invalid value in ttfts": 1, "invalid value in output_lens": 1}


@pytest.mark.parametrize(("error", "category"), [("", "unknown"), ("Traceback (most):\n  x\nOSError: no\n", "OSError")])
def test_a_vllm_failure_is_known_even_without_a_reason(report, error, category):
    [run] = report(vllm(errors=["", "", error]), "--json").json["benchmarks"]
    assert run["request_accounting"]["error_categories"] == {category: 1}


def test_appended_vllm_results_are_separate_runs(cli, tmp_path):
    (tmp_path / "all.json").write_text(f"{json.dumps(vllm())}\n{json.dumps(vllm(max_concurrency=8, ttfts=[0.2] * 3))}")
    runs = cli("report", tmp_path, "--json").json["benchmarks"]
    assert [(run["name"], run["concurrency"]) for run in runs] == [("all#1", 2), ("all#2", 8)]


@pytest.mark.parametrize(
    ("keys", "cause"), [({"ttfts": None}, "--save-detailed"), ({"errors": [""]}, "`errors` has 1")]
)
def test_a_vllm_result_that_gives_no_requests_is_refused(report, keys, cause):
    assert cause in report(vllm(**keys)).refusal


@pytest.mark.parametrize("spelling", [{"parse_int": float}, {"parse_int": str, "parse_float": str}])
@pytest.mark.parametrize(
    "tree", [vllm(), guidellm([guidellm_request(100.5)]), compact(40, 900, 8, tp=4, num_requests_successful=7)]
)
def test_numbers_saved_with_a_point_or_as_text_change_nothing(report, tree, spelling):
    assert report(json.loads(json.dumps(tree), **spelling), "--json").json == report(tree, "--json").json
