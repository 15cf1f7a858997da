"""Recorded and handmade histories, against the results that come with them."""

import json
import shutil
from pathlib import Path

import pytest
from builders.loading import loaded, stored

HISTORIES = Path(__file__).resolve().parents[4] / "shared/data/histories"
CASES = sorted(str(path.parent.relative_to(HISTORIES)) for path in HISTORIES.glob("*/*/expected.json")) or ["absent"]


def assert_expected(report, expected):
    totals = {name: report["totals"][name if name == "requests" else f"{name}_tokens"] for name in expected["totals"]}
    assert totals == expected["totals"]
    for unit, runs in expected["runs"].items():
        assert report["runs"][unit]["count"] == runs["count"]
        assert report["runs"][unit]["active_s"] == pytest.approx(runs["active_s"], abs=1e-6)


@pytest.fixture(params=CASES)
def expected(request, shared_data, home):
    case = shared_data / "histories" / request.param
    shutil.copytree(case, home, dirs_exist_ok=True, copy_function=shutil.copyfile)
    for folder in (home, *home.rglob("*")):
        folder.chmod(0o700)
    return json.loads((case / "expected.json").read_text())


def test_a_case_is_exact_by_path_through_the_store_and_after_its_files_are_gone(expected, home, cli):
    assert_expected(cli("report", home, "--json").json, expected)
    assert not (home / "paceline/store.sqlite").exists()
    assert cli("ingest", "--json").json["new_requests"] == expected["totals"]["requests"]
    assert_expected(cli("report", "--json").json, expected)
    again = cli("ingest", "--json").json
    assert (again["files_read"], again["new_requests"], again["new_runs"]) == (0, 0, 0)
    elsewhere = home / "backup/of/laptop"
    elsewhere.mkdir(parents=True)
    for folder in home.glob(".*"):
        folder.rename(elsewhere / folder.name)
    assert_expected(cli("report", home / "backup", "--json").json, expected)
    assert cli("ingest", home / "backup", "--json").json["new_requests"] == 0
    shutil.rmtree(elsewhere)
    assert_expected(cli("report", "--json").json, expected)


def test_files_that_grow_in_steps_cut_anywhere_give_the_same_records(expected, home):
    texts = {path: path.read_bytes() for path in home.rglob("*.jsonl")}
    for step in range(1, 8):
        for path, text in texts.items():
            path.write_bytes(text[: len(text) * step // 7])
        stored()
    assert len(loaded(home).requests) == expected["totals"]["requests"]
