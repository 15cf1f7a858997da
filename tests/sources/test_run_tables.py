import json
from functools import partial

import pytest
from builders.forecasts import row_of, run

import paceline
from paceline.jobs.forecasts.run_data import read_data
from paceline.problems import Refused, Skipped
from paceline.records import After, Before
from paceline.sources.jsonl import split
from paceline.sources.runs import row_table

ROW = row_of(run(60, session="b", offset_s=7, kind="docs"))


@pytest.fixture
def read(tmp_path):
    def reading(content, name="runs.csv"):
        skipped = Skipped()
        (tmp_path / name).write_bytes(content.encode())
        return read_data([tmp_path / name], skipped), skipped

    return reading


def lines(*changes):
    return "".join(json.dumps(ROW | change) + "\n" for change in changes)


def test_a_relabelled_row_replaces_its_copy(read):
    runs, skipped = read(lines({}, {"offset_s": 8}, {"task_kind": " Tests", "tool_calls": 4.0}), "runs.jsonl")
    assert [(r.before.kind, r.offset_s, r.after.tool_calls) for r in runs] == [("tests", 7, 4), ("docs", 8, 3)]
    assert skipped.counts == {"copy of a run": 1}


@pytest.mark.parametrize(
    "bad", [{"task_kind": "chore"}, {"duration_s": -1}, {"duration_s": float("nan")}, {"outcome": 1}]
)
def test_a_row_without_its_essentials_is_counted_and_costs_only_itself(read, bad):
    runs, skipped = read(lines({"offset_s": 1, **bad}, {}), "runs.jsonl")
    assert len(runs) == 1
    assert skipped.counts["row with no valid task_kind, risk, outcome or duration_s"] == 1


def test_an_interrupted_row_is_kept_and_whole_numbers_may_have_a_point(read):
    (found,), _ = read(
        lines({"outcome": "Interrupted", "duration_s": 7}, {"outcome": "interrupted", "duration_s": 7.0}), "runs.jsonl"
    )
    assert (found.after.outcome, found.after.active_s) == ("interrupted", 7)


def test_rows_with_no_identity_are_not_taken_for_copies(read):
    assert len(read(lines(*[{"batch": None, "offset_s": None}] * 3), "runs.jsonl")[0]) == 3
    assert len(read("duration_s\n5\n5\n")[0]) == 2


@pytest.mark.parametrize(
    "text",
    [
        "unit,agent_type,session,duration_s,outcome\nsubagent,reviewer,s,1234.5,completed\n",
        "\ufeffMy runs\r\n\r\nUnit;Agent Type;Session;Duration_s;Outcome\r\n"
        ";;;;\r\nSub-agent;reviewer;s;1.234,5;Completed\r\n",
        'agent_type\tsession\tduration_s\nreviewer\t s \t"1,234.50"\nTotal\t\t1234.5\n',
        "agent_type,session,duration_s\nreviewer,s,20m 34.5s\n",
    ],
)
def test_a_table_is_read_as_spreadsheets_save_it(read, text):
    (found,), _ = read(text)
    assert found.before == Before("subagent", kind="review", risk="low", agent_type="reviewer", session="s")
    assert found.after == After(1234.5, "completed")


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [(["87", "1,234"], [87, 1234]), (["1.234", "2.5"], [1.234, 2.5]), (["1,234", "2,5"], [1.234, 2.5])],
)
def test_the_whole_column_settles_the_decimal_mark(read, cells, seconds):
    runs, _ = read("kind;duration_s\n" + "".join(f"docs;{cell}\n" for cell in cells))
    assert [found.after.active_s for found in runs] == seconds


def test_an_ambiguous_number_is_refused_by_line(read):
    with pytest.raises(Refused, match=r"runs.csv:3: duration_s 1.234 could be"):
        read("kind;duration_s\ndocs;87\ndocs;1.234\n")


def test_a_bad_cell_costs_itself_and_a_bad_duration_its_row(read):
    runs, skipped = read("duration_s,tool_calls\n5,#REF!\ninf,1\n,1\n6\n")
    assert [found.after for found in runs] == [After(5, "completed")]
    assert {reason: place.rpartition(":")[2] for reason, place in skipped.first_at.items()} == {
        "invalid value in tool_calls": "2",
        "row with an invalid value in duration_s": "3",
        "row with no duration": "4",
        "row with more or fewer cells than the header": "5",
    }


def test_the_public_data_is_read_whole(shared_data):
    skipped = Skipped()
    runs = read_data([shared_data / "durations"], skipped)
    assert (len(runs), sum(r.before.unit == "turn" for r in runs), skipped.counts) == (4653 + 3219 + 211, 4063, {})


def test_rows_keep_the_ids_under_which_stores_hold_them(read):
    changes = [{"duration_s": 60}, {"offset_s": 7.5, "duration_s": 60.25}, {"offset_s": None, "duration_s": 3}]
    rows = [{"contributor": "c"} | change for change in changes] + [
        {"batch": None, "contributor": None, "duration_s": 4.0}
    ]
    ids = ["716c2b126dee2430", "44ff35e63c7235cd", "57bd62f4eec313d2", "3b8a07804ae04f09"]
    assert [found.id for found in read(lines(*rows), "runs.jsonl")[0]] == ids
    assert [found.id for found in read(lines(rows[0]), "runs.jsonl")[0]] == ids[:1]


def test_a_file_read_in_pieces_gives_the_same_runs(read, monkeypatch):
    text = lines(*[{"offset_s": n % 40 or None, "duration_s": 1 + n % 40, "model": f" m{n % 7}"} for n in range(100)])
    whole, skipped = read(text, "runs.jsonl")
    assert (len(whole), skipped.counts) == (39 + 3, {"copy of a run": 58})
    monkeypatch.setattr(row_table, "split", partial(split, span_bytes=700))
    assert read(text, "runs.jsonl")[0] == whole


def test_rows_and_an_export_of_them_count_once(tmp_path):
    (rows := tmp_path / "runs.jsonl").write_text(lines({}, {"offset_s": 8}))
    paceline.export(rows, out=tmp_path / "export.jsonl")
    assert len(read_data([rows, tmp_path / "export.jsonl"], Skipped())) == 2


def test_a_csv_line_past_the_limit_is_refused_by_its_number(read, monkeypatch):
    monkeypatch.setattr("paceline.sources.csv_table.MAX_LINE_CHARS", 100)
    with pytest.raises(Refused, match=r"runs\.csv:3: a line of over"):
        read("duration_s,note\n5,x\n6," + "x" * 200)
