import os
import shutil

import pytest
from builders.loading import read, stored
from builders.transcripts import Claude, every_agent, write

ALL = 14


@pytest.mark.parametrize(
    ("variable", "folder", "value"),
    [
        ("CLAUDE_CONFIG_DIR", ".claude", "moved"),
        ("CODEX_HOME", ".codex", "moved"),
        ("GEMINI_CLI_HOME", ".gemini", "moved/.gemini"),
        ("XDG_DATA_HOME", ".local/share", "moved"),
        ("CLINE_DIR", ".cline", "moved"),
        ("CLINE_DATA_DIR", ".cline/data", "moved"),
        ("CLINE_SESSION_DATA_DIR", ".cline/data/sessions", "moved"),
        ("XDG_CONFIG_HOME", ".config", "moved"),
        ("APPDATA", ".config", "moved"),
        ("OPENCODE_DB", ".local/share/opencode/opencode.db", "moved"),
    ],
)
def test_an_agents_variable_names_its_folder(home, monkeypatch, variable, folder, value):
    every_agent(home)
    (home / value).parent.mkdir(exist_ok=True)
    shutil.move(home / folder, home / value)
    assert len(stored().requests) < ALL
    monkeypatch.setenv(variable, str(home / "moved"))
    assert len(stored().requests) == ALL


@pytest.mark.parametrize("separator", [",", " , ", os.pathsep])
def test_a_variable_may_list_several_folders(home, monkeypatch, separator):
    for name in ("a", "b é"):
        write(Claude(name).path(home / name), Claude(name).turn(0))
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", separator.join(str(home / name / ".claude") for name in ("a", "b é", "c")))
    assert len(stored().runs) == 2


@pytest.mark.parametrize(
    "folder", ["Library/Application Support/Cursor", "AppData/Roaming/Code", ".vscode-server/data"]
)
def test_clines_tasks_are_found_under_any_editor(home, folder):
    every_agent(home)
    (home / folder).parent.mkdir(parents=True)
    shutil.move(home / ".config/Code", home / folder)
    assert len(read(home).requests) == ALL


def test_a_named_home_ignores_this_users_variables_and_says_what_it_left_out(home, tmp_path, monkeypatch, cli):
    every_agent(tmp_path)
    write(Claude("mine").path(home), Claude("mine").turn(0))
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(home / ".claude"))
    write(tmp_path / "code/fixture.jsonl", Claude("fixture").turn(0))
    report = cli("report", tmp_path, "--json").json
    assert report["totals"]["requests"] == ALL
    assert report["skipped"]["path beside the agents' folders; name it to have it read"] == 1


@pytest.mark.parametrize(("part", "requests"), [(".claude", 4), (".claude/projects", 4), (".codex", 2), (".local", 2)])
def test_an_agents_own_folder_gives_just_that_agent(home, part, requests):
    every_agent(home)
    assert len(read(home / part).requests) == requests


def test_each_file_is_known_by_its_content(home):
    every_agent(home)
    names = ("*.jsonl", "*.db", "*messages.json")
    assert [len(read(path).requests) for name in names for path in home.rglob(name)] == [2] * 7


def test_an_empty_variable_is_unset_and_one_that_names_no_folder_is_reported(home, tmp_path, monkeypatch):
    every_agent(home)
    monkeypatch.setenv("CODEX_HOME", " ")
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", ".claude")
    monkeypatch.chdir(tmp_path)
    assert (len(stored().requests), stored().skipped) == (ALL - 4, {"missing folder named by CLAUDE_CONFIG_DIR": 1})
    monkeypatch.chdir(home)
    assert len(stored().requests) == ALL


def test_a_link_that_loops_is_followed_once(home):
    path = write(Claude().path(home), Claude().turn(0))
    (path.parent / "again").symlink_to(path.parent.parent, target_is_directory=True)
    assert read(home).outputs == [20, 10]


@pytest.mark.parametrize("command", ["report", "ingest", "runs"])
def test_a_history_without_usage_says_so(home, cli, command):
    write(Claude().path(home), [Claude().prompt(0)])
    for _ in range(2):
        assert "holds no usage" in cli(command, home).refusal
