"""Compare benchmark results."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from paceline.facts.benchmark import Benchmark
from paceline.files import StrPath, write_whole
from paceline.jobs.benchmarks.gpu_counts import GpuCounts, set_gpus
from paceline.jobs.page_file import page_path
from paceline.metrics.benchmarks.comparison import (
    Comparison,
    Configuration,
    differences,
    frontiers,
    plane,
    readings,
    usual_axis,
)
from paceline.metrics.benchmarks.configurations import ALL, configurations
from paceline.metrics.benchmarks.pareto import AXES, CURVES, NORTH_STAR, POLICIES
from paceline.metrics.benchmarks.points import Choice, Measured, Point, points_of
from paceline.metrics.request_metrics import STATS
from paceline.problems import Refused, Skipped
from paceline.sources.benchmarks.runs import read_benchmarks
from paceline.sources.registry import find

_SYNONYMS = {"median": "p50", "avg": "mean", "interactivity": "intvty", "latency": "e2el"}


def compare(
    *paths: StrPath,
    axis: str | None = None,
    percentile: int | str = 90,
    policy: str = "per-axis",
    throughput: str = "total",
    at: float | Sequence[float] = (),
    curve: str = "cubic",
    gpus: GpuCounts = None,
    group_by: str | Sequence[str] = (),
    baseline: StrPath | None = None,
    model: str | None = None,
    dataset: str | None = None,
    mixed: bool = False,
    html: StrPath | None = None,
) -> Comparison:
    """The Pareto frontier of throughput per GPU against interactivity, and whether differences are noise.

    Paths are compact results, arrays of them, or folders of a load generator's results. `gpus` is one
    count, or counts by run or folder name. The other options are those of the command.
    """
    page = page_path(html)
    stat = _one_of("percentile", f"p{percentile}" if str(percentile).isdigit() else str(percentile), STATS)
    policy, curve = _one_of("policy", policy, POLICIES), _one_of("curve", curve, CURVES)
    throughput = _one_of("throughput", throughput, ("total", "output"))
    chosen = _one_of("axis", axis, AXES) if axis else None
    values = [at] if isinstance(at, int | float) else list(dict.fromkeys(at))
    if not all(0 < value < 1e30 for value in values):
        raise Refused("--at must be a number above 0")
    skipped = Skipped()
    runs = _runs(paths, model, dataset, mixed, gpus, skipped)
    measured = list(map(Measured.of, runs))
    axis = chosen or usual_axis([run.figures["latency"] for run in measured])
    groups = configurations(runs, group_by.replace(",", " ").split() if isinstance(group_by, str) else group_by)
    noisy = points_of(measured, groups, Choice(axis, stat, throughput))
    points = [point for point, _ in noisy]
    overall = frontiers(points, policy)
    for point in points:
        point.on_frontier = point.name in overall[axis][stat]
    own = {name: frontiers([p for p in points if p.group == name], policy) for name in dict.fromkeys(groups)}
    winners = {name: tree[axis][stat] for name, tree in (own | {ALL: overall}).items()}
    result = Comparison(
        axis=axis,
        percentile=stat,
        policy=policy,
        curve=curve,
        throughput=throughput,
        models=_known(runs, lambda run: run.model),
        datasets=_known(runs, lambda run: run.dataset),
        frontier=winners[ALL],
        points=points,
        groups=[Configuration(name, winners[name], tree) for name, tree in own.items()],
        equal_interactivity=readings(winners, plane(points, axis, stat), values),
        differences=differences(points, {p.name: noise for p, noise in noisy}, _baseline(points, baseline)),
        frontiers=overall,
        notes=_notes(points, axis if not chosen else None, policy),
        skipped=skipped.counts,
        skipped_first_at=skipped.first_at,
    )
    if page:
        from paceline.render.pages.comparison import comparison_page

        write_whole(page, comparison_page(result))
    return result


def _runs(
    paths: Sequence[StrPath], model: str | None, dataset: str | None, mixed: bool, gpus: GpuCounts, skipped: Skipped
) -> list[Benchmark]:
    if not paths:
        raise Refused("give at least one result to compare")
    found = find(paths, skipped, ["benchmarks"])["benchmarks"]
    # A file that was asked for by name must not be missing from the answer.
    runs = read_benchmarks(found, skipped, ["conversation"], lenient=all(map(os.path.isdir, paths)))
    runs = _of_one("model", model, runs, mixed, skipped)
    runs = _of_one("dataset", dataset, runs, mixed, skipped)
    set_gpus(runs, gpus)
    if unknown := [run for run in runs if not run.gpus and run.format != "compact"]:
        raise Refused(
            f"{unknown[0].path}: the GPU count is unknown; give --gpus N (or --gpus {unknown[0].name}=N), "
            "or put the run's compact result beside it"
        )
    return runs


def _of_one(kind: str, wanted: str | None, runs: list[Benchmark], mixed: bool, skipped: Skipped) -> list[Benchmark]:
    """Throughput means nothing across models or datasets. A model's prefix covers its quantisations."""

    def names(run: Benchmark) -> list[object]:
        return [
            getattr(run, kind),
            *([run.compact.get("infmax_model_prefix")] if run.compact and kind == "model" else []),
        ]

    known = _known(runs, lambda run: getattr(run, kind))
    listed = ", ".join(known[:4]) + ", ..." * (len(known) > 4)
    if wanted is None:
        if len(known) > 1 and not mixed:
            raise Refused(
                f"these results are of {len(known)} {kind}s ({listed}); pick one with --{kind}, or add --mixed"
            )
        return runs
    if not (kept := [run for run in runs if wanted.lower() in (str(name).lower() for name in names(run))]):
        raise Refused(f"--{kind} {wanted}: no result is of that {kind} (found: {listed or 'none named'})")
    skipped.add(f"result of another {kind}", count=len(runs) - len(kept))
    return kept


def _known(runs: Sequence[Benchmark], name_of: Callable[[Benchmark], str | None]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(name_of, runs))))


def _one_of(option: str, given: str, choices: Sequence[str]) -> str:
    typed = given.strip().lower().replace("-", "_")
    for choice in choices:
        if choice.replace("-", "_") == _SYNONYMS.get(typed, typed):
            return choice
    raise Refused(f"--{option} {given}: choose one of {', '.join(choices)}")


def _baseline(points: Sequence[Point], name: StrPath | None) -> Point | None:
    if name is None:
        return None
    path = Path(name).resolve()
    named = [point for point in points if point.name == name] or [
        point for point in points if name and all(Path(run.path).resolve().is_relative_to(path) for run in point.runs)
    ]
    if len(named) != 1:
        some = ", ".join(point.name for point in (named or points)[:3])
        raise Refused(f"--baseline {name}: no one point has that name or path (try {some})")
    if named[0].left_off:
        raise Refused(f"--baseline {name}: {named[0].left_off}")
    return named[0]


def _notes(points: Sequence[Point], usual: str | None, policy: str) -> list[str]:
    notes = []
    if usual not in (None, NORTH_STAR):
        notes.append(f"Too few of these results have {NORTH_STAR}, so the axis is {usual}.")
    if policy != "per-axis" and not any(point.latency[NORTH_STAR] for point in points):
        notes.append(f"The {policy} policy needs {NORTH_STAR}, which no result has; use --policy per-axis.")
    return notes
