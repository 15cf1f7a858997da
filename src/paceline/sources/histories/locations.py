"""Where each agent keeps its history, and which files there are part of it."""

import os
import re
import stat
from collections.abc import Iterable, Mapping
from contextlib import suppress
from operator import attrgetter
from pathlib import Path

from msgspec import Struct
from xxhash import xxh3_64_intdigest

from paceline.problems import Skipped

Place = tuple[str, Path]
"""A format's name, and a folder or file that holds it."""

HARNESS_OF = {
    "claude-code": "claude-code",
    "codex": "codex",
    "gemini-cli": "gemini-cli",
    "opencode": "opencode",
    "opencode-files": "opencode",
    "cline": "cline",
    "cline-task": "cline",
}
_OWN_VARIABLES = (
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "GEMINI_CLI_HOME",
    "CLINE_DIR",
    "CLINE_DATA_DIR",
    "CLINE_SESSION_DATA_DIR",
)
_PACKED = r"(?:\.gz|\.zst)?"
_LAYOUTS = {
    # The names of its files, and for each level of folders the names that are entered.
    "claude-code": (rf"(?!journal\.).*\.jsonl{_PACKED}", None),
    "codex": (rf".*\.jsonl{_PACKED}", None),
    "gemini-cli": (rf".*\.jsonl?{_PACKED}", ("*", "chats", "*")),
    "opencode": (r"opencode(?:-.*)?\.db", ()),
    "opencode-files": (r".*\.json", ("*",)),
    "cline": (r".*\.messages\.json", ("*",)),
    "cline-task": (r"ui_messages\.json", ("*",)),
}
_EXTENSION = "*/User/globalStorage/saoudrizwan.claude-dev/tasks"
_EDITOR_FOLDERS = (".config", "Library/Application Support", "AppData/Roaming")
_REMOTE_EXTENSION = ".*-server/data/User/globalStorage/saoudrizwan.claude-dev/tasks"


class File(Struct, gc=False):
    format: str
    path: str
    size: int
    stamp: int
    """Of no other file, and changes whenever the content does."""


def places(home: Path, environment: Mapping[str, str]) -> list[Place]:
    """Every place that an agent would use, whether it exists or not."""

    def chosen(variable: str, defaults: Iterable[Path]) -> list[Path]:
        return _named_by(variable, environment) or list(defaults)

    config = chosen("XDG_CONFIG_HOME", [home / ".config"])
    claude = chosen("CLAUDE_CONFIG_DIR", [home / ".claude", *(folder / "claude" for folder in config)])
    codex = chosen("CODEX_HOME", [home / ".codex"])
    opencode = [folder / "opencode" for folder in chosen("XDG_DATA_HOME", [home / ".local/share"])]
    cline = chosen("CLINE_DATA_DIR", [folder / "data" for folder in chosen("CLINE_DIR", [home / ".cline"])])
    editors = dict.fromkeys([*config, *(home / name for name in _EDITOR_FOLDERS), *chosen("APPDATA", [])])
    folders = {
        "claude-code": [folder if folder.name == "projects" else folder / "projects" for folder in claude],
        "codex": [folder / name for folder in codex for name in ("sessions", "archived_sessions")],
        "gemini-cli": [folder / ".gemini/tmp" for folder in chosen("GEMINI_CLI_HOME", [home])],
        "opencode": opencode + [folder / name for folder in opencode for name in chosen("OPENCODE_DB", [])],
        "opencode-files": [folder / "storage/session" for folder in opencode],
        "cline": chosen("CLINE_SESSION_DATA_DIR", [folder / "sessions" for folder in cline]),
        "cline-task": [folder / "tasks" for folder in cline]
        + _matching(editors, _EXTENSION)
        + _matching([home], _REMOTE_EXTENSION),
    }
    return [(format, place) for format, listed in folders.items() for place in listed]


def _named_by(variable: str, environment: Mapping[str, str]) -> list[Path]:
    value = environment.get(variable, "").strip()
    listed = [value] if os.path.exists(value) else re.split(f"[,{os.pathsep}]", value)
    return [Path(os.path.expanduser(name.strip())) for name in listed if name.strip()]


