"""Agents' histories and the store: beside ccusage, beside `import numpy` and beside a bare pass."""

import itertools
import json
import shutil
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

import history_inputs as inputs
from harness import (
    IMPORT_NUMPY,
    PACELINE,
    WORK,
    Command,
    Row,
    bare_pass,
    beside,
    beside_bare,
    made,
    reader,
    row,
    time_in_turn,
    workload,
)

CCUSAGE = "ccusage@20.0.24"
SCRATCH = WORK / "history-scratch"
SOURCES = "paceline.sources.histories"
_turn_numbers = itertools.count(0xF000)


def rows() -> Iterator[Row]:
    shutil.rmtree(SCRATCH, ignore_errors=True)
    yield from beside_ccusage()
    yield from hook()
    yield from readers()
    yield from stored_runs()


def ccusage() -> Path:
    """Its native program, without the start-up of Node."""
    folder = made("ccusage", lambda to: subprocess.run(["npm", "install", "--prefix", to, CCUSAGE], check=True))
    program = next(folder.glob("node_modules/@ccusage/*/bin/ccusage"))
    program.chmod(0o755)
    return program


def appending(path: Path) -> Callable[[], None]:
    def append() -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.write(inputs.renamed(inputs.sample_session(), next(_turn_numbers)))

    return append


def beside_ccusage() -> Iterator[Row]:
    home, store, grown = workload("claude", "--copies", 60), SCRATCH / "store", SCRATCH / "grown"
    # The file that grows is in a second folder, so that the workload stays as it was made.
    own = {"CLAUDE_CONFIG_DIR": f"{home / '.claude'},{grown}", "PACELINE_HOME": store}
    grow = appending(grown / "projects/p/s.jsonl")
    grow()
    plain = SCRATCH / "plain"
    plain.mkdir()
    (plain / "transcripts").symlink_to(home / ".claude/projects")
    first = Command([PACELINE, "ingest"], own, before=lambda: shutil.rmtree(store, ignore_errors=True))
    repeat = Command([PACELINE, "report", "--json"], own, before=grow)
    peer = Command([ccusage(), "claude", "daily", "--offline", "--json"], {"HOME": home})
    theirs, by_path, ingest = time_in_turn(peer, report(home), first, runs=3)
    (again,) = time_in_turn(repeat)
    size, limit = "Claude Code, 1 GB in 10,380 files", {"at_most_mb": 300}
    yield row("report PATH", size, by_path, "ccusage", theirs, at_most=1, **limit)
    yield row("first ingest", size, ingest, "ccusage", theirs, at_most=1.5, **limit)
    yield row("repeat report, one file grown", size, again, "ccusage", theirs, at_most=0.25, **limit)
    bare = bare_pass(f"{SOURCES}.claude_code_lines:Line", home)
    yield from against_bare("Claude Code, 1 GB", home, bare)
    yield from against_bare("Claude Code, 1 GB, in a plain folder", plain, bare)


def hook() -> Iterator[Row]:
    transcript = SCRATCH / "hook.jsonl"
    shutil.copyfile(next(inputs.one_transcript(50).rglob("*.jsonl")), transcript)
    event = json.dumps({"hook_event_name": "Stop", "transcript_path": str(transcript)}).encode()
    ours = Command([PACELINE, "ingest", "--hook"], {"PACELINE_HOME": SCRATCH / "hooked"}, event, appending(transcript))
    yield beside("ingest --hook", "one new turn in 50 MB", ours, "import numpy", Command(IMPORT_NUMPY), at_most=2)


def report(home: Path) -> Command:
    return Command([PACELINE, "report", home, "--json"])


def against_bare(input: str, home: Path, bare: Command, agent: str = "claude-code") -> Iterator[Row]:
    small = inputs.copies(agent, 1)
    yield beside_bare("read", input, reader(home), reader(small), bare, runs=3)
    yield beside_bare("report PATH", input, report(home), report(small), bare, runs=3)


def readers() -> Iterator[Row]:
    for agent, count, shape in (
        ("codex", 12, "codex_lines:Line"),
        ("gemini-cli", 12, "gemini_cli:Line"),
        ("cline", 400, "cline:Conversation"),
        ("opencode", 300, ""),
    ):
        usual, large = (inputs.copies(agent, n) if shape else inputs.opencode(n) for n in (count, 10 * count))
        input = f"{agent}, {sum(path.stat().st_size for path in large.rglob('*') if path.is_file()) / 1e6:,.0f} MB"
        if shape:
            paths = [large] if agent == "cline" else [large, *large.rglob("*.json")]
            yield from against_bare(input, large, bare_pass(f"{SOURCES}.{shape}", *paths), agent)
        yield beside("report PATH", input, report(large), "a tenth of it", report(usual), runs=2, at_most=12)
    for shape, words in (("plain", "one file"), ("long", "lines of 8 MB"), ("gzip", "one gzip file")):
        home = inputs.one_transcript(300, shape)
        bare = bare_pass(f"{SOURCES}.claude_code_lines:Line", home)
        yield from against_bare(f"Claude Code, 300 MB, {words}", home, bare)


def stored_runs() -> Iterator[Row]:
    for count, input in ((1, "255 runs"), (6, "1,530 runs"), (60, "15,300 runs")):
        home = workload("claude", "--copies", count)
        own = {"HOME": home, "PACELINE_HOME": SCRATCH / f"runs-{count}"}
        jobs = {"ingest": [], "runs": [], "turns": [], "label": ["last", "--kind", "docs"]}
        commands = [Command([PACELINE, name, *words], own) for name, words in jobs.items()]
        numpy, *timings = time_in_turn(Command(IMPORT_NUMPY), *commands, runs=2)
        for name, timing in zip(jobs, timings, strict=True):
            yield row(f"{name}", f"{input}, nothing new", timing, "import numpy", numpy)
