"""Large histories of each agent, made by copying the real samples under new ids."""

import gzip
import json
import re
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from harness import SHARED, made

SAMPLES = SHARED / "data/histories"
# The end of a UUID, since Codex's begin with the time; and the APIs' own ids.
UUID_TAIL = re.compile(rb"(?<=-[0-9a-f]{4}-[0-9a-f]{4}-)[0-9a-f]{4}(?=[0-9a-f]{8})")
API_ID = re.compile(rb'"(msg|req|toolu)_')


def renamed(text: bytes, copy: int) -> bytes:
    tag = b"%04x" % copy
    return API_ID.sub(rb'"\g<1>_' + tag, UUID_TAIL.sub(tag, text))


def copies(agent: str, count: int) -> Path:
    """A home folder with `count` copies of every file of the agent's samples."""

    def make(home: Path) -> None:
        for root in (SAMPLES / agent).glob("*/.*"):
            for source in root.rglob("*.json*"):
                parts = UUID_TAIL.sub(b"\0", source.read_bytes())
                for copy in range(count):
                    tag = b"%04x" % copy
                    name = source.relative_to(root.parent).as_posix()
                    target = home / re.sub(r"(projects|sessions|tmp)/", rf"\1/c{copy}-", name, count=1)
                    target.parent.mkdir(parents=True, exist_ok=True)
                    target.write_bytes(API_ID.sub(rb'"\g<1>_' + tag, parts.replace(b"\0", tag)))

    return made(f"history-{agent}-{count}", make)


def opencode(count: int) -> Path:
    def make(home: Path) -> None:
        path = home / ".local/share/opencode/opencode.db"
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(next((SAMPLES / "opencode").rglob("opencode.db")), path)
        with closing(sqlite3.connect(path)) as db, db:
            for table in ("session", "message", "part"):
                rows = db.execute(f"SELECT * FROM {table}").fetchall()
                for copy in range(1, count):
                    fresh = [[_new_ids(value, copy) for value in row] for row in rows]
                    db.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", fresh)

    return made(f"history-opencode-{count}", make)


def _opencode_sessions(count: int) -> Iterator[tuple[str, list[tuple[str, dict, list[dict]]]]]:
    """The real session under new ids: each message's id, its data and its parts."""
    with closing(sqlite3.connect(next(opencode(1).rglob("opencode.db")))) as db:
        messages = db.execute("SELECT id, data FROM message ORDER BY time_created, id").fetchall()
        query = "SELECT data FROM part WHERE message_id = ? ORDER BY id"
        whole = [
            [id, json.loads(data), [json.loads(part) for (part,) in db.execute(query, (id,))]] for id, data in messages
        ]
    for copy in range(count):
        yield f"ses_{copy:026}", json.loads(_new_ids(json.dumps(whole), copy))


def opencode_v2(count: int) -> Path:
    def make(home: Path) -> None:
        path = home / ".local/share/opencode/opencode.db"
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path)) as db, db:
            db.execute("CREATE TABLE session_v2 (id text PRIMARY KEY, parent_id, directory, time_created)")
            db.execute(
                "CREATE TABLE session_message (id text PRIMARY KEY, session_id text, type, seq, time_updated, data)"
            )
            db.execute("CREATE INDEX in_order ON session_message (session_id, seq)")
            for session, messages in _opencode_sessions(count):
                db.execute("INSERT INTO session_v2 VALUES (?, NULL, '/work/p', 0)", (session,))
                for seq, (id, data, parts) in enumerate(messages):
                    data["content"] = [part for part in parts if not part["type"].startswith("step-")]
                    row = (id, session, data.pop("role"), seq, json.dumps(data))
                    db.execute("INSERT INTO session_message VALUES (?, ?, ?, ?, 0, ?)", row)

    return made(f"history-opencode-v2-{count}", make)


def opencode_files(count: int) -> Path:
    def make(home: Path) -> None:
        for session, messages in _opencode_sessions(count):
            files = {f"session/p/{session}": {"id": session, "directory": "/work/p", "time": {"created": 0}}}
            for id, data, parts in messages:
                files[f"message/{session}/{id}"] = data
                files |= {f"part/{id}/prt_{number}": part for number, part in enumerate(parts)}
            for name, content in files.items():
                _write_json(home / f".local/share/opencode/storage/{name}.json", content, indent=2)

    return made(f"history-opencode-files-{count}", make)


def cline_tasks(count: int) -> Path:
    """The sample's two turns ten times a task. Each request quotes 2 kB, as the environment details in real ones do."""

    def make(home: Path) -> None:
        sample = next((SAMPLES / "faults/cline-extension-task").rglob("ui_messages.json"))
        quoted = json.dumps(sample_session()[:2000].decode(errors="ignore"))
        entries = [
            entry | {"text": entry["text"].replace('"..."', quoted)} for entry in json.loads(sample.read_bytes())
        ]
        for task in range(count):
            shifts = range(task * 10**7, (task + 1) * 10**7, 10**6)
            shifted = [entry | {"ts": entry["ts"] + shift} for shift in shifts for entry in entries]
            tasks = home / ".config/Code/User/globalStorage/saoudrizwan.claude-dev/tasks"
            _write_json(tasks / f"{shifted[0]['ts']}/ui_messages.json", shifted)

    return made(f"history-cline-tasks-{count}", make)


def _write_json(path: Path, content: object, indent: int | None = None) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content, indent=indent))


def _new_ids(value: object, copy: int) -> object:
    return re.sub(r"\b(ses|msg|prt)_", rf"\1_{copy:05}", value) if isinstance(value, str) else value


def sample_session() -> bytes:
    return next((SAMPLES / "claude-code/toolpath").rglob("*.jsonl")).read_bytes()


def one_transcript(megabytes: int, shape: str = "plain") -> Path:
    """One Claude Code session: `plain`, `gzip`, or with `long` lines of 8 MB."""

    def make(home: Path) -> None:
        text, path = sample_session(), home / ".claude/projects/p/s.jsonl"
        image = json.dumps({"type": "attachment", "attachment": {"data": "A" * 8_000_000}}).encode() + b"\n"
        padding = image if shape == "long" else b""
        path.parent.mkdir(parents=True, exist_ok=True)
        with gzip.open(f"{path}.gz", "wb", 1) if shape == "gzip" else path.open("wb") as file:
            for copy in range(megabytes * 10**6 // len(text + padding) + 1):
                file.write(renamed(text, copy) + padding)

    return made(f"history-one-{shape}-{megabytes}", make)
