"""A run, or the mean of its repeats, as a point to compare."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from paceline.facts.benchmark import Benchmark, outcomes, profiled
from paceline.metrics.benchmarks.benchmark_report import few_samples, figures_of
from paceline.metrics.benchmarks.noise import MIN_UNITS, Noise, between_runs, within_run
from paceline.metrics.benchmarks.pareto import AXES
from paceline.metrics.request_metrics import STATS, rounded, seconds_of
from paceline.metrics.totals import totals_of
from paceline.stats import Summary, mean, positive


class RunFigures(Struct):
    name: str
    path: str
    x: float | None
    throughput_per_gpu: float | None


class Point(Struct, kw_only=True):
    name: str
    group: str
    concurrency: int | None
    gpus: int | None
    x: float | None
    """Its figure on the chosen axis at the chosen percentile."""
    throughput_per_gpu: float | None
    on_frontier: bool = False
    left_off: str | None
    """Why it can be on no frontier."""
    submission_valid: bool | None
    x_interval: tuple[float, float] | None
    throughput_interval: tuple[float, float] | None
    interval_over: str | None
    """What was resampled: `runs`, `conversations` or `requests`."""
    interval_units: int
    """How many of those there were."""
    requests: int | None
    failed: int | None
    latency: dict[str, Summary]
    """For each axis, the mean and every percentile."""
    runs: list[RunFigures]
    """One, or each repeat."""
    notes: list[str]


class Choice(NamedTuple):
    axis: str
    stat: str
    throughput: str


class Measured(NamedTuple):
    run: Benchmark
    figures: dict[str, Any]
    """Rounded, so that records and their compact result are the same point."""

    @classmethod
    def of(cls, run: Benchmark) -> "Measured":
        return cls(run, rounded(figures_of(run)))

    def under(self, choice: Choice) -> RunFigures:
        rate = self.figures.get("throughput", {}).get("per_gpu", {}).get(f"{choice.throughput}_tput_tps")
        x = self.figures["latency"][choice.axis].get(choice.stat)
        return RunFigures(self.run.name, str(self.run.path), x or None, rate or None)


def points_of(runs: Sequence[Measured], groups: Sequence[str], choice: Choice) -> list[tuple[Point, Noise]]:
    """Repeats become one point. One that cannot count is a point of its own, and is left out of their mean."""
    repeats: dict[tuple[str, str, bool], list[Measured]] = {}
    for measured, group in zip(runs, groups, strict=True):
        run = measured.run
        shared = None if _left_off(measured, choice) else run.repeat_of
        repeats.setdefault((shared or run.name, group, bool(shared)), []).append(measured)
    names = Counter(name for name, _, _ in repeats)
    return [
        _point(name if names[name] == 1 or not shared else f"{name} ({group}, repeats)", group, own, choice)
        for (name, group, shared), own in repeats.items()
    ]


def _point(name: str, group: str, repeats: Sequence[Measured], choice: Choice) -> tuple[Point, Noise]:
    first, runs = repeats[0].run, [measured.under(choice) for measured in repeats]
    xs, rates = [run.x for run in runs], [run.throughput_per_gpu for run in runs]
    notes = list(dict.fromkeys(note for measured in repeats for note in measured.run.notes))
    if len(runs) > 1:
        noise = Noise(between_runs(xs), between_runs(rates), "runs", len(runs))
    else:
        noise = _noise_within(first, choice, notes)
    x, rate = _mean(xs), _mean(rates)
    counts = [outcomes(measured.run) or (None, None) for measured in repeats]
    latency = {
        axis: {stat: _mean([m.figures["latency"][axis].get(stat) for m in repeats]) for stat in STATS} for axis in AXES
    }
    return Point(
        name=name,
        group=group,
        concurrency=first.concurrency,
        gpus=first.gpus,
        x=x,
        throughput_per_gpu=rate,
        left_off=_left_off(repeats[0], choice),
        submission_valid=first.submission_valid,
        x_interval=noise.x.around(x) if noise.x and x else None,
        throughput_interval=noise.throughput.around(rate) if noise.throughput and rate else None,
        interval_over=noise.over,
        interval_units=noise.units,
        requests=_added([successes for successes, _ in counts]),
        failed=_added([failures for _, failures in counts]),
        latency={axis: {stat: value for stat, value in stats.items() if value} for axis, stats in latency.items()},
        runs=runs,
        notes=notes,
    ), noise


def _noise_within(run: Benchmark, choice: Choice, notes: list[str]) -> Noise:
    if not len(successes := profiled(run.requests)):
        return Noise()
    noise = within_run(successes, *choice)
    if noise.units < MIN_UNITS:
        notes.append(f"No interval: it takes at least {MIN_UNITS} {noise.over}.")
    if choice.stat in few_samples(len(positive(seconds_of(successes, choice.axis)))):
        notes.append(f"{choice.stat.upper()} rests on too few requests to be steady.")
    if unknown := totals_of(successes).requests_without_usage:
        notes.append(f"Throughput is a lower bound: token counts are missing from {unknown:,} of the requests.")
    return noise


def _left_off(measured: Measured, choice: Choice) -> str | None:
    if measured.run.submission_valid is False:
        return "AIPerf marked it an invalid submission"
    if not measured.under(choice).throughput_per_gpu:
        counts = outcomes(measured.run)
        reason = "no request succeeded" if counts and not counts[0] else measured.run.absent.get("throughput")
        return f"it has no throughput per GPU{f' ({reason})' if reason else ''}"
    return None


def _added(counts: Sequence[int | None]) -> int | None:
    return None if None in counts else sum(filter(None, counts))


def _mean(values: Sequence[float | None]) -> float | None:
    """Of all the repeats, or of none."""
    if not all(values):
        return None
    return values[0] if len(values) == 1 else rounded(mean(np.array(values, np.float64)))
