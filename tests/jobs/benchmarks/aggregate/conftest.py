import json

import pytest
from builders.agentx import result_folder, set_variables


@pytest.fixture
def work(tmp_path, monkeypatch):
    """The working folder, with the two variables that are required."""
    monkeypatch.chdir(tmp_path)
    set_variables(monkeypatch, {"RESULT_FILENAME": "out", "KV_OFFLOADING": "none"})
    return tmp_path


@pytest.fixture
def aggregated(cli, work, monkeypatch):
    """Aggregate a new result folder, with upper-case arguments as variables, and read the file back."""

    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    def run(records=None, summary=None, server=None, log=None, **variables):
        result_folder(work / "results", records, summary, server, log)
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))
        run.outcome = cli("aggregate")
        assert run.outcome.code == 0, run.outcome.err
        return json.loads((work / "out.json").read_text(), parse_constant=refuse)

    return run
