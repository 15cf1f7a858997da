import json
from pathlib import Path

import pytest
from builders.results import closed_loop, compact, guidellm, guidellm_request, record, vllm, write_json, write_run

from paceline.jobs.benchmarks.compare import compare
from paceline.problems import Refused


def test_the_real_sweep_gives_its_expected_frontiers_and_readings(shared_data):
    folder = shared_data / "aiperf/compact-agentx-sweep"
    expected = json.loads((folder / "expected_frontier.json").read_text())
    for axis in expected["frontier"]["all"]:
        result = compare(folder, axis=axis)
        found = {"all": result.frontier} | {group.name: group.frontier for group in result.groups}
        assert found == {group: axes[axis] for group, axes in expected["frontier"].items()}
    result = compare(folder, at=[row["at"] for row in expected["equal_interactivity"]])
    readings = {(row.group, row.at): (row.cubic, row.linear) for row in result.equal_interactivity}
    assert result.axis == "intvty"
    for row in expected["equal_interactivity"]:
        assert readings[row["group"], row["at"]] == pytest.approx((row["cubic"], row["linear"]), abs=1e-5)


def test_a_baseline_by_its_path_and_the_usual_words_for_an_axis(tmp_path):
    for seed, name in enumerate("ab"):
        write_run(tmp_path / name, closed_loop(seed, 20))
    result = compare(tmp_path, gpus=1, baseline=tmp_path / "b", axis="Interactivity", percentile="median")
    assert (result.axis, result.percentile) == ("intvty", "p50")
    assert [(each.point, each.baseline) for each in result.differences] == [("a", "b")]


def test_each_policy_gives_its_expected_frontiers(cli, shared_data):
    folder = shared_data / "aiperf/compact-handmade-policies"
    for policy, axes in json.loads((folder / "expected_frontier.json").read_text())["policy"].items():
        frontiers = cli("compare", folder, "--policy", policy, "--json").json["frontiers"]
        assert {axis: by_stat["p90"] for axis, by_stat in frontiers.items()} == axes


@pytest.fixture
def sweeps(tmp_path):
    """At 30 tokens/s, tp4 gives 300 on a straight line, and tp8 200."""
    for tp, conc, x, y in [(4, 1, 40, 200), (4, 8, 20, 400), (8, 1, 50, 100), (8, 8, 10, 300)]:
        write_json(tmp_path / f"tp{tp}_c{conc}.json", compact(x, y, conc, tp=tp))
    return tmp_path


def test_the_answer_comes_first_and_readings_are_never_extrapolated(cli, sweeps):
    text = cli("compare", sweeps, "--at", "30,45", "--curve", "linear").out
    assert text.startswith("Most throughput: tp4_c8, 400 tokens/s per GPU. Fastest: tp8_c1, 50.0 tokens/s.\n")
    rows = [line.split() for line in text.splitlines()]
    assert ["tp4", "(+50%)", "300", "-"] in rows
    assert ["tp8", "200", "125"] in rows


def test_by_default_it_reads_where_configurations_overlap(sweeps):
    assert sorted({reading.at for reading in compare(sweeps).equal_interactivity}) == [20, 25, 30, 35, 40]


def test_the_percentile_chooses_the_winner(tmp_path):
    for name, p50, p90 in [("steady", 40, 35), ("spiky", 60, 10)]:
        result = compact(p90, 100)
        result["request_metrics"]["latency"]["e2e_norm_intvty"]["p50"] = p50
        write_json(tmp_path / f"{name}.json", result)
    assert (compare(tmp_path).frontier, compare(tmp_path, percentile="P50").frontier) == (["steady"], ["spiky"])


def test_results_that_differ_only_in_image_are_two_configurations(tmp_path):
    write_json(tmp_path / "ci.json", [compact(50 / conc, 9 * conc, conc, image=v) for v in "ab" for conc in (1, 2)])
    assert [point.group for point in compare(tmp_path).points] == ["a", "a", "b", "b"]
    assert [point.group for point in compare(tmp_path, group_by="hw").points] == ["all"] * 4


def test_a_raw_runs_gpu_count_is_never_assumed(cli, tmp_path):
    for seed, name in enumerate("ab"):
        write_run(tmp_path / name, [record(seed, latency=1.5)])
    assert "GPU count is unknown" in cli("compare", tmp_path).refusal
    assert "/b/" in cli("compare", tmp_path, "--gpus", "a=2").refusal.replace("\\", "/")
    points = cli("compare", tmp_path, "--gpus", "a=2", "--gpus", "4", "--json").json["points"]
    assert [(point["gpus"], point["throughput_per_gpu"]) for point in points] == [(2, 50), (4, 25)]


def test_a_count_for_the_rest_leaves_a_known_one_alone(tmp_path):
    write_json(write_run(tmp_path / "a", [record()]) / "result.json", compact(1, 1, num_gpus=2))
    write_run(tmp_path / "b", [record(1)])
    assert [point.gpus for point in compare(tmp_path, gpus=8).points] == [2, 8]
    assert [point.gpus for point in compare(tmp_path / "a", gpus=8).points] == [8]


