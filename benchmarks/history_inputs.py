"""Large histories of each agent, made by copying the real samples under new ids."""

import gzip
import json
import re
import shutil
import sqlite3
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
