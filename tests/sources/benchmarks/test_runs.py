import gzip
import shutil

import pytest
from builders.results import closed_loop, compact, record, write_json, write_run

from paceline.problems import Skipped
from paceline.sources.benchmarks.runs import read_benchmarks
from paceline.sources.registry import find


def runs_in(*paths):
    return read_benchmarks(find(paths, Skipped())["benchmarks"], Skipped())


def describing(latency, **keys):
    """The compact result of one request of this latency."""
    result = compact(1, 1, num_requests_successful=1, **keys)
    result["request_metrics"]["latency"]["e2el"] = {"mean": latency}
    return result


@pytest.mark.parametrize("layout", ["concurrency_{}/profile_runs/trial_{}", "profile_runs/trial_{1}/concurrency_{0}"])
def test_sweeps_and_repeats_are_separate_runs_in_either_order(tmp_path, layout):
    for load in (2, 10):
        for trial in (1, 2):
            write_run(tmp_path / layout.format(load, f"{trial:04}"), closed_loop(load + trial, 3))
    assert sorted((run.name, run.repeat_of, len(run.requests)) for run in runs_in(tmp_path)) == [
        (f"concurrency_{load}/trial_{trial:04}", f"concurrency_{load}", 3) for load in (10, 2) for trial in (1, 2)
    ]


def test_runs_come_in_numeric_order_under_names_that_tell_them_apart(tmp_path):
    for seed, name in enumerate(["new/concurrency_10", "new/concurrency_2", "old/concurrency_2"]):
        write_run(tmp_path / name / "aiperf_artifacts", closed_loop(seed, 3))
    names = [run.name for run in runs_in(tmp_path / "old", tmp_path / "new")]
    assert names == ["old/concurrency_2", "new/concurrency_2", "new/concurrency_10"]


def test_aiperfs_other_files_are_neither_counted_nor_blamed(cli, tmp_path):
    write_run(tmp_path, [record()], concurrency=1)
    write_json(tmp_path / "profile_export_raw.jsonl", {"metadata": record()["metadata"], "start_perf_ns": 1})
    write_json(tmp_path / "server_metrics_export.jsonl", {"timestamp_ns": 1, "metrics": {}})
    write_json(tmp_path / "phases/profiling/profile_export_aiperf.json", {"request_count": {"avg": 1}})
    write_json(tmp_path / "aggregate/profile_export_aiperf_aggregate.json", {"metadata": {}, "metrics": {}})
    result = cli("report", tmp_path, "--json").json
    assert (len(result["benchmarks"]), result["totals"]["requests"], result["skipped"]) == (1, 1, {})


def test_a_summary_alone_is_refused_and_in_a_sweep_is_reported(cli, tmp_path):
    summary = write_json(tmp_path / "concurrency_1/profile_export_aiperf.json", {"request_count": {"avg": 1}})
    assert "profile_export.jsonl" in cli("report", summary).refusal
    write_run(tmp_path / "concurrency_2", [record()])
    assert cli("report", tmp_path, "--json").json["skipped"] == {"result file that gives no run": 1}


def test_a_copy_of_a_run_counts_once(cli, tmp_path):
    records = write_run(tmp_path / "a", closed_loop(1, 5)) / "profile_export.jsonl"
    records.with_suffix(".jsonl.gz").write_bytes(gzip.compress(records.read_bytes()))
    shutil.copytree(tmp_path / "a", tmp_path / "a copy")
    result = cli("report", tmp_path, "--json").json
    assert (result["totals"]["requests"], result["skipped"]) == (5, {"copy of a run": 3})


@pytest.mark.parametrize("place", ["results/out.json", "out.json", "results/aiperf_artifacts/out.json"])
@pytest.mark.parametrize("given", [".", "results/aiperf_artifacts"])
def test_a_compact_result_by_its_records_is_the_same_run_and_gives_its_gpus(tmp_path, place, given):
    write_run(tmp_path / "results/aiperf_artifacts", [record(latency=2)])
    write_json(tmp_path / place, describing(2, tp=4, pp=2))
    assert [(run.format, run.gpus) for run in runs_in(tmp_path / given)] == [("aiperf", 8)]


def test_another_runs_compact_result_lends_no_gpu_count(tmp_path):
    write_run(tmp_path / "a", [record(latency=2)])
    write_json(tmp_path / "b.json", describing(3, num_gpus=8))
    assert [(run.name, run.gpus) for run in runs_in(tmp_path)] == [("a", None), ("b", 8)]


def test_a_baseline_in_the_result_folder_stays_a_run_of_its_own(tmp_path):
    write_run(tmp_path / "aiperf_artifacts", [record(latency=2)])
    write_json(tmp_path / "baseline.json", describing(3, num_gpus=8))
    write_json(tmp_path / "result.json", describing(2, num_gpus=4))
    assert [(run.format, run.gpus) for run in runs_in(tmp_path)] == [("aiperf", 4), ("compact", 8)]


def test_compact_results_that_disagree_give_no_gpu_count(tmp_path):
    write_run(tmp_path, [record(latency=2)])
    for count in (4, 8):
        write_json(tmp_path / f"{count}.json", describing(2, num_gpus=count))
    assert [run.gpus for run in runs_in(tmp_path)] == [None]


def test_a_result_that_is_also_in_cis_array_counts_once(tmp_path):
    multinode = compact(30, 900, is_multinode=True, num_prefill_gpu=8, num_decode_gpu=16)
    write_json(tmp_path / "agg.json", [compact(50, 500), multinode, None])
    write_json(tmp_path / "one.json", compact(50, 500))
    assert [(run.name, run.gpus) for run in runs_in(tmp_path)] == [("agg", 24), ("one", 1)]


def test_a_saved_report_is_not_taken_for_a_result(cli, tmp_path):
    write_run(tmp_path / "run", [record()])
    (tmp_path / "report.json").write_text(cli("report", tmp_path, "--json").out)
    assert len(runs_in(tmp_path)) == 1


def test_a_sweep_is_one_sweep_whatever_its_files_are_called(tmp_path):
    for seed, name in enumerate(["concurrency_1__isl_9", "concurrency_2__isl_9", "concurrency_1__isl_500"]):
        (write_run(tmp_path / name, closed_loop(seed, 3)) / "profile_export.jsonl").rename(tmp_path / name / "my.jsonl")
    assert {run.name: run.sweep for run in runs_in(tmp_path)} == {
        "concurrency_1__isl_9": "isl_9",
        "concurrency_2__isl_9": "isl_9",
        "concurrency_1__isl_500": "isl_500",
    }
