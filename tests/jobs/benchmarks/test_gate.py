import json
import math
from codecs import BOM_UTF8

import pytest
from builders.agentx import counts, export, record, result_folder, write

from paceline.jobs.benchmarks.aggregate import aggregate
from paceline.jobs.benchmarks.gate import gate

RATE = ("--failed-request-threshold", 0.1)


def run_of(folder, ttft=0.5, conc=4, failures=1):
    """Nine successes over ten seconds, on two GPUs: 1,350 tokens, and 49 tokens in 2 - ttft seconds each."""
    records = [record(start=n, ttft=ttft) for n in range(9)] + [record(error="boom") for _ in range(failures)]
    records.append(record(error="cold", benchmark_phase="warmup"))
    server = export({"vllm:prefix_cache_hits": 80, "vllm:prefix_cache_queries": 100})
    result_folder(folder, records, counts(request_count=9, error_request_count=failures), server)
    settings = {"result_dir": folder, "agentic_output_dir": folder.parent / "compact", "result_filename": folder.name}
    return aggregate(env={"KV_OFFLOADING": "none"}, tp=2, conc=conc, **settings).path


@pytest.fixture(params=["compact", "raw"])
def result(request, tmp_path):
    compact = run_of(tmp_path / "new")
    return [compact] if request.param == "compact" else [tmp_path / "new", "--gpus", 2]


@pytest.mark.parametrize(
    ("summary", "code", "words"),
    [
        (counts(request_count=9, error_request_count=1), 0, "1/10 = 10.000% <= 10.000%"),
        (counts(request_count=9, error_request_count=2, completed_request_count=40), 0, "2/40 = 5.000%"),
        (BOM_UTF8 + json.dumps(counts(request_count=3)).encode(), 0, "0/3 = 0.000%"),
        ({"records": counts(request_count=8, error_request_count=2)}, 1, "2/10 = 20.000% > 10.000%"),
        (counts(error_request_count=7), 1, "7/7 = 100.000% > 10.000%"),
        (counts(request_count=0), 1, "aiperf completed zero requests"),
        ({}, 1, "request_count.avg is missing"),
        ({"request_count": 5}, 1, "request_count is not an object"),
        *(
            (counts(request_count=99, error_request_count=bad), 1, "error_request_count.avg is not")
            for bad in (-1, math.nan, math.inf, "0", False, 10**400)
        ),
        ("", 1, "empty"),
        ('{"request_count": {"avg": 5', 1, "not valid JSON"),
        ("[]", 1, "not a JSON object"),
        (None, 1, "profile_export_aiperf.json not found"),
    ],
)
def test_the_error_rate_is_the_summarys(cli, tmp_path, summary, code, words):
    outcome = cli("gate", result_folder(tmp_path, summary=summary) / "aiperf_artifacts", *RATE)
    line, other = (outcome.err, outcome.out) if code else (outcome.out, outcome.err)
    assert (outcome.code, other, line.count("\n")) == (code, "", 1)
    assert line.startswith("ERROR: " if code else "Validated ")
    assert words in line


def test_only_errors_fail_even_the_loosest_threshold(cli, tmp_path):
    summary = write(tmp_path / "profile_export_aiperf.json", counts(error_request_count=7))
    assert cli("gate", summary, "--failed-request-threshold", 1).code == 1


