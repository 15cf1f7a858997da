import json
from pathlib import Path

import pytest
from builders.results import closed_loop, compact, record, write_json, write_run

EXAMPLES = Path(__file__).resolve().parents[3] / "examples"


@pytest.fixture
def report(cli, tmp_path):
    return lambda records, *flags: cli("report", write_run(tmp_path / "run", records), *flags)


def test_every_sample_result_folder_gives_its_expected_figures(cli, shared_data):
    folders = sorted(path.parent for path in shared_data.glob("aiperf/*/aiperf_artifacts"))
    assert len(folders) >= 15
    for folder in folders:
        expected = json.loads((folder / "expected.json").read_text())
        overrides = folder / "overrides.json"
        for path, value in (json.loads(overrides.read_text())["values"] if overrides.exists() else {}).items():
            *steps, last = path.split(".")
            node = expected
            for step in steps:
                node = node[step]
            node[last] = value
        metrics = cli("report", folder, "--json").json["request_metrics"]
        for key in ("latency", "qps", "throughput", "cache"):
            assert metrics[key] == expected["request_metrics"][key], (folder.name, key)


def test_server_figures_are_shown_beside_the_requests(cli, shared_data):
    folder = shared_data / "aiperf/mock-013-vllm"
    server = json.loads((folder / "expected.json").read_text())["server_metrics"]
    text = cli("report", folder).out
    assert f"cache hits {server['cache']['overall_cache_hit_rate']:.1%}" in text
    assert f"peak KV use {server['kv_cache']['gpu_usage_pct']:.1%}" in text


def test_the_example_agrees_with_aiperfs_own_summary(cli):
    summary = json.loads((EXAMPLES / "aiperf/profile_export_aiperf.json").read_text())
    result = cli("report", EXAMPLES / "aiperf", "--json").json
    totals, latency = result["totals"], result["request_metrics"]["latency"]
    assert totals["input_tokens"] + totals["cache_read_tokens"] == summary["total_isl"]["avg"]
    assert totals["cache_read_tokens"] == summary["total_usage_prompt_cache_read_tokens"]["avg"]
    assert totals["output_tokens"] == summary["total_osl"]["avg"]
    assert latency["ttft"]["p90"] == pytest.approx(summary["time_to_first_token"]["p90"] / 1000, abs=1e-5)


def test_the_headline_comes_first_and_what_was_left_out_is_said(report):
    records = [record(0, 1, 50), record(1, 4, 100, was_cancelled=True), record(benchmark_phase="warmup", error="early")]
    text = report([*records, record(error={"type": "\x1b[2JBusy"}), "oops"]).out
    assert text.startswith("E2E-normalized interactivity: 26.3 tokens/s at P90, 33.3 at P50\n")
    for words in ("2 succeeded, 1 failed, 1 warm-up left out; 1 cancelled", "200 in, 150 out", "\\x1b[2JBusy"):
        assert words in text
    assert "1 x line is not valid JSON" in text


@pytest.mark.parametrize(("count", "few"), [(9, ["p50", "p75", "p90", "p95"]), (50, ["p95"]), (100, None)])
def test_a_percentile_needs_five_requests_beyond_it(report, count, few):
    assert report(closed_loop(1, count), "--json").json["benchmarks"][0]["few_samples"].get("ttft") == few
    assert ("too few requests" in report(closed_loop(1, count)).out) == bool(few)


def test_goodput_counts_successes_within_every_limit(report):
    records = [
        record(0, 1, output=11, ttft=0.5),
        record(1, 1, output=1, ttft=0.2),
        record(2, 1, output=11, ttft=0.6),
        record(3, 2, output=11, ttft=0.1),
        record(3, 1, metrics={"time_to_first_token": None}),
        record(4, error="busy"),
    ]
    [run] = report(records, "--json", "--goodput", "TTFT<=500ms, intvty=20").json["benchmarks"]
    assert run["goodput"] == {
        "limits": {"ttft": 0.5, "intvty": 20},
        "requests": 2,
        "share": 2 / 6,
        "missed": {"ttft": 2, "intvty": 1},
        "requests_per_second": 2 / 5,
        "output_tokens_per_second": 12 / 5,
        "total_tokens_per_second": 212 / 5,
    }


