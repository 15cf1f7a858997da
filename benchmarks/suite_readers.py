"""Formats of small records, in which a report's own arithmetic outweighs parsing: the reader alone, then all of it."""

import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import history_inputs as inputs
from harness import PACELINE, PYTHON, ROOT, Command, Row, bare_pass, beside_bare, clean_environment, made, reader
from msgspec.json import Decoder
from suite_forecasts import run_rows
from suite_proxy import journal, nemo_state, nemo_traffic
from suite_results import compact, lean, made_apart
from suite_usage import prepared

from paceline.sources.histories.cline_task import Entry, Tool, Usage
from paceline.sources.histories.opencode_session import Message, ToolState

SOURCES = "paceline.sources"
EXPORT_ROW = "paceline.facts.export_rows:ExportRow"
OPENCODE = f"{SOURCES}.histories.opencode_session"
Anything = Any


class Task:
    """Its entries, then the JSON that some of them hold as text."""

    shape = list[Entry]
    inner = {"api_req_started": Decoder(Usage).decode, "tool": Decoder(Tool).decode}

    @classmethod
    def within(cls, entries: list[Entry]) -> None:
        for entry in entries:
            if decode := cls.inner.get(entry.say):
                decode(entry.text)


class MessageOrPart(Message, gc=False):
    type: str = ""
    tool: str | None = None
    state: ToolState | None = None


def bare_sqlite(folder: Path, *columns: str) -> Command:
    return Command(
        [PYTHON, ROOT / "benchmarks/bare_sqlite.py", next(folder.rglob("*.db")), *columns], times_itself=True
    )


def exported(source: Path) -> Path:
    def make(folder: Path) -> None:
        words = [PACELINE, "export", source, "--out", folder / "export.jsonl"]
        subprocess.run(words, env=clean_environment(folder), check=True, capture_output=True)

    return made(f"exported-{source.name}", make) / "export.jsonl"


def cases() -> Iterator[tuple[str, Path, Path, Command]]:
    """A name, a large input, a tiny one, and the bare pass over the first."""
    for name, large, tiny, shape in (
        ("journal, 1,000,000 calls", journal(10**6), journal(10), f"{SOURCES}.traffic.segments:Line"),
        ("NeMo 0.3, 500,000 calls", nemo_traffic(500_000), nemo_traffic(10), f"{SOURCES}.traffic.nemo_traffic:Row"),
        ("100,000 run rows", run_rows(100_000), run_rows(100), f"{SOURCES}.runs.rows:RunRow"),
        ("export of 200,000 requests", *(prepared(n) / "work.jsonl" for n in (200_000, 300)), EXPORT_ROW),
        ("export of 1,000,000 calls", exported(journal(10**6)), exported(journal(10)), EXPORT_ROW),
        (
            "export of a benchmark, 1,000,000 requests",
            exported(lean(10**6)),
            exported(ROOT / "examples/aiperf"),
            EXPORT_ROW,
        ),
    ):
        yield name, large, tiny, bare_pass(shape, large)
    large = nemo_state(120_000)
    yield (
        "NeMo 0.2, 120,000 calls",
        large,
        nemo_state(10),
        bare_sqlite(large, f"Cache.value={SOURCES}.traffic.nemo_rows:Row"),
    )
    large = inputs.opencode(3000)
    bare = bare_sqlite(large, f"message.data={OPENCODE}:Message", f"part.data={OPENCODE}:Part")
    yield "OpenCode 1.x, 3,000 sessions", large, inputs.opencode(1), bare
    large = inputs.opencode_v2(3000)
    yield (
        "OpenCode 2.x, 3,000 sessions",
        large,
        inputs.opencode_v2(1),
        bare_sqlite(large, f"session_message.data={OPENCODE}:Message"),
    )
    large = inputs.opencode_files(1000)
    yield (
        "OpenCode's early files, 1,000 sessions",
        large,
        inputs.opencode_files(1),
        bare_pass("suite_readers:MessageOrPart", large),
    )
    large = inputs.cline_tasks(2000)
    yield "Cline's extension, 2,000 tasks", large, inputs.cline_tasks(1), bare_pass("suite_readers:Task", large)
    large, tiny = (made_apart(f"results-compact-{n}", partial(compact, count=n)) / "results.json" for n in (1000, 1))
    yield "1,000 compact results", large, tiny, bare_pass("suite_readers:Anything", large)


def rows() -> Iterator[Row]:
    for name, large, tiny, bare in cases():
        yield beside_bare("read", name, reader(large), reader(tiny), bare)
        reports = (Command([PACELINE, "report", path, "--json"]) for path in (large, tiny))
        yield beside_bare("report", name, *reports, bare, runs=3, at_most=None)
