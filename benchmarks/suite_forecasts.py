"""Estimates and backtests, beside the time that it takes to import NumPy."""

import json
import random
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import TextIO

from harness import (
    IMPORT_NUMPY,
    PACELINE,
    PYTHON,
    SHARED,
    Command,
    Row,
    beside,
    made,
    row,
    run_once,
    time_in_turn,
)

KINDS = ("feature", "bugfix", "refactor", "migration", "tests", "docs", "review", "other")
MODELS = ("claude-opus-5-5", "claude-sonnet-5-5", "claude-haiku-5-5", "gpt-6.1-sol")
NUMPY = Command(IMPORT_NUMPY)


def plan(tasks: int) -> Path:
    """Each task depends on up to three of the thirty before it."""

    def make(folder: Path) -> None:
        pick = random.Random(tasks)
        entries = [
            {
                "id": number,
                "kind": pick.choice(KINDS),
                "model": pick.choice([*MODELS, None]),
                "depends_on": pick.sample(range(max(0, number - 30), number), min(number, pick.randrange(4))),
            }
            for number in range(tasks)
        ]
        (folder / "plan.json").write_text(json.dumps({"agent_cap": 4, "tasks": entries}))

    return made(f"plan-{tasks}", make) / "plan.json"


def run_rows(count: int) -> Path:
    """Twelve weeks of sessions of up to sixty runs, each session with its own model and pace."""

    def make(folder: Path) -> None:
        with open(folder / "runs.jsonl", "w") as file:
            write(file)

    def write(file: TextIO) -> None:
        pick, written = random.Random(count), 0
        while True:
            session = {
                "harness": "claude-code",
                "model": pick.choice(MODELS),
                "effort": pick.choice([None, "medium", "high"]),
                "contributor": "0123456789abcdef",
                "week": f"2026-W{30 + 12 * written // count}",
                "batch": f"{written:012x}",
                "project": f"{pick.randrange(8):012x}",
            }
            pace, offset_s = pick.gauss(5, 0.7), 0
            for _ in range(pick.randint(1, 60)):
                kind = pick.choice(KINDS)
                seconds = 1 + int(pick.lognormvariate(pace + 0.1 * KINDS.index(kind), 1))
                facts = {"task_kind": kind, "risk": "low" if kind == "review" else "normal", "duration_s": seconds}
                after = {"size": "S", "tool_calls": seconds // 9, "tokens": seconds * 40, "retries": 0}
                clock = {"outcome": "completed", "parallel_agents": 1, "offset_s": offset_s}
                print(json.dumps(session | facts | after | clock), file=file)
                if (written := written + 1) == count:
                    return
                offset_s += seconds + pick.randrange(90)

    return made(f"run-rows-{count}", make) / "runs.jsonl"


def store(count: int) -> Path:
    return made(
        f"run-store-{count}",
        lambda home: run_once(Command([PACELINE, "ingest", run_rows(count)], {"PACELINE_HOME": home})),
    )


def forget_models(home: Path) -> None:
    with closing(sqlite3.connect(home / "store.sqlite")) as db, db:
        db.execute("DELETE FROM cache")


def estimate(*words: object, **options) -> Command:
    return Command([PACELINE, "estimate", *words], **options)


def growth(job: str, sizes: tuple[str, str], usual: Command, larger: Command, runs: int) -> Iterator[Row]:
    numpy, small, large = time_in_turn(NUMPY, usual, larger, runs=runs)
    yield row(job, sizes[0], small, "import numpy", numpy)
    yield row(job, sizes[1], large, "a tenth of the input", small, at_most=12)


def rows() -> Iterator[Row]:
    def timed(job: str, input: str, ours: Command, runs: int = 9, **targets: float) -> Row:
        return beside(job, input, ours, "import numpy", NUMPY, runs, **targets)

    ten, home = plan(10), store(100_000)
    stored = {"PACELINE_HOME": home}
    yield timed("estimate", "one task, no history", estimate("--kind", "bugfix"))
    yield timed("estimate", "10 tasks, no history", estimate(ten), at_most=2.5)
    yield timed("estimate", "10 tasks, a store of 100,000 runs", estimate(ten, env=stored), at_most=3)
    cold = estimate(ten, env=stored, before=lambda: forget_models(home))
    yield timed("estimate", "the same, first time after new runs", cold, at_most=3)
    numpy, thousand, larger = time_in_turn(NUMPY, estimate(plan(1_000)), estimate(plan(10_000)), runs=2)
    yield row("estimate", "1,000 tasks", thousand, "import numpy", numpy, at_most=20)
    yield row("estimate", "10,000 tasks", larger, "a tenth of the input", thousand, at_most=12)
    call = f"import paceline; paceline.estimate({str(ten)!r})"
    yield timed("paceline.estimate()", "10 tasks, no history", Command([PYTHON, "-c", call]), at_most=2.5)
    given = [estimate(ten, "--data", run_rows(count)) for count in (10_000, 100_000)]
    yield from growth("estimate --data", ("10,000 rows", "100,000 rows"), *given, runs=2)

    published = Command(
        [PACELINE, "backtest", "--data", SHARED / "data/durations/agentpace", "--out", made("backtest", str)]
    )
    yield timed("backtest --out", "agentpace's 3,430 rows", published, runs=1, at_most=200)
    tests = [Command([PACELINE, "backtest", "--data", run_rows(count)]) for count in (1_000, 10_000)]
    yield from growth("backtest", ("1,000 rows", "10,000 rows"), *tests, runs=1)
