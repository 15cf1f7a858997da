import os
import re

import pytest
from builders.results import closed_loop, compact, record, write_json, write_run
from builders.traffic import Journal
from builders.usage import claude_turn

import paceline
from paceline.render.pages import document


@pytest.fixture
def inputs(tmp_path):
    folder = tmp_path / "private folder"
    write_run(folder / "run", [*closed_loop(1, 20), "{damaged"])
    Journal(folder / "state").run("abc")
    claude_turn(folder / "home", "2026-03-01", project=str(folder / "shop"))
    for number in range(3):
        write_json(folder / f"results/{number}.json", compact(10 + number, 100 - number, hw=f"gpu{number}"))
    plan = write_json(
        folder / "plan.json", {"tasks": [{"id": "a", "project": "/home/ann/my private/shop"}, {"id": "b"}]}
    )
    return {
        "report": [folder / "run", folder / "state", folder / "home"],
        "compare": [folder / "results"],
        "estimate": [plan],
    }


@pytest.mark.parametrize("command", ["report", "compare", "estimate"])
def test_the_api_and_the_command_write_the_same_bytes_with_no_folder_in_them(command, inputs, process, cli, tmp_path):
    getattr(paceline, command)(*inputs[command], html=tmp_path / "api.html")
    words = [command, *inputs[command], "--json"]
    printed = process(*words, "--html", tmp_path / "new/cli.html", env=os.environ | {"PYTHONHASHSEED": "7"})
    page = (tmp_path / "api.html").read_bytes()
    assert page == (tmp_path / "new/cli.html").read_bytes()
    assert b"private" not in page.partition(b'id="vega"')[0]
    assert printed.json == cli(*words).json


def test_what_was_skipped_is_on_the_page(inputs, tmp_path):
    paceline.report(inputs["report"][0], html=tmp_path / "page.html")
    assert re.search(r"Skipped: 1 × .*\(first at profile_export.jsonl", (tmp_path / "page.html").read_text("utf-8"))


def test_the_answer_does_not_pass_over_failures(tmp_path):
    records = [record(0), record(1, error={"type": "Timeout", "message": "late"})]
    paceline.report(write_run(tmp_path / "run", records), html=tmp_path / "page.html")
    assert "; 1 of 2 requests failed</h1>" in (tmp_path / "page.html").read_text("utf-8")


def test_an_input_taken_for_the_page_survives(inputs, cli):
    first, *others = sorted(inputs["compare"][0].iterdir())
    before = first.read_bytes()
    assert "would write over" in cli("compare", "--html", first, *others).refusal
    assert first.read_bytes() == before


@pytest.mark.parametrize(("name", "cause"), [(".", "is a folder"), ("", "names no file"), ("-", "names no file")])
def test_a_page_needs_a_file(cli, name, cause):
    assert cause in cli("estimate", "--example", "--html", name).refusal


def test_an_earlier_page_is_replaced_whatever_its_name(cli, tmp_path):
    for kind in ("docs", "review"):
        assert cli("estimate", "--kind", kind, "--html", tmp_path / "forecast").code == 0
    assert "<title>Forecast for review" in (tmp_path / "forecast").read_text("utf-8")


def test_refused_input_leaves_no_page(cli, tmp_path):
    assert cli("report", tmp_path / "absent", "--html", tmp_path / "page.html").refusal
    assert not list(tmp_path.iterdir())


def test_a_finished_plan_is_a_page(tmp_path):
    paceline.estimate({"tasks": [{"id": "a", "status": "done"}]}, html=tmp_path / "page.html")
    assert "Every task is done." in (tmp_path / "page.html").read_text("utf-8")


def test_a_checkout_that_was_never_built_bundles_the_library(tmp_path, monkeypatch):
    monkeypatch.setattr(document, "BUILT_LIBRARY", tmp_path / "absent.js")
    paceline.estimate(kind="docs", html=tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    library = page.partition('id="vega">')[2].partition("</script>")[0]
    assert "window.vegaEmbed=" in library
    assert "<!--" not in library
