"""The status line, `eta` and the ledger, beside the time that it takes to import NumPy."""

import json
import os
import shutil
import sqlite3
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime

from harness import PACELINE, PYTHON, WORK, Command, Row, clean_environment, row, run_once, time_in_turn
from history_inputs import one_transcript
from suite_forecasts import NUMPY, forget_models, store

SCRATCH = WORK / "live-scratch"
STORES = (1_000, 10_000, 100_000)


class Session:
    """A home with a store of `runs` runs, and a transcript of `megabytes` whose last turn is under way."""

    def __init__(self, name: str, runs: int = 0, megabytes: int = 0) -> None:
        self.home = SCRATCH / name
        self.env = clean_environment(self.home)
        self.store = self.home / "paceline"
        self.path = self.home / ".claude/projects/p/s.jsonl"
        self.path.parent.mkdir(parents=True)
        if runs:
            shutil.copytree(store(runs), self.store)
        if megabytes:
            shutil.copyfile(next(one_transcript(megabytes).rglob("*.jsonl")), self.path)
        self.append("user", {"content": "Go on."})
        self.grow()

    def grow(self, kilobytes: int = 20) -> None:
        id = os.urandom(8).hex()
        call = {"type": "tool_use", "id": id, "name": "Bash", "input": {}}
        reply = {"id": id, "model": "claude-opus-5-5", "content": [call], "usage": {"output_tokens": 9}}
        self.append("assistant", reply | {"stop_reason": "tool_use"})
        self.append(
            "user", {"content": [{"type": "tool_result", "tool_use_id": id, "content": "x" * 1000 * kilobytes}]}
        )

    def append(self, type: str, message: object) -> None:
        ids = {"uuid": os.urandom(8).hex(), "sessionId": "live", "cwd": "/p"}
        with self.path.open("a") as file:
            print(
                json.dumps({"type": type, **ids, "timestamp": datetime.now(UTC).isoformat(), "message": message}),
                file=file,
            )

    def event(self) -> bytes:
        window = {"used_percentage": 23.5, "resets_at": int(time.time()) + 9000}
        given = {"session_id": "live", "transcript_path": str(self.path), "cost": {"total_cost_usd": 1.5}}
        return json.dumps(given | {"rate_limits": {"five_hour": window}}).encode()

    def statusline(self, *words: str) -> Command:
        """Its first run must show time left; what that run has learned is waited for."""
        command = Command([PACELINE, "statusline", *words], self.env, self.event(), self.grow)
        shown = subprocess.check_output(command.words, input=command.stdin, env=self.env)
        if b" left " not in shown:
            raise RuntimeError(f"the status line shows no time left: {shown!r}")
        self.wait_for_learning()
        return command

    def wait_for_learning(self) -> None:
        with closing(sqlite3.connect(self.store / "store.sqlite")) as db:
            deadline = time.monotonic() + 30
            while not db.execute("SELECT 1 FROM cache WHERE name = 'status line curves'").fetchone():
                if time.monotonic() > deadline:
                    raise RuntimeError("the status line's curves were not learned")
                time.sleep(0.05)
        time.sleep(0.05)

    def forget_store(self) -> None:
        shutil.rmtree(self.store)

    def command(self, *words: object) -> Command:
        return Command([PACELINE, *words], self.env)

    def call(self, job: str, arguments: str) -> Command:
        code = f"import sys; from paceline import {job}; {job}({arguments})"
        return Command([PYTHON, "-c", code], self.env, self.event())


def rows() -> Iterator[Row]:
    shutil.rmtree(SCRATCH, ignore_errors=True)
    sessions = [Session(f"s{runs}", runs, megabytes) for runs, megabytes in zip(STORES, (0, 5, 50), strict=True)]
    yield from status_lines(sessions)
    yield from etas(sessions)
    yield from ledgers()
    shutil.rmtree(SCRATCH, ignore_errors=True)


