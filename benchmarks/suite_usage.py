"""Grouping, prices, export and its reading, share, validate and install, on seeded stores of three sizes."""

import json
import random
import subprocess
from collections.abc import Iterator
from pathlib import Path

from harness import (
    IMPORT_NUMPY,
    PACELINE,
    Command,
    Row,
    Timing,
    bare_pass,
    beside,
    beside_bare,
    clean_environment,
    made,
    row,
    run_once,
    time_in_turn,
)

SIZES = {"small": 300, "usual": 20_000, "ten times": 200_000}
"""Requests. There is a run for every five and a session for every fifty."""
FORMS = ("jsonl", "csv", "parquet")
MODELS = ("claude-sonnet-4-5-20250929", "claude-opus-4-6", "gpt-5.4", "gemini-2.5-pro", "our-model")
NS_PER_MS = 10**6


def records(requests: int) -> Iterator[dict[str, object]]:
    draw = random.Random(requests)
    for run in range(requests // 5):
        if run % 10 == 0:
            session, at_ms = f"{draw.getrandbits(128):032x}", 1_767_225_600_000 + draw.randrange(300 * 86_400_000)
            shared = {"harness": "claude-code", "project": f"/work/p{draw.randrange(40)}", "paceline_export": 1}
        run_id, began_ms, model = f"{draw.getrandbits(63):016x}", at_ms, draw.choice(MODELS)
        for _ in range(5):
            latency_ms = draw.randrange(1000, 30_000)
            yield shared | {
                "record": "request",
                "id": f"{draw.getrandbits(63):016x}",
                "start_ns": at_ms * NS_PER_MS,
                "end_ns": (at_ms := at_ms + latency_ms) * NS_PER_MS,
                "latency_s": latency_ms / 1000,
                "model": model,
                "input_tokens": draw.randrange(3000),
                "cache_read_tokens": draw.randrange(300_000),
                "cache_write_tokens": draw.randrange(9000),
                "output_tokens": draw.randrange(1, 2000),
                "conversation": session,
                "run": run_id,
            }
        before = {"unit": draw.choice(("turn", "subagent")), "model": model, "kind": "other", "risk": "normal"}
        after = {"active_s": (at_ms - began_ms) / 1000, "outcome": "completed", "tool_calls": 4, "tool_errors": 0}
        times = {"start_ns": began_ms * NS_PER_MS, "end_ns": at_ms * NS_PER_MS, "offset_s": run % 10 * 200}
        rest = {"record": "run", "id": run_id, "session": session, "size": "S", "parallel_agents": 1}
        yield shared | before | after | times | rest


def prepared(requests: int) -> Path:
    """A home with a store, its exports and its shared rows."""

    def make(home: Path) -> None:
        with open(home / "seed.jsonl", "w") as file:
            file.writelines(json.dumps(record) + "\n" for record in records(requests))
        exports = [["export", "--out", f"work.{form}"] for form in FORMS]
        for words in (["ingest", "seed.jsonl"], *exports, ["share", "--write", "--out", "shared"]):
            subprocess.run([PACELINE, *words], cwd=home, env=clean_environment(home), check=True, capture_output=True)

    return made(f"usage-{requests}", make)


def commands(home: Path) -> dict[str, Command]:
    stored = {
        "report": ["report"],
        "report --by day,session,model --json": ["report", "--by", "day,session,model", "--json"],
        "report --by block": ["report", "--by", "block"],
        "share": ["share"],
        **{f"export, {form}": ["export", "--out", home / f"timed.{form}"] for form in FORMS},
    }
    given = {
        **{f"report on an export, {form}": ["report", home / f"work.{form}", "--json"] for form in FORMS},
        "validate": ["validate", home / "shared"],
    }
    return {
        name: Command([PACELINE, *words], {"PACELINE_HOME": home / "paceline"})
        for name, words in (stored | given).items()
    }


def rows() -> Iterator[Row]:
    homes = {size: prepared(requests) for size, requests in SIZES.items()}
    [numpy] = time_in_turn(Command(IMPORT_NUMPY))
    run_once(commands(homes["small"])["report"])
    timings: dict[str, dict[str, Timing]] = {}
    for size, home in homes.items():
        jobs = commands(home)
        # One run is enough where it takes seconds; the smaller sizes have warmed the caches.
        timed = map(run_once, jobs.values()) if size == "ten times" else time_in_turn(*jobs.values(), runs=3)
        timings[size] = dict(zip(jobs, timed, strict=True))
    labels = {size: f"{requests:,} requests" for size, requests in SIZES.items()}
    for job, small in timings["small"].items():
        usual, large = timings["usual"][job], timings["ten times"][job]
        yield row(job, labels["small"], small, "import numpy", numpy)
        yield row(job, labels["usual"], usual, "import numpy", numpy)
        yield row(job, labels["ten times"], large, "a tenth of the input", usual, at_most=12)
    large, small = homes["ten times"], homes["small"]
    bare = bare_pass("paceline.sources.runs.rules:SharedRow", large / "shared")
    yield beside_bare("validate", "40,000 run rows", commands(large)["validate"], commands(small)["validate"], bare)
    every_agent = Command([PACELINE, "install", "--yes", "--harness", "claude-code,codex,gemini-cli,opencode,cline"])
    yield beside("install", "five agents", every_agent, "import numpy", Command(IMPORT_NUMPY))
