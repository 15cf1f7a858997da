"""Times whole processes beside a baseline, in turn, so that both meet the same machine."""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
WORK = Path(os.environ.get("PACELINE_BENCH_DIR", ROOT / ".bench"))
"""Generated inputs and installed peers, kept between runs."""

PYTHON = sys.executable
PACELINE = str(Path(PYTHON).with_name("paceline"))
RECORDS = "aiperf_artifacts/profile_export.jsonl"
IMPORT_NUMPY = (PYTHON, "-c", "import numpy")
CAP_S = 60


class Row(NamedTuple):
    """One line of the table. `ratio` is ours over the baseline's."""

    job: str
    input: str
    measured: str
    peak_mb: float | None = None
    baseline: str = ""
    ratio: float | None = None
    at_most: float | None = None
    at_least: float | None = None
    at_most_mb: float | None = None


class Command(NamedTuple):
    words: Sequence[object]
    env: Mapping[str, object] = {}
    stdin: bytes = b""
    before: Callable[[], object] | None = None
    """Untimed preparation for each run."""
    exits: Sequence[int] = (0,)
    says: str = ""
    """What its standard error must hold."""
    times_itself: bool = False
    """It prints its own seconds, which leave out its start-up."""
    cap_mb: int | None = None
    """Its address space, and that of each child. With it, each also gets `CAP_S` of CPU time."""


class Timing(NamedTuple):
    seconds: float
    peak_mb: float
    """Of the largest process, workers included."""


def clean_environment(home: Path) -> dict[str, str]:
    """An empty home, and none of the agents' folder variables."""
    kept = {name: value for name, value in os.environ.items() if name in ("PATH", "LANG") or "OPENBLAS" in name}
    return {**kept, "HOME": str(home), "PACELINE_HOME": str(home / "paceline")}


def _cap(megabytes: int) -> None:
    resource.setrlimit(resource.RLIMIT_AS, (megabytes * 10**6,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (CAP_S,) * 2)


def run_once(command: Command) -> Timing:
    if command.before:
        command.before()
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryFile() as feed, tempfile.TemporaryFile() as errors:
        output = errors if command.times_itself else subprocess.DEVNULL
        feed.write(command.stdin)
        feed.seek(0)
        env = clean_environment(Path(home)) | {name: str(value) for name, value in command.env.items()}
        words = [str(word) for word in command.words]
        cap = command.cap_mb and partial(_cap, command.cap_mb)
        began = time.perf_counter()
        child = subprocess.Popen(words, env=env, stdin=feed, stdout=output, stderr=errors, preexec_fn=cap)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - began
        child.returncode = os.waitstatus_to_exitcode(status)
        errors.seek(0)
        said = errors.read().decode()
        if child.returncode not in command.exits or command.says not in said or "Traceback" in said:
            raise RuntimeError(f"{words} exited {child.returncode}: {said}")
        if command.times_itself:
            seconds = float(said)
    return Timing(seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6)


def time_in_turn(*commands: Command, runs: int = 5) -> list[Timing]:
    """For each command the median time and the highest peak, after one round to warm the caches."""
    rounds = [[run_once(command) for command in commands] for _ in range(runs + 1)][1:]
    return [
        Timing(statistics.median(t.seconds for t in timings), max(t.peak_mb for t in timings))
        for timings in zip(*rounds, strict=True)
    ]


def row(job: str, input: str, ours: Timing, baseline: str, theirs: Timing, **targets: float) -> Row:
    label = f"{baseline}, {theirs.seconds:.3f} s"
    return Row(job, input, f"{ours.seconds:.3f} s", ours.peak_mb, label, ours.seconds / theirs.seconds, **targets)


def beside(job: str, input: str, ours: Command, baseline: str, theirs: Command, runs: int = 5, **targets: float) -> Row:
    mine, other = time_in_turn(ours, theirs, runs=runs)
    return row(job, input, mine, baseline, other, **targets)


def made(name: str, make: Callable[[Path], object]) -> Path:
    """The folder `name` in the work folder, filled by `make` the first time."""
    folder, marker = WORK / name, WORK / f"{name}.done"
    if not marker.exists():
        folder.mkdir(parents=True, exist_ok=True)
        make(folder)
        marker.touch()
    return folder


def workload(kind: str, *flags: object) -> Path:
    """A large input made from the real samples."""
    words = [str(flag) for flag in flags]
    tool = [PYTHON, SHARED / "tools/workload.py", kind]
    return made("".join([kind, *words]), lambda folder: subprocess.run([*tool, folder, *words], check=True))


def bare_pass(shape: str, *paths: Path) -> Command:
    """A bare typed msgspec pass over `paths` as `shape` (`module:Struct`)."""
    return Command([PYTHON, ROOT / "benchmarks/bare.py", shape, *paths], times_itself=True)


def reader(path: Path) -> Command:
    return Command([PYTHON, ROOT / "benchmarks/read.py", path])


def beside_bare(
    job: str, input: str, ours: Command, start_up: Command, bare: Command, runs: int = 7, **targets: float | None
) -> Row:
    """`start_up` is the same command on a tiny input."""
    mine, least, theirs = time_in_turn(ours, start_up, bare, runs=runs)
    label = f"bare msgspec, {theirs.seconds:.3f} s (start-up aside)"
    ratio = (mine.seconds - least.seconds) / theirs.seconds
    return Row(job, input, f"{mine.seconds:.3f} s", mine.peak_mb, label, ratio, **{"at_most": 2} | targets)


def duckdb(folder: Path) -> Command:
    """The baseline for an AIPerf workload."""
    return Command([PYTHON, SHARED / "tools/duckdb_baseline.py", folder / RECORDS])


def memory_per_row(job: str, usual: Timing, large: Timing, added_rows: int) -> Row:
    per_row = (large.peak_mb - usual.peak_mb) * 1e6 / added_rows
    return Row(job, "memory for each row added", f"{per_row:.0f} bytes", None, "200 bytes", per_row / 200, 1)
