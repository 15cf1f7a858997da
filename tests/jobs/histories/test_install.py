import io
import json
import shlex
import subprocess
import sys
from importlib import import_module

import pytest
from builders.usage import claude_turn

from paceline.jobs.histories.install import command_line, install

posix = pytest.mark.skipif(sys.platform == "win32", reason="runs hooks in a POSIX shell")
OWN = {
    "env": {"API_KEY": "sk-SECRET", "NAME": "Zoë"},
    "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "say done && paceline ingest --hook"}]}]},
    "statusLine": {"type": "command", "command": "jq -r '\"[\\(.model.id)] $HOME\"' | head -1", "padding": 1},
}


@pytest.fixture
def settings(home):
    path = home / ".claude/settings.json"
    path.parent.mkdir()
    path.write_bytes(("\ufeff" + json.dumps(OWN, indent=4, ensure_ascii=False)).replace("\n", "\r\n").encode())
    return path


def read(path):
    return json.loads(path.read_bytes())


def files(home):
    return {path.relative_to(home).as_posix(): path.read_bytes() for path in home.rglob("*") if path.is_file()}


def test_without_a_terminal_it_only_shows_the_change(cli, home, settings):
    before = files(home)
    code, shown, _ = cli("install")
    assert (code, cli("install", "--json").code, cli("install", "--dry-run").code) == (1, 1, 0)
    assert shown.splitlines()[-1].startswith("Nothing was changed.")
    assert "+ Stop hook:" in shown
    assert "--yes" in shown
    assert "SECRET" not in shown
    assert files(home) == before


@pytest.mark.parametrize(("typed", "written"), [("y\n", True), ("\n", False), ("", False)])
def test_on_a_terminal_it_asks(cli, settings, monkeypatch, typed, written):
    terminal = type("Terminal", (io.StringIO,), {"isatty": lambda self: True})
    monkeypatch.setattr(sys, "stdin", terminal(typed))
    assert "[y/N]" in cli("install").err
    assert (read(settings) != OWN) == written


def test_it_keeps_other_settings_can_be_repeated_and_is_undone_to_the_byte(cli, home, settings):
    before = files(home)
    assert cli("install", "--yes").code == 0
    installed, tree = files(home), read(settings)
    assert (tree["env"], tree["statusLine"]["padding"]) == (OWN["env"], 1)
    assert tree["hooks"]["Stop"][:-1] == OWN["hooks"]["Stop"]
    assert shlex.split(tree["statusLine"]["command"])[1:] == [
        "statusline",
        "--added-refresh",
        "--wrap",
        OWN["statusLine"]["command"],
    ]
    assert cli("install", "--yes", "--json").json["changes"] == []
    assert files(home) == installed
    assert cli("install", "--remove", "--yes").code == 0
    assert files(home) == before


@posix
def test_each_agent_that_is_present_gets_its_own_kind_of_hook(cli, home, monkeypatch):
    for folder in (".gemini", ".cline", ".config/opencode", "my codex"):
        (home / folder).mkdir(parents=True)
    monkeypatch.setenv("CODEX_HOME", str(home / "my codex"))
    cli("install", "--yes")
    shared = ".agents/skills/paceline/SKILL.md"
    cline = {".cline/hooks/TaskComplete", ".cline/skills/paceline/SKILL.md"}
    assert files(home).keys() == {".gemini/settings.json", "my codex/hooks.json", shared, *cline}
    assert read(home / ".gemini/settings.json")["hooks"]["AfterAgent"][0]["hooks"][0]["timeout"] == 60_000
    assert read(home / "my codex/hooks.json")["hooks"]["Stop"][0]["hooks"][0]["timeout"] == 60
    assert subprocess.check_output([home / ".cline/hooks/TaskComplete"], input=b"{}").strip() == b"{}"
    cli("install", "--remove", "--yes", "--harness", "codex")
    assert shared in files(home)
    cli("install", "--remove", "--yes")
    assert {name for name in files(home) if not name.startswith("paceline/")} == {
        ".gemini/settings.json",
        "my codex/hooks.json",
    }


