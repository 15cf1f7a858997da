"""Results that AgentX's own scripts produced, with the documented corrections applied."""

import json
from functools import reduce

import pytest
from builders.agentx import copy_of_case, set_variables

GPUS = {
    "handmade-damaged": 1,
    "handmade-dynamo-frontend": 1,
    "handmade-edge": 1,
    "handmade-no-valid": 1,
    "handmade-sglang-tp4": 4,
    "mock-013-atom": 8,
    "mock-013-dynamo-sglang": 12,
    "mock-013-dynamo-vllm": 12,
    "mock-013-errors": 1,
    "mock-013-sglang": 4,
    "mock-013-vllm": 2,
    "mock-013-weka": 16,
    "real-2025-10-gpt-oss-c100": 1,
    "real-2025-11-qwen-c4": 1,
    "real-agentx-kimi-mi355x-c1": 4,
}


def overrides(case):
    path = case / "overrides.json"
    return json.loads(path.read_text()) if path.exists() else {}


def expected_result(case):
    items = list(json.loads((case / "expected.json").read_text()).items())
    items.insert([key for key, _ in items].index("is_multinode") + 1, ("num_gpus", GPUS[case.name]))
    expected = dict(items)
    for path, value in overrides(case).get("values", {}).items():
        *parents, key = path.split(".")
        reduce(dict.__getitem__, parents, expected)[key] = value
    return expected


def test_every_result_folder_is_listed(shared_data):
    assert {path.parent.name for path in shared_data.glob("aiperf/*/aiperf_artifacts")} == set(GPUS)


@pytest.mark.parametrize(("name", "unpack"), [(name, True) for name in GPUS] + [("real-agentx-kimi-mi355x-c1", False)])
def test_the_file_is_the_same_byte_for_byte(name, unpack, shared_data, tmp_path, monkeypatch, cli):
    case = copy_of_case(shared_data, name, tmp_path, unpack)
    monkeypatch.chdir(case)
    variables = json.loads((case / "env.json").read_text())
    set_variables(monkeypatch, variables | {"RESULT_DIR": case, "AGENTIC_OUTPUT_DIR": tmp_path / "new"})
    assert cli("aggregate").code == 0
    written = (tmp_path / "new" / f"{variables['RESULT_FILENAME']}.json").read_text()
    expected = expected_result(case)
    if name == "handmade-damaged":
        added = json.loads(written)["warnings"][1:]
        assert any("torn last line" in warning for warning in added)
        expected["warnings"] += added
    # AgentX spells the mean of nothing but zero lengths as an integer.
    assert written == json.dumps(expected, indent=2).replace('"mean": 0,', '"mean": 0.0,')


@pytest.mark.parametrize("name", GPUS)
def test_the_gate_gives_the_same_code_and_line(name, shared_data, cli):
    case = shared_data / "aiperf" / name
    expected = overrides(case).get("gate") or json.loads((case / "expected_gate.json").read_text())
    code, out, err = cli("gate", case / "aiperf_artifacts", "--failed-request-threshold", expected["threshold"])
    line = expected["message"] + "\n"
    assert (code, out, err) == ((1, "", line) if expected["exit"] else (0, line, ""))