def test_an_invalid_submission_is_flagged_and_off_the_frontier(cli, tmp_path):
    write_run(tmp_path / "fast", closed_loop(1, 20, 0.5), metadata={"submission_valid": False})
    write_run(tmp_path / "slow", closed_loop(2, 20), metadata={"submission_valid": True})
    assert compare(tmp_path, gpus=1).frontier == ["slow"]
    assert "fast: Off the frontier: AIPerf marked it an invalid" in cli("compare", tmp_path, "--gpus", 1).out


def test_a_real_difference_is_told_from_noise(tmp_path):
    for seed, (name, slowdown) in enumerate([("base", 1), ("same", 1), ("slow", 1.5)]):
        write_run(tmp_path / name, closed_loop(seed, 400, slowdown))
    same, slow = compare(tmp_path, gpus=1).differences
    assert (same.x.beyond_noise, same.throughput.beyond_noise) == (False, False)
    assert (slow.baseline, slow.x.beyond_noise, slow.throughput.beyond_noise) == ("base", True, True)
    assert slow.throughput.interval[0] < 1 / 1.5 < slow.throughput.interval[1]
    assert compare(tmp_path, gpus=1).differences == [same, slow]


def test_few_conversations_widen_the_interval(tmp_path):
    write_run(tmp_path / "a", closed_loop(1, 400, conversations=10))
    write_run(tmp_path / "b", closed_loop(1, 400))
    few, many = compare(tmp_path, gpus=1).points
    assert (few.interval_over, few.interval_units, many.interval_over) == ("conversations", 10, "requests")
    few_width, many_width = (p.throughput_interval[1] / p.throughput_per_gpu - 1 for p in (few, many))
    assert few_width > 3 * many_width


def test_repeats_are_one_point_and_an_invalid_one_is_left_out_of_it(tmp_path):
    for number, latency in enumerate([1, 2, 1.5, 0.1], 1):
        folder = tmp_path / f"job/profile_runs/run_{number:04}"
        write_run(folder, [record(latency=latency)], metadata={"submission_valid": number < 4})
    point, invalid = compare(tmp_path, gpus=1, axis="e2el").points
    assert (point.name, point.x, point.interval_over) == ("job", 1.5, "runs")
    assert [run.throughput_per_gpu for run in point.runs] == [150, 75, 100]
    assert point.x_interval[0] < 1 < 2 < point.x_interval[1]
    assert (invalid.name, invalid.on_frontier) == ("job/run_0004", False)


def test_three_load_generators_meet_on_one_definition(tmp_path):
    write_run(tmp_path / "aiperf", [record(0, 1, 50, 100), record(1, 4, 100, 200)])
    requests = [guidellm_request(100), guidellm_request(101, 4, prompt_tokens=200, output_tokens=100)]
    write_json(tmp_path / "guidellm.json", guidellm(requests))
    write_json(tmp_path / "vllm.json", vllm())
    assert [(p.x, p.throughput_per_gpu) for p in compare(tmp_path, gpus=2).points] == [(26.31579, 45)] * 3


def test_different_models_are_compared_only_when_asked(tmp_path):
    names = [("fp8", "kimi"), ("fp4", "kimi"), ("other", "qwen")]
    write_json(tmp_path / "ci.json", [compact(9, 9, model=model, infmax_model_prefix=p) for model, p in names])
    with pytest.raises(Refused, match="3 models"):
        compare(tmp_path)
    assert compare(tmp_path, model="kimi").models == ["fp8", "fp4"]
    assert len(compare(tmp_path, mixed=True).points) == 3


def test_a_torn_result_is_refused_by_name_and_reported_in_a_folder(cli, sweeps):
    torn = sweeps / "tp4_c1.json"
    torn.write_text(torn.read_text()[:-9])
    assert "tp4_c1.json:1:" in cli("compare", *sweeps.glob("*.json")).refusal
    assert compare(sweeps).skipped == {"result file that gives no run": 1}


@pytest.mark.parametrize("bad", [float("nan"), -1, 0, "fast", {"a": 1}, None, True])
def test_a_bad_figure_keeps_only_its_point_off_the_frontier(sweeps, bad):
    write_json(sweeps / "bad.json", compact(bad, 10**6))
    assert compare(sweeps).frontier == ["tp4_c8", "tp4_c1", "tp8_c1"]


def test_markdown_keeps_names_as_text(cli, sweeps):
    write_json(sweeps / "odd.json", compact(30, 1, hw="a|<b>@me\n[x](y)"))
    text = cli("compare", sweeps, "--markdown").out
    assert r"a\|\<b\>@&#8288;me\\n\[x\](y)" in text
    assert "| \\* tp4_c8 | h200 tp4 | 8 | 4 | 20.0 | 400 |" in text


def test_the_example_sweep_fits_a_terminal(cli):
    text = cli("compare", Path(__file__).resolve().parents[3] / "examples/sweep", "--gpus", 1).out
    assert "of 3 on the frontier" in text
    assert max(map(len, text.splitlines())) <= 100


@pytest.mark.parametrize(
    "flags",
    [
        "--percentile 99",
        "--axis speed",
        "--policy best",
        "--at nan",
        "--at x",
        "--gpus z=2",
        "--gpus 1,2",
        "--baseline z",
        "--group-by colour",
        "--model z",
        "--markdown --json",
    ],
)
def test_a_bad_option_is_refused_by_name(cli, sweeps, flags):
    assert flags.split()[0] in cli("compare", sweeps, *flags.split()).refusal
