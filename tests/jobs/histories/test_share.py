import json
import shutil

import pytest
from builders.usage import claude_turn, codex_turn, write_lines

ROW = {
    "harness": "claude-code",
    "model": "claude-opus-4-5",
    "task_kind": "feature",
    "risk": "normal",
    "size": "S",
    "duration_s": 60,
    "tool_calls": 4,
    "retries": 0,
    "outcome": "completed",
    "parallel_agents": 1,
    "contributor": "0123456789abcdef",
    "week": "2026-W02",
    "batch": "0123456789ab",
    "offset_s": 0,
}
NAME = "0123456789abcdef-2026-W02-2026-W02.jsonl"


@pytest.fixture
def history(home):
    private = {"session": "PRIVATE-session", "project": "/home/PRIVATE/app"}
    claude_turn(home, "2026-01-05T10:00", 300, **private)
    claude_turn(home, "2026-01-05T10:00", 61.6, agent="a", model="acme/PRIVATE-claude-opus-4-5-20251101", **private)
    claude_turn(home, "2026-01-05T10:00:30", 0.2, agent="b", model="PRIVATE-model", **private)
    codex_turn(home, "2026-01-14T09:00", 40)
    return home


def test_a_preview_writes_nothing_and_written_rows_are_valid_and_private(cli, history, tmp_path):
    assert "3 rows to share" in cli("share", "--out", tmp_path).out
    assert list(tmp_path.iterdir()) == []
    result = cli("share", "--out", tmp_path, "--write", "--json").json
    [file] = tmp_path.iterdir()
    rows = [json.loads(line) for line in file.read_text().splitlines()]
    assert rows == result["rows"]
    assert file.name == f"{rows[0]['contributor']}-2026-W02-2026-W03.jsonl"
    assert [[row[key] for key in ("model", "duration_s", "offset_s", "tokens", "parallel_agents")] for row in rows] == [
        ["claude-opus-4-5", 62, 0, 1100, 2],
        ["other", 1, 30, 1100, 2],
        ["gpt-5", 40, 0, 2200, 1],
    ]
    assert "PRIVATE" not in file.read_text()
    assert cli("validate", file).code == 0


def test_rows_keep_their_identity_and_depend_on_the_secret(cli, history):
    rows = cli("share", "--json").json["rows"]
    del rows[-1]["project"]
    assert cli("share", "--json", "--since", "2026-W03", "--drop-project").json["rows"] == rows[-1:]
    (history / "paceline/share-secret").unlink()
    other = cli("share", "--json").json["rows"][0]
    assert all(other[key] != rows[0][key] for key in ("contributor", "batch", "project"))


def test_other_peoples_rows_are_not_shared_again(cli, tmp_path):
    assert cli("ingest", write_lines(tmp_path / NAME, [ROW])).code == 0
    assert "no run to share (1 x run that was imported" in cli("share").refusal


@pytest.mark.parametrize(
    ("change", "rules"),
    [
        ({}, []),
        ({"duration_s": 86_400, "tool_calls": 432_000}, []),
        ({"note": "hello"}, ["unknown field"]),
        ({"jo@example.com": 1}, ["unknown field", "an unknown field looks like personal data"]),
        ({"offset_s": 0}, ["duplicate of an earlier row"]),
        ({"duration_s": 86_401}, ["duration over 86,400 s"]),
        ({"tool_calls": 301}, ["over five tool calls a second"]),
        ({"tool_calls": 0}, ["completed with no tool calls and no tokens"]),
        ({"model": "acme-claude-opus-4-5"}, ["unknown model"]),
        ({"model": "10.1.2.3"}, ["unknown model", "model looks like personal data"]),
        ({"project": "C:\\Users\\jo"}, ["invalid project", "project looks like personal data"]),
        ({"batch": "0123456789ab\n"}, ["invalid batch"]),
        (
            {"duration_s": 1.5, "retries": True, "effort": None},
            ["invalid duration_s", "invalid retries", "invalid effort"],
        ),
        ({"contributor": "f" * 16}, ["more than one contributor in the file"]),
    ],
)
def test_validate_names_the_line_and_the_rule_but_not_the_value(cli, tmp_path, change, rules):
    file = write_lines(tmp_path / NAME, [ROW, ROW | {"offset_s": 9} | change])
    outcome = cli("validate", file)
    assert outcome.out.splitlines()[:-1] == [f"{file}:2: {rule}" for rule in rules]
    assert outcome.code == bool(rules)


@pytest.mark.parametrize(
    ("content", "rule"),
    [
        ("", "no rows"),
        ("{", "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        ("[]", "not a JSON object"),
        ("{}", "missing harness"),
        ('{"model": "jo@example.com", ' + json.dumps(ROW)[1:], "repeated field"),
        (json.dumps(ROW | {"week": "2026-W03"}), "file is not named"),
        ("x" * 2**20, "line of a MiB or more"),
    ],
    ids=lambda value: value[:20],
)
def test_validate_checks_the_file_as_a_whole(cli, tmp_path, content, rule):
    (tmp_path / NAME).write_text(content)
    outcome = cli("validate", tmp_path)
    assert (outcome.code, outcome.out.startswith(f"{tmp_path / NAME}:1: {rule}")) == (1, True)


def test_a_missing_file_is_refused(cli, tmp_path):
    assert "no such file" in cli("validate", tmp_path / "x").refusal


def test_published_rows_are_valid_under_their_published_names(cli, shared_data, tmp_path):
    for name, first in (("claude-code", 40), ("codex", 44)):
        target = tmp_path / f"4546788e7930eccd-2026-W{first}-2026-W45.jsonl"
        shutil.copyfile(shared_data / f"durations/agentpace/{name}.jsonl", target)
    assert cli("validate", tmp_path).out == "Valid: 3,430 rows in 2 files.\n"


def test_a_file_name_is_not_made_into_a_folder(cli, tmp_path):
    assert "takes a folder" in cli("share", "--write", "--out", tmp_path / "rows.jsonl").refusal
    assert not (tmp_path / "rows.jsonl").exists()
