import json
import os

import pytest
from builders.agentx import result_folder

from paceline.jobs.benchmarks.aggregate import aggregate
from paceline.problems import Refused

OFFLOAD = {"KV_OFFLOADING": "dram", "KV_OFFLOAD_BACKEND": "lmcache"}


@pytest.mark.parametrize(
    ("variables", "named"),
    [
        ({"RESULT_FILENAME": ""}, "RESULT_FILENAME"),
        ({"KV_OFFLOADING": ""}, "KV_OFFLOADING"),
        ({"CONC": "many"}, "CONC"),
        ({"TP": "1.5"}, "TP"),
        ({"TP": "-8"}, "TP"),
        ({"TP": "9" * 400}, "TP"),
        ({"PP_SIZE": "0"}, "PP_SIZE"),
        ({"IS_MULTINODE": "on", "DECODE_PCP_SIZE": "0"}, "DECODE_PCP_SIZE"),
        ({"IS_MULTINODE": "YES", "PREFILL_HARDWARE": "b200"}, "DECODE_HARDWARE"),
        ({"KV_OFFLOAD_BACKEND": "lmcache"}, "KV_OFFLOAD_BACKEND "),
        ({"KV_OFFLOAD_BACKEND_METADATA": '{"name": "a"}'}, "KV_OFFLOAD_BACKEND_METADATA"),
        (OFFLOAD | {"KV_OFFLOAD_BACKEND": "none"}, "KV_OFFLOAD_BACKEND "),
        (OFFLOAD | {"KV_OFFLOAD_BACKEND_METADATA": "null"}, "KV_OFFLOAD_BACKEND_METADATA"),
        (OFFLOAD | {"KV_OFFLOAD_BACKEND_METADATA": '{"name": "other"}'}, "KV_OFFLOAD_BACKEND_METADATA"),
        (OFFLOAD | {"KV_OFFLOAD_BACKEND_METADATA": '{"name": "lmcache", "x": "y"}'}, "KV_OFFLOAD_BACKEND_METADATA"),
        ({"ROUTER_METADATA": '{"name": "r"}'}, "ROUTER_METADATA"),
        ({"ROUTER_METADATA": '{"name": "r", "version": 1}'}, "ROUTER_METADATA"),
        ({"ROUTER_METADATA": "{name: r}"}, "ROUTER_METADATA"),
        ({"RESULT_DIR": "elsewhere"}, "RESULT_DIR"),
        ({"AGENTIC_OUTPUT_DIR": "out.json"}, "out.json"),
    ],
)
def test_a_refusal_is_one_line_with_code_1_and_leaves_the_earlier_result(cli, work, monkeypatch, variables, named):
    result_folder(work / "results")
    (work / "out.json").write_text("earlier")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    code, out, err = cli("aggregate")
    assert (code, out, err.count("\n")) == (1, "", 1)
    assert named in err
    assert (work / "out.json").read_text() == "earlier"


def test_an_empty_integer_takes_its_default_and_an_empty_text_stays_empty(aggregated):
    result = aggregated(CONC="", TP="", SPEC_DECODING="", DP_ATTENTION="", ROUTER_METADATA="null", PREFILL_TP="null")
    assert [result[key] for key in ("conc", "tp", "spec_decoding", "dp_attention")] == [0, 1, "", ""]
    assert "router" not in result


@pytest.mark.parametrize(
    ("variables", "gpus"),
    [
        ({"TP": 4, "PP_SIZE": 2, "PCP_SIZE": 3, "DCP_SIZE": 5, "EP_SIZE": 7}, 24),
        ({"IS_MULTINODE": 1, "PREFILL_NUM_WORKERS": 3, "PREFILL_TP": 2, "DECODE_NUM_WORKERS": 2, "DECODE_TP": 8}, 22),
        ({"IS_MULTINODE": 1}, 0),
    ],
)
def test_throughput_is_divided_by_num_gpus(aggregated, variables, gpus):
    result = aggregated(**variables)
    assert result["num_gpus"] == gpus
    per_gpu = result["request_metrics"]["throughput"]["per_gpu"]
    assert per_gpu.get("total_tput_tps") == (round(300 / 3 / gpus, 5) if gpus else None)


def test_a_flag_overrides_its_variable(cli, work, monkeypatch):
    result_folder(work / "été 1")
    monkeypatch.setenv("TP", "2")
    flags = ["--result-dir", "été 1", "--agentic-output-dir", "a/b", "--tp", "8", "--disagg", "--dp-attention"]
    result = cli("aggregate", *flags, "--json").json
    assert (result["tp"], result["disagg"], result["dp_attention"]) == (8, True, "true")
    assert json.loads((work / "a/b/out.json").read_text()) == result


def test_the_python_call_takes_its_own_environment_and_typed_values(work):
    folder = result_folder(work / "run")
    done = aggregate(env={"KV_OFFLOADING": "none"}, result_filename="mine", result_dir=folder, tp=4, dp_attention=True)
    assert (done.result["num_gpus"], done.result["dp_attention"]) == (4, "true")
    assert json.loads(done.path.read_text()) == done.result
    with pytest.raises(Refused, match="gpus is not one"):
        aggregate(gpus=4)


def test_a_failed_write_leaves_the_earlier_result(cli, work, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    result_folder(work / "results")
    (work / "out.json").write_text("earlier")
    monkeypatch.setattr(os, "fsync", full)
    assert cli("aggregate") == (1, "", "paceline: out.json: No space left on device\n")
    assert {path.name: path.read_text() for path in work.glob("*out*")} == {"out.json": "earlier"}


def test_the_time_zone_and_locale_change_nothing(process, aggregated):
    expected = aggregated()
    assert process("aggregate", "--json", env=os.environ | {"TZ": "Asia/Kathmandu", "LC_ALL": "C"}).json == expected


def test_an_environment_from_python_may_hold_numbers_and_paths(tmp_path):
    folder = result_folder(tmp_path / "results")
    env = {"RESULT_DIR": folder, "AGENTIC_OUTPUT_DIR": tmp_path, "RESULT_FILENAME": "a", "KV_OFFLOADING": "none"}
    assert aggregate(env=env | {"TP": 8, "PP_SIZE": None}).result["num_gpus"] == 8
