"""The GPU counts that a user gives for benchmark runs."""

from collections.abc import Mapping, Sequence

from paceline.facts.benchmark import Benchmark
from paceline.problems import Refused
from paceline.sources.benchmarks.values import value_at

MAX_GPUS = 1_000_000
GpuCounts = int | Mapping[str, int] | None
"""One count, or counts by the name of a run or of a folder above it; the name `""` stands for the rest."""


def set_gpus(benchmarks: Sequence[Benchmark], gpus: GpuCounts) -> None:
    """A count with no name is for the runs that have none. If they all have one, it replaces those of raw runs."""
    counts = {} if gpus is None else dict(gpus) if isinstance(gpus, Mapping) else {"": gpus}
    for count in counts.values():
        if type(count) is not int or not 0 < count <= MAX_GPUS:
            raise Refused(f"--gpus must be a whole number from 1 to {MAX_GPUS:,}, not {count!r}")
    rest = counts.pop("", None)
    raw = [run for run in benchmarks if run.format != "compact"]
    unknown = [run for run in benchmarks if not run.gpus and not _is_divided(run)]
    if rest:
        for run in unknown or raw:
            _set(run, rest)
    for name, count in counts.items():
        if not (named := [run for run in benchmarks if (run in raw or run in unknown) and _is_named(run, name)]):
            raise Refused(f"--gpus {name}={count}: no run that takes a count has that name or lies in such a folder")
        for run in named:
            _set(run, count)


def _is_divided(run: Benchmark) -> bool:
    """Whether it is a compact result that has its figures per GPU already, by whatever count."""
    return run.format == "compact" and bool(value_at(run.compact, dict, "request_metrics", "throughput", "per_gpu"))


def _is_named(run: Benchmark, name: str) -> bool:
    wanted = name.replace("\\", "/").removeprefix("./").strip("/")
    return wanted in (run.name, run.repeat_of) or f"/{wanted}/" in f"{run.path.as_posix()}/"


def _set(run: Benchmark, count: int) -> None:
    if run.compact and run.gpus not in (None, count):
        run.notes.append(f"--gpus {count} replaces the {run.gpus} of the compact result beside these records.")
    run.gpus = count