@posix
def test_the_hook_runs_from_a_folder_with_spaces_and_follows_a_move(cli, home, settings, monkeypatch):
    cli("install", "--yes")
    python = home / "Zoë's tools" / "python"
    python.parent.mkdir()
    python.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n')
    python.chmod(0o755)
    monkeypatch.setattr(
        import_module("paceline.jobs.histories.install").sysconfig, "get_path", lambda name: str(python.parent)
    )
    monkeypatch.setattr(sys, "executable", str(python))
    cli("install", "--yes")
    _, ours = read(settings)["hooks"]["Stop"]
    assert shlex.split(ours["hooks"][0]["command"])[0] == str(python)
    transcript = claude_turn(home, "2026-01-05T10:00")
    event = json.dumps({"hook_event_name": "Stop", "transcript_path": str(transcript)})
    subprocess.run(ours["hooks"][0]["command"], shell=True, input=event, text=True, check=True)
    transcript.unlink()
    assert cli("report", "--json").json["totals"]["total_tokens"] == 1100
    cli("install", "--remove", "--yes")
    assert read(settings) == OWN


def test_windows_paths_are_quoted_for_each_agents_shell():
    program, hook = ["C:/Users/Jo O'Neil/paceline.exe"], ["ingest", "--hook"]
    assert command_line(program, hook, "powershell") == "& 'C:/Users/Jo O''Neil/paceline.exe' ingest --hook"
    assert command_line(program, hook, "cmd") == 'cmd /c call "C:/Users/Jo O\'Neil/paceline.exe" ingest --hook'
    assert command_line(["C:/py/paceline.exe"], hook, "powershell") == "C:/py/paceline.exe ingest --hook"


@pytest.mark.parametrize(
    "content", ['{"a": 1,}', '/* mine\n{"a": 1}', "[]", '{"hooks": {"AfterAgent": "x"}}', '{"a": NaN}']
)
def test_a_file_that_cannot_be_parsed_stops_every_change(cli, home, settings, content):
    (home / ".gemini").mkdir()
    (home / ".gemini/settings.json").write_text(content)
    before = files(home)
    assert str(home / ".gemini/settings.json") in cli("install", "--yes").refusal
    assert files(home) == before


def test_gemini_keeps_its_comments_and_every_other_byte(cli, home):
    path = home / ".gemini/settings.json"
    path.parent.mkdir()
    own = '// mine {\n{\n\t"url": "http://a/*b", /* , */\n\t"list": [1.50, 1e3, "\\u00e9"] // last\n}\n'
    path.write_bytes(own.encode())
    assert cli("install", "--yes").code == 0
    head, _, rest = path.read_text().partition('\n\t"hooks": ')
    assert head == own.removesuffix("\n}\n").replace("] //", "], //")
    assert list(json.loads('{"hooks": ' + rest)["hooks"]) == ["AfterAgent"]
    assert cli("install", "--remove", "--yes").code == 0
    assert path.read_bytes() == own.encode()


def test_comments_are_refused_for_an_agent_that_cannot_read_them(cli, settings):
    settings.write_text("{\n// mine\n}")
    assert "settings.json:2:1: not valid JSON" in cli("install", "--yes").refusal


def test_agents_and_parts_are_named_as_people_spell_them(home):
    planned = install(harness="Claude Code", only="status line")
    assert [change.path for change in planned.changes] == [home / ".claude/settings.json"]
    assert [edit.split(":")[0] for edit in planned.changes[0].edits] == ["+ status line"]


def test_a_skill_of_the_users_own_is_left_alone(cli, home, settings):
    skill = home / ".claude/skills/paceline/SKILL.md"
    skill.parent.mkdir(parents=True)
    skill.write_text("mine")
    assert "is your own" in cli("install", "--yes", "--only", "skill").out
    cli("install", "--remove", "--yes")
    assert (skill.read_text(), read(settings)) == ("mine", OWN)


@posix
def test_the_skills_forecasts_run_as_written(cli, home, settings):
    cli("install", "--yes")
    text = (home / ".claude/skills/paceline/SKILL.md").read_text()
    assert text.startswith("---\nname: paceline\ndescription: ")
    scripts = [block.partition("```")[0] for block in text.split("```sh\n")[1:]]
    outputs = [subprocess.check_output(script, shell=True, text=True) for script in scripts if " estimate " in script]
    assert ["P80" in output for output in outputs] == [True, True]


def test_no_agent_is_said(cli):
    assert "--harness" in cli("install", "--yes").refusal
