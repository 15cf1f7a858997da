import csv
import io
import json
import re
import shutil
import sys
from functools import partial
from pathlib import Path

import duckdb
import pytest
from builders.traffic import Journal
from builders.usage import claude_turn, codex_turn
from hypothesis import example, given
from hypothesis import strategies as st

from paceline.facts.calls import Call
from paceline.facts.export_rows import COLUMNS, as_cell, from_cell
from paceline.problems import Skipped
from paceline.records import Request
from paceline.render.export_files import WRITERS
from paceline.sources.exports import read_tables
from paceline.sources.jsonl import split
from paceline.tables import RequestTable, column_of

FORMS = ("jsonl", "csv", "parquet")


@pytest.fixture
def history(tmp_path):
    other = tmp_path / "other-home"
    claude_turn(other, "2026-01-05T10:00:00.123", 10.5, cache_creation_input_tokens=50, session="12345678901234567890")
    claude_turn(other, "2026-01-06T10:00", project="=1+1", model='</script>,"a";@b', session="mar-1")
    claude_turn(other, "2026-01-06T10:00:01", 5, project="/home/Zoë/項目", agent="a")
    codex_turn(other, "2026-01-07T09:40", used_percent=5, resets="2026-01-07T12:17")
    return other


def figures(cli, *paths):
    report = cli("report", *paths, "--json", "--by", "block,session,project,model").json
    return report["totals"], report["runs"], report["history"]


def exported(cli, source, out):
    cli("export", source, "--out", out, "--json").json  # noqa: B018
    return out


@pytest.mark.parametrize("form", FORMS)
def test_an_export_gives_the_same_figures_and_counts_once(cli, history, tmp_path, form):
    out = exported(cli, history, tmp_path / f"work.{form}")
    expected = figures(cli, history)
    assert figures(cli, out) == figures(cli, out, history) == expected
    for source in (out, shutil.copy(out, tmp_path / f"copy.{form}"), history):
        assert cli("ingest", source).code == 0
        assert figures(cli) == expected
    assert cli("export", "--out", tmp_path / f"store.{form}").code == 0
    assert figures(cli, tmp_path / f"store.{form}") == expected


@pytest.mark.parametrize("form", FORMS)
def test_other_tools_read_it_and_it_holds_no_text(cli, history, tmp_path, form):
    out = exported(cli, history, tmp_path / f"work.{form}")
    assert duckdb.sql(f"select sum(input_tokens) from '{out}' where record = 'request'").fetchall() == [(5000,)]
    assert "PRIVATE" not in str(duckdb.sql(f"select columns(*)::text from '{out}'").fetchall())


@pytest.mark.parametrize("form", FORMS)
def test_estimate_learns_from_an_export(cli, tmp_path, form):
    for minute in range(40):
        claude_turn(tmp_path / "h", f"2026-01-05T10:{minute:02}", 20 + minute % 5, agent=f"a{minute}")
    out = exported(cli, tmp_path / "h", tmp_path / f"runs.{form}")
    answer = cli("estimate", "--example", "--data", out, "--json").json
    assert answer["rows_used"] == 40


def as_a_spreadsheet_saves(cell):
    if re.fullmatch(r"[\d.]+(e\d+)?", cell):
        return f"{float(cell):.11g}".replace(".", ",")
    return cell


def test_csv_is_safe_and_survives_a_spreadsheet(cli, history, tmp_path):
    out = exported(cli, history, tmp_path / "work.csv")
    header, *rows = csv.reader(io.StringIO(out.read_text("utf-8-sig")))
    assert "'=1+1" in rows[1] + rows[2]
    with out.open("w", encoding="utf-8", newline="") as file:
        saved = [["My usage"], [], header, *([as_a_spreadsheet_saves(cell) for cell in row] for row in reversed(rows))]
        csv.writer(file, delimiter=";").writerows(saved)
    assert figures(cli, out) == figures(cli, history)


@given(st.text() | st.text("=+-@';\t\n\r\" 1e"))
@example("")
@example("a;=1")
def test_any_text_is_inert_in_a_cell_and_comes_back(text):
    cell = as_cell(text)
    assert from_cell(cell) == text
    assert not any(piece.lstrip(' "').startswith(("=", "+", "-", "@")) for piece in re.split(r"[;\t\r\n]", cell))