@pytest.mark.parametrize("name", ["absent", ".", ""])
def test_a_missing_result_fails(cli, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    outcome = cli("gate", name, *RATE)
    assert (outcome.code, outcome.err[:7]) == (1, "ERROR: ")


def test_of_several_runs_the_rate_alone_is_the_firsts_and_says_so(cli, tmp_path):
    write(tmp_path / "run_10/profile_export_aiperf.json", counts(request_count=5))
    write(tmp_path / "run_2/profile_export_aiperf.json", counts(error_request_count=5))
    outcome = cli("gate", tmp_path, *RATE)
    assert outcome.code == 0
    assert "checked only run_10" in outcome.err


@pytest.mark.parametrize(
    "flags",
    [
        [],
        *(["--failed-request-threshold", bad] for bad in ("1.5", "-0.1", "nan", "lots")),
        *(["--max", bad] for bad in ("", "ttft.p90", "ttft.p90<=2", "=2", "ttft.p90=nan", "ttft.p90=1e999")),
        ["--max", "p90=2"],
        ["--max", "itl.p90=50"],
        ["--max", "ttft.p90=2000"],
        ["--max", "intvty.p90=2s"],
        ["--max", "ttft.p90=110%"],
        ["--max", "error_rate=5"],
        ["--max", "ttft.p90=+5%"],
        ["--max", "ttft.p90=2", "--baseline", "old.json"],
    ],
)
def test_bad_arguments_exit_2(cli, tmp_path, flags):
    assert cli("gate", run_of(tmp_path / "new"), *flags).refusal


@pytest.mark.parametrize(
    ("figure", "exact", "lower", "higher"),
    [
        ("ttft.p90", "500ms", "0.499", "1s"),
        ("Request_Metrics.latency.e2el.mean", "2", "1.9s", "1m"),
        ("intvty.p50", "32.66667", "32", "33"),
        ("total_tput_tps", "67.5", "67", "68"),
        ("gpu_cache_hit_rate", "80%", "0.79", "81 %"),
        ("error_rate", "0.1", "9%", "11%"),
        ("num_requests_successful", "9", "8", "1e1"),
    ],
)
def test_a_limit_is_inclusive_and_means_the_same_on_raw_and_compact(cli, result, figure, exact, lower, higher):
    def code(side, value):
        return cli("gate", *result, side, f"{figure}={value}").code

    assert [code("--max", value) for value in (lower, exact, higher)] == [1, 0, 0]
    assert [code("--min", value) for value in (lower, exact, higher)] == [0, 0, 1]


@pytest.mark.parametrize(
    ("figure", "words"),
    [
        ("tftt.p90", "did you mean ttft.p90?"),
        ("ttft.p99", "absent"),
        ("ttft", "such as ttft.p90"),
        ("median_ttft_ms", "did you mean ttft.p50?"),
        ("full_response_itl.p90", "no value"),
        ("cpu_usage_pct", "no value"),
        ("present", "absent"),
    ],
)
@pytest.mark.parametrize("side", ["--min", "--max"])
def test_a_figure_that_is_absent_or_misspelt_never_passes(cli, result, figure, words, side):
    outcome = cli("gate", *result, side, f"{figure}={int(side == '--max')}")
    assert outcome.code == 1
    assert words in outcome.err


def test_the_threshold_leaves_out_failed_warm_up_and_every_check_is_shown(cli, result):
    outcome = cli("gate", *result, *RATE, "--max", "ttft.p90=0.1,e2el.p90=3s")
    assert outcome.code == 1
    assert outcome.out.splitlines() == [
        "Validated aiperf request error rate: 1/10 = 10.000% <= 10.000%",
        "Validated latency.e2el.p90: 2 s <= 3 s",
    ]
    assert outcome.err == "ERROR: latency.ttft.p90: 0.5 s > 0.1 s\n"


def test_throughput_per_gpu_is_never_assumed(tmp_path):
    [check] = gate(result_folder(tmp_path / "run"), at_least="total_tput_tps=0").checks
    assert not check.passed
    assert "--gpus" in check.message


@pytest.mark.parametrize(("change", "code"), [("+24%", 1), ("+25%", 0), ("-5%", 1)])
def test_a_change_is_measured_from_the_baseline(cli, tmp_path, result, change, code):
    baseline = run_of(tmp_path / "old", ttft=0.4)
    outcome = cli("gate", *result, "--baseline", baseline, "--max", f"ttft.p90={change}", "--json")
    [check] = json.loads(outcome.out)["checks"]
    assert (outcome.code, check["value"], check["baseline"]) == (code, 0.5, 0.4)


def test_a_baseline_that_is_missing_or_lacks_the_figure_fails(tmp_path):
    new = run_of(tmp_path / "new")
    for baseline in (tmp_path / "absent.json", write(tmp_path / "old.json", {"request_metrics": {"latency": {}}})):
        assert not gate(new, at_most="ttft.p90=+900%", baseline=baseline).passed


def test_each_run_of_a_sweep_is_held_to_its_own_baseline(tmp_path):
    def array(name, ttfts):
        results = [json.loads(run_of(tmp_path / f"{name}{c}", ttft, c).read_text()) for c, ttft in ttfts.items()]
        return write(tmp_path / f"{name}.json", json.dumps(results))

    old, new = array("old", {8: 1.0, 1: 0.2}), array("new", {1: 0.3, 8: 1.0, 64: 0.1})
    checks = gate(new, at_most="ttft.p90=+10%", baseline=old).checks
    assert [(check.passed, check.baseline) for check in checks] == [(False, 0.2), (True, 1.0), (False, None)]
    whole, short = array("whole", {1: 0.2, 8: 1.0, 64: 2.0}), array("short", {1: 0.2, 8: 1.0})
    assert gate(whole, at_most="ttft.p90=+10%", baseline=whole)
    assert not gate(short, at_most="ttft.p90=+10%", baseline=whole)
    assert gate(array("one", {8: 1.0}), at_most="ttft.p90=+10%", baseline=whole)


@pytest.mark.parametrize("content", ["", '{"request_metrics": {"lat', "\0\0"])
def test_a_damaged_run_among_good_ones_fails(tmp_path, content):
    folder = run_of(tmp_path / "a").parent
    assert gate(folder, at_most="ttft.p90=1").passed
    write(folder / "b/profile_export.jsonl" if content[:1] != "{" else folder / "b.json", content)
    assert not gate(folder, at_most="ttft.p90=1").passed


@pytest.mark.parametrize(
    ("case", "name"), [("other-guidellm", "benchmarks.json.gz"), ("other-vllm-bench", "result.json")]
)
def test_other_load_generators_are_checked_run_by_run(shared_data, case, name):
    runs = json.loads((shared_data / "aiperf" / case / "expected.json").read_text())
    checks = gate(shared_data / "aiperf" / case / name, failed_request_threshold=0, at_most="ttft.p90=1h").checks
    assert [check.passed for check in checks] == [False, True] * len(runs)
    assert [check.value for check in checks[1::2]] == [run["request_metrics"]["latency"]["ttft"]["p90"] for run in runs]


def test_counts_that_a_data_frame_wrote_with_a_point_still_give_the_rate(tmp_path):
    result = json.loads(run_of(tmp_path / "new").read_text(), parse_int=float)
    assert gate(write(tmp_path / "saved.json", result), failed_request_threshold=0.1).checks[0].value == 0.1


def test_a_sweep_does_not_pass_on_its_first_run_alone(tmp_path):
    run_of(tmp_path / "made/a", failures=0), run_of(tmp_path / "made/b", failures=9)
    (tmp_path / "sweep").mkdir()
    for name, load in {"a": 1, "b": 64}.items():
        (tmp_path / "made" / name / "aiperf_artifacts").rename(tmp_path / f"sweep/concurrency_{load}")
    checks = gate(tmp_path / "sweep", failed_request_threshold=0.1).checks
    assert [(check.run, check.value) for check in checks] == [("concurrency_1", 0), ("concurrency_64", 0.5)]


def test_an_exported_run_has_the_error_rate_of_its_requests(cli, tmp_path):
    run_of(tmp_path / "new", failures=3)
    assert cli("export", tmp_path / "new", "--out", tmp_path / "runs.csv").code == 0
    [check] = gate(tmp_path / "runs.csv", failed_request_threshold=0.3).checks
    assert (check.passed, check.value) == (True, 0.25)


def test_a_run_in_a_sub_folder_has_the_capacity_in_its_servers_log(tmp_path):
    write(tmp_path / "aiperf_artifacts/one/profile_export.jsonl", [record()])
    write(tmp_path / "aiperf_artifacts/one/server_metrics_export.json", export({"vllm:prompt_tokens": 1}))
    write(tmp_path / "server.log", "GPU KV cache size: 1,234 tokens")
    assert gate(tmp_path, at_least="kv_cache_pool_tokens=1").checks[0].value == 1234


def test_a_verdict_that_failed_is_false(tmp_path):
    result = run_of(tmp_path / "new")
    assert [bool(gate(result, failed_request_threshold=share)) for share in (0.05, 0.1)] == [False, True]


def test_each_repeat_is_held_to_the_baselines_repeat_of_its_number(tmp_path):
    for name, ttfts in {"old": (0.2, 0.4), "new": (0.3, 0.4)}.items():
        for number, ttft in enumerate(ttfts, 1):
            write(tmp_path / f"{name}/profile_runs/run_000{number}/profile_export.jsonl", [record(ttft=ttft)])
    checks = gate(tmp_path / "new", at_most="ttft.p90=+10%", baseline=tmp_path / "old").checks
    assert [(check.passed, check.baseline) for check in checks] == [(False, 0.2), (True, 0.4)]