def beside_numpy(cases: list[tuple[str, str, Command]], runs: int, **targets: float) -> Iterator[Row]:
    numpy, *timings = time_in_turn(NUMPY, *(command for _, _, command in cases), runs=runs)
    for (job, input, _), timing in zip(cases, timings, strict=True):
        yield row(job, input, timing, "import numpy", numpy, **targets)


def status_lines(sessions: list[Session]) -> Iterator[Row]:
    small, usual, large = sessions
    endless = Session("endless")
    for _ in range(500):
        endless.grow(100)
    cases = [
        ("statusline", "a new transcript, 1,000 runs", small.statusline()),
        ("statusline", "5 MB that has just grown, 10,000 runs", usual.statusline()),
        ("statusline", "50 MB that has just grown, 100,000 runs", large.statusline()),
        ("statusline", "one turn of 50 MB that has just grown", endless.statusline()),
        ("statusline --wrap cat", "50 MB, 100,000 runs", large.statusline("--wrap", "cat")),
        ("paceline.statusline()", "50 MB, 100,000 runs", large.call("statusline", "sys.stdin.read()")),
    ]
    yield from beside_numpy(cases, 9, at_most=1.5)
    unseen = cases[3][2]._replace(before=endless.forget_store)
    numpy, ours = time_in_turn(NUMPY._replace(before=endless.wait_for_learning), unseen, runs=5)
    endless.wait_for_learning()
    yield row("statusline", "one turn of 50 MB, seen for the first time", ours, "import numpy", numpy, at_most=1.5)
    # The learning must not run beside the baseline, which it would slow.
    first = cases[2][2]._replace(before=lambda: forget_models(large.store))
    numpy, ours = time_in_turn(NUMPY._replace(before=large.wait_for_learning), first, runs=5)
    large.wait_for_learning()
    yield row("statusline", "50 MB, 100,000 runs; it starts a learning", ours, "import numpy", numpy, at_most=1.5)


def etas(sessions: list[Session]) -> Iterator[Row]:
    cases = [("eta --elapsed", "no history", Command([PACELINE, "eta", "--elapsed", 90]))]
    for runs, session in zip(STORES, sessions, strict=True):
        cases.append(
            (
                "eta",
                f"a turn that has just grown, {runs:,} runs",
                session.command("eta")._replace(before=session.grow),
            )
        )
    cases.append(("paceline.eta()", "10,000 runs, nothing new", sessions[1].call("eta", "")))
    yield from beside_numpy(cases, 3)


def ledger(entries: int) -> Session:
    """Its forecasts are older than its session, which has ended."""
    session = Session(f"ledger{entries}", 10 * entries)
    session.append("assistant", {"id": "end", "model": "claude-opus-5-5", "stop_reason": "end_turn"})
    run_once(session.command("ingest"))
    with closing(sqlite3.connect(session.store / "store.sqlite")) as db, db:
        for number in range(entries):
            body = {"id": f"{number:010x}", "created_ns": number, "p50": 60, "p80": 200, "p90": 500, "tasks": 1}
            body |= {"units": ["turn"], "actual_s": 1 + number % 700, "quoted": "2h", "quoted_s": [7200, 7200]}
            db.execute("INSERT INTO forecasts VALUES (?, ?, ?)", (body["id"], number, json.dumps(body)))
    return session


def ledgers() -> Iterator[Row]:
    cases = [("estimate --record", "no history", Command([PACELINE, "estimate", "--example", "--record"]))]
    for entries in (100, 1_000, 10_000):
        session = ledger(entries)
        measured = session.command("score", "last", "--session", "live")
        cases.append(("score", f"{entries:,} forecasts", session.command("score")))
        cases.append(("score --session", f"{entries:,} forecasts, {10 * entries:,} runs", measured))
    cases.append(("paceline.score()", "10,000 forecasts", session.call("score", "'last', actual='2h'")))
    yield from beside_numpy(cases, 3)
