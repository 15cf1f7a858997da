"""Paceline's entries in an agent's JSON settings: added and taken out with everything else left as it was."""

import json
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

from paceline.jobs.histories.json_text import patched, without_comments
from paceline.problems import Refused

HOOK = ("ingest", "--hook")
REFRESH_S = 5
ADDED_REFRESH = "--added-refresh"
"""Marks a wrapped status line whose `refreshInterval` is ours, and so goes when we do."""
_PROGRAM = re.compile(r"(?:.*[/\\])?paceline(?:\.exe)?", re.IGNORECASE)


class Settings:
    """A settings file, and a line for each edit made to it. The lines quote no other setting: it may be a key."""

    def __init__(self, path: Path, may_have_comments: bool) -> None:
        self.path = path
        self.edits: list[str] = []
        try:
            self._text = path.read_bytes().decode() if path.exists() else ""
            plain = without_comments(self._text) if may_have_comments else self._text
            if not plain.removeprefix("\ufeff").strip():
                self._text, plain = self._text + "\n" * (plain != self._text) + "{}\n", "{}"
            self._tree = json.loads(plain.removeprefix("\ufeff"), parse_constant=_not_json)
        except json.JSONDecodeError as error:
            self._refuse(f"not valid JSON ({error.msg})", f":{error.lineno}:{error.colno}")
        except (ValueError, RecursionError):
            self._refuse("not valid JSON in UTF-8")
        if not isinstance(self._tree, dict):
            self._refuse("not a JSON object")

    def content(self) -> bytes:
        return patched(self._text, self._tree).encode(errors="backslashreplace")

    def add_hooks(self, events: Sequence[str], hook: Mapping[str, Any]) -> None:
        """A hook that is there already only has its command brought up to date."""
        for event in events:
            ours = [entry for group in self._groups(event) for entry in group.get("hooks", ()) if _is_hook(entry)]
            if not ours:
                hooks = self._tree["hooks"] = self._tree.get("hooks") or {}
                hooks[event] = [*self._groups(event), {"hooks": [dict(hook)]}]
                self.edits.append(f"+ {event} hook: {hook['command']}")
            for entry in ours:
                self._replace_command(f"{event} hook", entry, hook["command"])

    def remove_hooks(self, events: Sequence[str]) -> None:
        for event in events:
            groups = self._groups(event)
            for group in [group for group in groups if any(map(_is_hook, group.get("hooks", ())))]:
                self.edits += [f"- {event} hook: {entry['command']}" for entry in group["hooks"] if _is_hook(entry)]
                group["hooks"] = [entry for entry in group["hooks"] if not _is_hook(entry)]
                groups[:] = [other for other in groups if other is not group or group["hooks"]]
                if not groups:
                    del self._tree["hooks"][event]
                if not self._tree["hooks"]:
                    del self._tree["hooks"]

    def add_status_line(self, command: str) -> None:
        """There is only one status line, so one that is there already is wrapped."""
        line = self._status_line()
        if not line.get("command", "").strip():
            self._tree["statusLine"] = {"type": "command", "refreshInterval": REFRESH_S, **line, "command": command}
            self.edits.append(f"+ status line: {command}")
            return
        arguments = _arguments(line["command"], "statusline")
        if arguments is None:
            arguments = ["--wrap", line["command"]]
            if "refreshInterval" not in line:  # without it, the time left would change only with a message
                line["refreshInterval"] = REFRESH_S
                arguments.insert(0, ADDED_REFRESH)
                self.edits.append(f"+ status line: refreshed every {REFRESH_S} s")
        self._replace_command("status line", line, " ".join([command, *map(shlex.quote, arguments)]))

    def remove_status_line(self) -> None:
        line = self._status_line()
        arguments = _arguments(line.get("command"), "statusline")
        if arguments is None:
            return
        if "--wrap" in arguments[:-1]:
            self._replace_command("status line", line, arguments[arguments.index("--wrap") + 1])
            if arguments[0] == ADDED_REFRESH and line.get("refreshInterval") == REFRESH_S:
                del line["refreshInterval"]
        else:
            self.edits.append(f"- status line: {self._tree.pop('statusLine')['command']}")

    def _groups(self, event: str) -> list[dict[str, Any]]:
        hooks = self._tree.get("hooks") or {}
        groups = (hooks.get(event) or []) if isinstance(hooks, dict) else None
        if not isinstance(groups, list) or not all(
            isinstance(group, dict) and isinstance(group.get("hooks", []), list) for group in groups
        ):
            self._refuse(f"hooks.{event} is not a list of hook groups")
        return groups

    def _status_line(self) -> dict[str, Any]:
        line = self._tree.get("statusLine") or {}
        if not isinstance(line, dict) or not isinstance(line.get("command", ""), str):
            self._refuse("statusLine is not an object with a command")
        return line

    def _replace_command(self, what: str, entry: dict[str, Any], command: str) -> None:
        if entry["command"] != command:
            self.edits += [f"- {what}: {entry['command']}", f"+ {what}: {command}"]
            entry["command"] = command

    def _refuse(self, cause: str, place: str = "") -> NoReturn:
        raise Refused(f"{self.path}{place}: {cause}; nothing was changed. Mend it, or name other agents with --harness")


def _is_hook(entry: object) -> bool:
    return isinstance(entry, dict) and _arguments(entry.get("command"), HOOK[0]) == list(HOOK[1:])


def _arguments(command: object, name: str) -> list[str] | None:
    """What follows `paceline NAME`, if that is all the command does. A user's pipeline around it is theirs."""
    if not isinstance(command, str):
        return None
    try:
        words = shlex.split(re.sub(r"^(?:& |cmd /c call )", "", command))
    except ValueError:
        return None
    start = 4 if words[1:4] == ["-P", "-m", "paceline"] else 1
    if words[start : start + 1] != [name] or not _PROGRAM.fullmatch(words[start - 1]):
        return None
    rest = words[start + 1 :]
    flags = rest[:-2] if rest[-2:-1] == ["--wrap"] else rest
    return rest if all(word.startswith("--") for word in flags) else None


def _not_json(word: str) -> NoReturn:
    raise ValueError(word)