def own_places(skipped: Skipped | None = None) -> list[Place]:
    """This user's histories. A mistyped variable, or a relative one seen from elsewhere, hides an agent's."""
    for variable in _OWN_VARIABLES:
        for folder in _named_by(variable, os.environ):
            if skipped and not _may_exist(folder):
                skipped.add(f"missing folder named by {variable}", os.path.abspath(folder))
    return [place for place in places(Path(os.path.expanduser("~")), os.environ) if _may_exist(place[1])]


def folders_in_home(root: Path) -> list[Place]:
    """The agents' folders, if `root` is a home folder or lies on the way from one to them."""
    homes = [root, *(part.parent for part in [root, *root.parents][:3] if part.name.startswith("."))]
    return [
        place for home in homes for place in places(home, {}) if place[1].is_relative_to(root) and _may_exist(place[1])
    ]


def files_in(found: Iterable[Place], skipped: Skipped) -> list[File]:
    """Each file once, in a fixed order."""
    files: dict[str, File] = {}
    for format, place in found:
        path = os.path.abspath(place)
        try:
            if stat.S_ISDIR((status := os.stat(path)).st_mode):
                listed = _listed(format, os.path.realpath(path), skipped)
            else:
                listed = [_file(format, path, status)]
        except OSError as error:
            skipped.add(f"unreadable file ({error.strerror})", path)
        else:
            files |= {file.path: file for file in listed}
    return list(files.values())


def _listed(format: str, top: str, skipped: Skipped) -> list[File]:
    pattern, levels = _LAYOUTS[format]
    wanted = re.compile(pattern, re.DOTALL).fullmatch
    shallowest = 2 if format == "gemini-cli" else 0
    files, folders, followed = [], [(top, 0)], {top}
    while folders:
        folder, depth = folders.pop()
        try:
            with os.scandir(folder) as listing:
                entries = list(listing)
        except OSError as error:
            skipped.add(f"unreadable folder ({error.strerror})", folder)
            continue
        for entry in entries:
            try:
                if entry.is_file():
                    if depth >= shallowest and wanted(entry.name):
                        files.append(_file(format, entry.path, entry.stat()))
                elif entry.is_dir() and (levels is None or (levels[depth:] and levels[depth] in ("*", entry.name))):
                    if entry.is_symlink():
                        if (real := os.path.realpath(entry)) in followed:
                            continue
                        followed.add(real)
                    folders.append((entry.path, depth + 1))
            except FileNotFoundError:
                continue
            except OSError as error:
                skipped.add(f"unreadable file ({error.strerror})", entry.path)
    return sorted(files, key=attrgetter("path"))


def _file(format: str, path: str, status: os.stat_result) -> File:
    size, times = status.st_size, status.st_mtime_ns + status.st_ctime_ns
    # SQLite keeps recent rows beside the database, and a mere reader can leave that file empty.
    if format == "opencode" and os.path.exists(path + "-wal") and (log := os.stat(path + "-wal")).st_size:
        size, times = size + log.st_size, times + log.st_mtime_ns
    elif format == "opencode-files":  # a session's own file need not change with its messages
        with suppress(OSError), os.scandir(Path(path).parents[2] / "message" / Path(path).stem) as messages:
            times += sum(message.stat().st_mtime_ns for message in messages)
    return File(
        format, path, size, xxh3_64_intdigest(path.encode("utf-8", "replace"), (times + (size << 32)) % 2**64) >> 1
    )


def _matching(folders: Iterable[Path], pattern: str) -> list[Path]:
    from glob import glob

    return [folder / name for folder in folders for name in sorted(glob(pattern, root_dir=folder))]


def _may_exist(path: Path) -> bool:
    """True for a folder behind one that may not be entered too, so that it is reported."""
    try:
        path.stat()
    except OSError as error:
        return isinstance(error, PermissionError)
    return True