@pytest.mark.parametrize("form", FORMS)
def test_every_digit_comes_back(tmp_path, form):
    times = [0, 1_767_225_600_123_456_789, 2**63 - 1, None]
    requests = [Request('"a\r\n,', start_ns=time, latency_s=0.1 + 0.2, input_tokens=2**53 + 1) for time in times]
    marks = {"record": column_of(str, ["call"] * 4), "paceline_export": column_of(int, [1] * 4)}
    with open(tmp_path / "x", "wb") as file:
        WRITERS[form](file, COLUMNS["benchmarks"], [RequestTable(4, RequestTable.of(requests).columns | marks)])
    [rows] = read_tables(tmp_path / "x", Skipped())
    assert list(rows.records()) == requests


def test_damage_costs_only_its_row_and_is_reported(cli, history, tmp_path):
    out = exported(cli, history, tmp_path / "work.csv")
    lines = out.read_text("utf-8").splitlines()
    out.write_text("\n".join([*lines[:-1], lines[-1][:20]]).replace(",2000,", ",2E+03,"), "utf-8")
    report = cli("report", out, "--json").json
    assert report["totals"]["requests"] == 4
    assert report["skipped"] == {"row with more or fewer cells than the header": 1, "invalid value in input_tokens": 1}


@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_a_kind_of_row_may_be_in_any_case(cli, history, tmp_path, form):
    out = exported(cli, history, tmp_path / f"work.{form}")
    out.write_text(out.read_text("utf-8").replace("request", "Request ", 2), "utf-8")
    assert figures(cli, out) == figures(cli, history)


def test_a_row_of_totals_is_no_newer_format_even_in_a_batch_of_its_own(tmp_path):
    (tmp_path / "x.csv").write_text("record,id,paceline_export\nrequest,a,1\nrequest,b,1\nTotal,,2\n")
    tables = read_tables(tmp_path / "x.csv", skipped := Skipped(), batch_rows=2)
    assert (sum(map(len, tables)), skipped.counts) == (2, {"export row of no known kind": 1})


@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_an_export_of_traffic_read_in_pieces_gives_the_same_report(cli, tmp_path, monkeypatch, form):
    calls = [
        {"n": n, "api": "chat", "key": f"{n % 40 + 1:016x}", "start_ns": n, "end_ns": n + 9, "output_tokens": n}
        | ({"sample": "ff" * 8, "choices": 2} if n > 57 else {})
        for n in range(60)
    ]
    lines = [{"paceline_journal": 1, "started": {"id": "p", "at_ns": 0, "rule": {"dedupe": "content"}}}, *calls]
    (source := tmp_path / "p.jsonl").write_text("\n".join(map(json.dumps, lines)))
    out = exported(cli, source, tmp_path / f"calls.{form}")
    monkeypatch.setattr("paceline.sources.exports.split", partial(split, span_bytes=900))
    [read] = cli("report", out, "--json").json["traffic"]
    assert (read["totals"]["output_tokens"], read["response_stats"]["retry_count"]) == (sum(range(40)), 20)
    assert [read] == cli("report", source, "--json").json["traffic"]


def test_times_that_a_spreadsheet_rewrote_are_refused(cli, history, tmp_path):
    out = exported(cli, history, tmp_path / "work.csv")
    out.write_text(out.read_text("utf-8").replace("2026-01-05T10:00:00.123000000+00:00", "1/5/2026 10:00"), "utf-8")
    assert "the start in line 2 is no longer written as" in cli("report", out).refusal


def test_a_newer_format_is_refused(cli, history, tmp_path):
    out = exported(cli, history, tmp_path / "work.jsonl")
    out.write_text(out.read_text("utf-8").replace('"paceline_export":1', '"paceline_export":2'), "utf-8")
    assert "format 2" in cli("report", out).refusal


def test_format_1_stays_readable(cli, tmp_path):
    request = {"record": "request", "id": "0a", "end_ns": 1767225600000000000, "input_tokens": 7, "output_tokens": 2}
    run = {"record": "run", "id": "0b", "unit": "turn", "kind": "other", "risk": "low", "active_s": 3.5}
    rows = [request, run | {"outcome": "completed"}]
    (tmp_path / "old.jsonl").write_text("\n".join(json.dumps(row | {"paceline_export": 1}) for row in rows))
    totals, runs, _ = figures(cli, tmp_path / "old.jsonl")
    assert (totals["total_tokens"], runs["turn"]) == (9, {"count": 1, "active_s": 3.5})


def test_a_missing_extra_names_its_command(cli, history, tmp_path, monkeypatch):
    out = exported(cli, history, tmp_path / "work.parquet")
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert 'pip install ".[parquet]"' in cli("export", history, "--out", out).refusal
    assert 'pip install ".[parquet]"' in cli("report", out).refusal


