"""Add or remove the agents' stop hooks, Claude Code's status line, and the skill."""

import os
import re
import shlex
import shutil
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct

from paceline.files import write_whole
from paceline.jobs.histories.agent_settings import HOOK, Settings
from paceline.jobs.typed_lists import listed, plain
from paceline.problems import Refused

PARTS = ("hooks", "statusline", "skill")
MARK = "Written by `paceline install`"
"""In every file that is wholly ours. A file without it is the user's, and is left alone."""

Shell = Literal["sh", "powershell", "cmd"]


class Agent(NamedTuple):
    variable: str
    """Names the agent's folder, or with `below` its parent."""
    default: str
    below: str = ""
    settings: str = ""
    events: tuple[str, ...] = ()
    timeout: int = 60
    windows_shell: Shell = "sh"
    shares_skills: bool = False
    """Whether it reads `~/.agents/skills`. A second copy in its own folder would be listed twice."""


AGENTS = {
    "claude-code": Agent("CLAUDE_CONFIG_DIR", ".claude", "", "settings.json", ("Stop", "SubagentStop", "SessionEnd")),
    "codex": Agent("CODEX_HOME", ".codex", "", "hooks.json", ("Stop",), 60, "cmd", True),
    # Gemini CLI's timeouts are in milliseconds.
    "gemini-cli": Agent("GEMINI_CLI_HOME", "", ".gemini", "settings.json", ("AfterAgent",), 60_000, "powershell", True),
    # OpenCode runs no command as a hook, and needs none: it does not delete its history.
    "opencode": Agent("XDG_CONFIG_HOME", ".config", "opencode", shares_skills=True),
    "cline": Agent("CLINE_DIR", ".cline", events=("TaskComplete",), windows_shell="powershell"),
}


class Change(Struct):
    harness: str
    path: Path
    edits: list[str]
    """Each begins with `+` or `-`."""


class Installation(Struct):
    harnesses: list[str]
    changes: list[Change]
    notes: list[str]
    written: bool


class _Step(NamedTuple):
    change: Change
    content: bytes | None
    """`None` deletes the file."""


def install(
    *, remove: bool = False, harness: str | Sequence[str] = (), only: str | Sequence[str] = (), write: bool = False
) -> Installation:
    """Say what setting up, or with `remove` undoing it, would change. Only `write` changes it.

    It covers the agents whose folders exist, or those named in `harness`, and every part, or those in `only`.
    """
    harness, only = _among(list(AGENTS), harness, "--harness"), _among(PARTS, only, "--only") or PARTS
    present = [name for name in AGENTS if _folder(name).is_dir()]
    names = list(dict.fromkeys(harness)) or (list(AGENTS) if remove else present)
    if not names:
        raise Refused(f"found no agent's folder; name one with --harness: {', '.join(AGENTS)}")
    still_shared = remove and any(AGENTS[name].shares_skills and name not in names for name in present)
    notes: list[str] = []
    steps: dict[Path, _Step] = {}
    for name in names:
        parts = [part for part in only if not (part == "skill" and still_shared and AGENTS[name].shares_skills)]
        for step in _steps(name, parts, remove, notes):
            shared = steps.setdefault(step.change.path, step)
            shared.change.harness += f", {name}" * (shared is not step)
    if write:
        for step in steps.values():
            _apply(step)
    return Installation(names, [step.change for step in steps.values()], list(dict.fromkeys(notes)), write)


def command_line(program: Sequence[str], arguments: Sequence[str], shell: Shell) -> str:
    """The program by its full path, since an agent's `PATH` may not hold it."""
    path, rest = program[0], "".join(f" {word}" for word in (*program[1:], *arguments))
    if shell == "sh" or re.fullmatch(r"[\w:/.-]+", path):
        return (shlex.quote(path) if shell == "sh" else path) + rest
    if shell == "powershell":
        return "& '" + re.sub("['‘’]", r"\g<0>\g<0>", path) + "'" + rest
    return f'cmd /c call "{path}"{rest}'  # Codex uses cmd or PowerShell, and this is a command in both


