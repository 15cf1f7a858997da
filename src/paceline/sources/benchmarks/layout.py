"""What the folders around a result say: its name, its sweep, and whether it is a repeat.

AIPerf writes a sweep as `concurrency_N/`, repeats as `profile_runs/run_0001/`, and both as
`profile_runs/trial_0001/concurrency_N/` or `concurrency_N/profile_runs/trial_0001/`.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from paceline.facts.benchmark import Benchmark
from paceline.sources.benchmarks.artifacts import ARTIFACTS

Parts = tuple[str, ...]


_EXTENSION = re.compile(r"(\.jsonl?)?(\.gz|\.zst)?$", re.IGNORECASE)
_DIGITS = re.compile(r"([0-9]+)")
_VARIED = re.compile(r"(?:concurrency|rate|run|trial)_[0-9.]+")
_LOAD = re.compile(r"(?:^|__)(?:concurrency|request_rate|rate)_[\d.]+")


class Place(NamedTuple):
    configuration: Parts
    repeat: str
    sweep: Parts


def stem(path: Path) -> str:
    return _EXTENSION.sub("", path.name) or path.name


def natural_order(paths: Sequence[Path]) -> list[Path]:
    """As given, but with `concurrency_2` before `concurrency_10`."""
    pieces = {path: _DIGITS.split(str(path)) for path in paths}
    first: dict[str, int] = {}
    for split in pieces.values():
        first.setdefault("".join(split[::2]), len(first))
    return sorted(paths, key=lambda path: (first["".join(pieces[path][::2])], list(map(int, pieces[path][1::2]))))


def result_folder(records: Path) -> Path:
    """The folder that holds `aiperf_artifacts`, else the records' own."""
    return next((folder.parent for folder in list(records.parents)[:2] if folder.name == ARTIFACTS), records.parent)


def place_of(path: Path, number: int | None = None) -> Place:
    """`number` tells apart the runs of one file."""
    parts = [part for part in path.parent.parts if part != ARTIFACTS]
    repeat = ""
    for at in range(max(len(parts) - 3, 0), len(parts) - 1):
        if parts[at] == "profile_runs":
            repeat, parts = parts[at + 1], parts[:at] + parts[at + 2 :]
            break
    own = [] if stem(path) == "profile_export" else [stem(path)]
    parts += own
    if number is not None:
        return Place((*parts[:-1], f"{parts[-1]}#{number}"), repeat, tuple(parts))
    # The load is in the run's own name or, if its file has a name of its own, in its folder's.
    near = parts[-1 - len(own) :]
    if not any(map(_LOAD.search, near)):
        return Place(tuple(parts), repeat, tuple(parts[:-1]))
    others = filter(None, (_LOAD.sub("", part).strip("_") for part in near))
    return Place(tuple(parts), repeat, (*parts[: -len(near)], *others))


def variation(name: str) -> tuple[str, ...]:
    """Which run of a sweep or of repeats a name stands for; empty for neither."""
    return tuple(_VARIED.findall(name))


def give_names(benchmarks: Sequence[Benchmark]) -> None:
    sharing, seen = Counter(benchmark.path for benchmark in benchmarks), Counter[Path]()
    places = []
    for benchmark in benchmarks:
        seen[benchmark.path] += 1
        places.append(place_of(benchmark.path, seen[benchmark.path] if sharing[benchmark.path] > 1 else None))
    names, sweeps = _shortest(place.configuration for place in places), _shortest(place.sweep for place in places)
    for benchmark, place in zip(benchmarks, places, strict=True):
        benchmark.name = "/".join(filter(None, [names[place.configuration], place.repeat]))
        benchmark.repeat_of = names[place.configuration] if place.repeat else None
        benchmark.sweep = sweeps[place.sweep]


def tell_apart(benchmarks: Sequence[Benchmark]) -> None:
    taken = Counter[str]()
    for benchmark in benchmarks:
        taken[benchmark.name] += 1
        if (number := taken[benchmark.name]) > 1:
            benchmark.name += f" ({number})"
            benchmark.repeat_of = benchmark.repeat_of and f"{benchmark.repeat_of} ({number})"


def _shortest(paths: Iterable[Parts]) -> dict[Parts, str]:
    """As few trailing parts as keep different paths apart, less those at the end that all share."""
    distinct = set(paths)
    depth = 1
    while len({parts[-depth:] for parts in distinct}) < len(distinct):
        depth += 1
    shared = 0
    while shared < depth - 1 and len({parts[-shared - 1 :] for parts in distinct}) == 1:
        shared += 1
    return {parts: "/".join(parts[-depth:][: -shared or None]) for parts in distinct}