def test_what_cannot_be_exported_is_refused_and_nothing_is_overwritten(cli, history, tmp_path):
    transcript = history / ".claude/projects/p/mar-1.jsonl"
    before = transcript.read_bytes()
    assert "part of the input" in cli("export", history, "--out", transcript).refusal
    assert "--format" in cli("export", history, "--out", tmp_path / "x.xlsx").refusal
    assert "nothing to export" in cli("export", "--out", tmp_path / "x.csv").refusal
    assert (transcript.read_bytes(), list(tmp_path.glob("x.*"))) == (before, [])


@pytest.mark.parametrize("form", FORMS)
def test_real_histories_come_back_the_same(cli, shared_data, tmp_path, form):
    sets = ["claude-code/irrlicht", "codex/irrlicht", "gemini-cli/irrlicht", "cline/cline"]
    homes = [shared_data / "histories" / name for name in sets]
    assert cli("export", *homes, "--out", tmp_path / f"all.{form}").code == 0
    assert figures(cli, tmp_path / f"all.{form}") == figures(cli, *homes)


def benchmark_figures(cli, path):
    reports = cli("report", path, "--json").json["benchmarks"]
    return [{key: value for key, value in report.items() if key != "path"} for report in reports]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("example", ["aiperf", "sweep"])
def test_benchmarks_come_back_the_same(cli, tmp_path, form, example):
    source = Path(__file__).parents[2] / "examples" / example
    out = exported(cli, source, tmp_path / f"runs.{form}")
    assert benchmark_figures(cli, out) == benchmark_figures(cli, source)
    assert cli("report", out, source, "--json").json["totals"] == cli("report", source, "--json").json["totals"]


def test_kinds_of_input_are_not_mixed_in_one_file(cli, history, tmp_path):
    source = Path(__file__).parents[2] / "examples/aiperf"
    assert "a file of its own" in cli("export", history, source, "--out", tmp_path / "x.csv").refusal


def traffic_figures(cli, *paths):
    report = cli("report", *paths, "--json").json
    return report["totals"], report["traffic"]


@pytest.mark.parametrize("form", FORMS)
def test_traffic_comes_back_the_same_with_its_retries(cli, tmp_path, form):
    state = Journal(tmp_path / "state")
    failed = {"prompt": "c", "status": 500, "error": "http_500", "input_tokens": None, "output_tokens": None}
    state.run(["a", {"prompt": "b", "model": "gpt-5", "ttft_ns": 12345, "tool_calls": 2}, failed, {"api": "other"}])
    state.run(["a", "c", {"prompt": "d", "undelivered": True}], finished=True, host="api.openai.com")
    out = exported(cli, state.state, tmp_path / f"calls.{form}")
    assert traffic_figures(cli, out) == traffic_figures(cli, out, state.state) == traffic_figures(cli, state.state)
    assert duckdb.sql(f"select count(*) from '{out}' where retry = 1").fetchall() == [(1,)]


def test_every_field_of_a_call_has_a_column():
    assert set(Call.__struct_fields__) <= COLUMNS["traffic"].keys()


@pytest.mark.skipif(sys.platform == "win32", reason="there is no /dev/stdout")
def test_a_pipe_gets_the_rows_alone(process, history):
    piped = process("export", history, "--out", "/dev/stdout", "--format", "jsonl")
    assert {json.loads(line)["record"] for line in piped.out.splitlines()} == {"request", "run", "limit"}


@pytest.mark.parametrize("form", FORMS)
def test_the_idle_cap_applies_to_exported_runs(cli, history, tmp_path, form):
    out = exported(cli, history, tmp_path / f"work.{form}")
    runs = cli("report", out, "--idle-cap", "4", "--json").json["runs"]
    assert (runs["turn"]["active_s"], runs["subagent"]["active_s"]) == (3 * 4, 4)


@pytest.mark.parametrize("key", ["", "0123", "0123456789ABCDEF", "01234567 89abcdef", "1.23457E+15"])
def test_a_key_that_was_rewritten_is_refused(cli, tmp_path, key):
    out = exported(cli, Path(__file__).parents[1] / "stored" / "journal-1", tmp_path / "out.jsonl")
    rows = [json.loads(line) for line in out.read_text().splitlines()]
    next(row for row in rows if row.get("key"))["key"] = key
    out.write_text("".join(json.dumps(row) + "\n" for row in rows))
    assert "no longer 16 hexadecimal digits" in cli("report", out).refusal