def _among(known: Sequence[str], typed: str | Sequence[str], flag: str) -> list[str]:
    names = {plain(name): name for name in known}
    if unknown := [word for word in listed(typed) if plain(word) not in names]:
        raise Refused(f"{flag}: no {unknown[0][:40]!r}; choose from {', '.join(known)}")
    return [names[plain(word)] for word in listed(typed)]


def _program() -> list[str]:
    script = shutil.which("paceline", path=sysconfig.get_path("scripts"))
    # Without -P, Python would import from whatever project the agent is in.
    words = [os.path.abspath(script)] if script else [sys.executable, "-P", "-m", "paceline"]
    return [words[0].replace(os.sep, "/"), *words[1:]]


def _folder(name: str) -> Path:
    agent = AGENTS[name]
    chosen = os.environ.get(agent.variable, "").strip()
    first = chosen if os.path.exists(chosen) else re.split(f"[,{os.pathsep}]", chosen)[0].strip()
    return Path(os.path.abspath(os.path.expanduser(first or f"~/{agent.default}")), agent.below)


def _steps(name: str, parts: Sequence[str], remove: bool, notes: list[str]) -> Iterator[_Step]:
    agent, folder, program = AGENTS[name], _folder(name), _program()
    shell = agent.windows_shell if sys.platform == "win32" else "sh"
    hook = command_line(program, HOOK, shell)
    events = agent.events if "hooks" in parts else ()
    status_line = "statusline" in parts and name == "claude-code"
    if agent.settings and (events or status_line):
        settings = Settings(folder / agent.settings, may_have_comments=name == "gemini-cli")
        if remove:
            settings.remove_hooks(events)
        else:
            settings.add_hooks(events, {"type": "command", "command": hook, "timeout": agent.timeout})
        if status_line and remove:
            settings.remove_status_line()
        elif status_line:
            settings.add_status_line(command_line(program, ["statusline"], shell))
        if settings.edits:
            notes += ["Codex runs a new hook only after you have trusted it there."] * (name == "codex" and not remove)
            yield _Step(Change(name, settings.path, settings.edits), settings.content())
    for event in () if agent.settings else events:
        path = folder / "hooks" / (event + ".ps1" * (shell != "sh"))
        # Without a byte order mark, Windows PowerShell reads a script in the local code page.
        start = "#!/bin/sh\n" if shell == "sh" else "\ufeff"
        script = f"{start}# {MARK}\n{hook}\necho '{{}}'\n"
        yield from _own_file(name, path, f"{event} hook: {hook}", None if remove else script, notes)
    if "skill" in parts:
        skills = Path.home() / ".agents/skills" if agent.shares_skills else folder / "skills"
        template = Path(__file__).with_name("skill.md").read_text("utf-8")
        skill = template.replace("{mark}", MARK).replace("{paceline}", command_line(program, [], "sh"))
        what = "skill: ask paceline how long work will take"
        yield from _own_file(name, skills / "paceline/SKILL.md", what, None if remove else skill, notes)


def _own_file(name: str, path: Path, what: str, text: str | None, notes: list[str]) -> Iterator[_Step]:
    old, new = path.read_bytes() if path.exists() else None, None if text is None else os.fsencode(text)
    if old is not None and MARK.encode() not in old:
        notes += [f"{path} is your own, so it is left as it is."] * (new is not None)
    elif old != new:
        yield _Step(Change(name, path, [f"{'-' if new is None else '+'} {what}"]), new)


def _apply(step: _Step) -> None:
    path = step.change.path
    if step.content is None:
        path.unlink()
        if path.parent.name == "paceline":
            with suppress(OSError):
                path.parent.rmdir()
    else:
        write_whole(path, step.content)
        if step.content.startswith(b"#!"):
            path.chmod(path.stat().st_mode | 0o100)