def test_by_conversation_puts_the_largest_first(report):
    records = [record(0, 1, 50, conversation_id="a"), record(0, 4, 100, conversation_id="a"), record(prompt=7)]
    records += [record(error="x", conversation_id="a"), record(benchmark_phase="warmup", conversation_id="b")]
    large, rest = report(records, "--json", "--by", "conversation").json["benchmarks"][0]["by_conversation"]
    assert (large["conversation"], large["requests"], large["failed"], large["output_tokens"]) == ("a", 2, 1, 150)
    assert large["latency"]["e2e_norm_intvty"] == {"p50": 33.33333, "p90": 26.31579}
    assert (rest.get("conversation"), rest["prompt_tokens"]) == (None, 7)


def test_by_window_keeps_empty_windows_and_shortens_the_last(report):
    records = [record(0), record(2), record(24)]
    windows = report(records, "--json", "--window", "10s").json["benchmarks"][0]["by_window"]
    assert [(w["start_s"], w["seconds"], w["requests"]) for w in windows] == [(0, 10, 2), (10, 10, 0), (20, 5, 1)]
    assert "0:00:20" in report(records, "--by", "window").out


def test_several_runs_add_their_totals_but_never_their_latencies(cli, tmp_path):
    write_run(tmp_path / "concurrency_1", [record(latency=1)])
    write_run(tmp_path / "concurrency_2", [record(latency=5)])
    result = cli("report", tmp_path, "--json").json
    assert [run["request_metrics"]["latency"]["e2el"]["mean"] for run in result["benchmarks"]] == [1, 5]
    assert (result["totals"]["output_tokens"], result["request_metrics"]["latency"]) == (100, {"e2e_norm_intvty": {}})
    assert cli("report", tmp_path).out.startswith("2 runs, not pooled")


def test_a_compact_result_alone_shows_its_figures(cli, tmp_path):
    path = write_json(tmp_path / "result.json", compact(42, 1234))
    text = cli("report", path).out
    assert ("42.0 tokens/s at P90" in text, "1,234 tokens/s" in text, "No token totals" in text) == (True,) * 3
    assert "need records" in cli("report", path, "--by", "window").refusal


def test_a_run_with_no_success_is_refused_with_its_errors(report):
    assert "(0 warm-up, 2 failed: 2 x Busy)" in report([record(error="Busy")] * 2).refusal


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--goodput", "ttft=500"], "with its unit"),
        (["--goodput", "speed=5"], "a name among"),
        (["--goodput", "intvty<5"], "a lower limit"),
        (["--goodput", "full_response_itl=1s"], "no request has a value"),
        (["--by", "model"], "conversation or window"),
        (["--window", "0"], "at least 1 ms"),
        (["--window", "1ms"], "choose a wider one"),
        (["--gpus", "0"], "whole number from 1"),
    ],
)
def test_a_bad_option_is_refused(report, flags, cause):
    assert cause in report([record(), record(500)], *flags).refusal


def test_a_compact_result_shows_its_failures_without_those_of_warm_up(cli, tmp_path):
    counts = {"records_total": 20, "records_profiled": 12, "records_warmup_dropped": 5, "records_error_dropped": 4}
    result = {"num_requests_successful": 12, "request_accounting": counts, "request_metrics": {}}
    (tmp_path / "result.json").write_text(json.dumps(result))
    assert "12 succeeded, 3 failed" in cli("report", tmp_path).out


@pytest.mark.parametrize("command", ["report", "compare"])
def test_an_export_that_has_lost_its_runs_is_refused(cli, tmp_path, command):
    path = tmp_path / "runs.jsonl"
    cli("export", write_run(tmp_path / "run", [record()]), "--out", path)
    path.write_text(path.read_text().replace('"benchmark"', '"benchmarx"'))
    assert "runs.jsonl: " in cli(command, path).refusal
