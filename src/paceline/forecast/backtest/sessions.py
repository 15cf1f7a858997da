"""Whole sessions as plans: forecast at the start, and again when half their runs have ended."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from msgspec.structs import astuple

from paceline.facts.plans import MAX_TASKS, Task, Work
from paceline.forecast.backtest.folds import CannotRun, Fold, completed
from paceline.forecast.backtest.rivals import SESSION_RUNS, Shrunk, seconds_of
from paceline.forecast.backtest.scores import Track, scored
from paceline.forecast.backtest.tracks import fitted
from paceline.forecast.curve import PERCENTS
from paceline.forecast.gaps import by_session, end_of, gaps_between, span_of, start_of
from paceline.forecast.model import METHOD, Model
from paceline.forecast.schedule import Needs
from paceline.forecast.simulation import Simulation, usual_draws
from paceline.records import Run
from paceline.stats import percentiles

UP_FRONT, HALF_WAY, ORACLE_ORDER = "up front", "half-way", "oracle-order"


def whole_sessions(folds: Sequence[Fold], harness: str | None) -> dict[str, Track]:
    cases: dict[str, list[tuple[str, float, dict[str, Sequence[float]]]]] = {}
    for fold in folds:
        model, rival = fitted(fold, "subagent"), _Throughput(completed(fold.train, "subagent"))
        for name, session in by_session(fold.test).items():
            runs = [run for run in completed(session, "subagent") if run.before.harness == harness]
            if not SESSION_RUNS <= len(runs) <= MAX_TASKS:
                continue
            cap, ends = peak(runs), sorted(map(end_of, runs))
            human = [gap for gap in gaps_between(runs, session) if gap.human]
            first, middle = start_of(runs[0]), ends[(len(ends) - 1) // 2]
            for track, now in ((UP_FRONT, first), (HALF_WAY, middle), (ORACLE_ORDER, first)):
                if left := [run for run in runs if end_of(run) > now]:
                    actual = ends[-1] - now - sum(gap.seconds for gap in human if gap.start >= now)
                    needs = predecessors(runs) if track == ORACLE_ORDER else [()] * len(runs)
                    forecasts = {METHOD: _shipped(model, runs, needs, cap, now), **rival(left, cap)}
                    cases.setdefault(track, []).append((name, actual, forecasts))
    if not cases:
        raise CannotRun(f"no session of the time split has {SESSION_RUNS} completed runs with their offsets")
    return {
        track: scored(
            np.array([actual for _, actual, _ in rows]),
            [name for name, _, _ in rows],
            {method: np.array([forecasts[method] for _, _, forecasts in rows]) for method in rows[0][2]},
        )
        for track, rows in cases.items()
    }


def peak(runs: Sequence[Run]) -> int:
    """As recorded or, failing that, from the runs' overlaps."""
    changes = sorted([(start_of(run), 1) for run in runs] + [(end_of(run), -1) for run in runs])
    return max(run.after.parallel_agents or 0 for run in runs) or max(accumulate(step for _, step in changes))


def predecessors(runs: Sequence[Run]) -> list[tuple[int, ...]]:
    """For each run, the places of those that had ended when it began, less any that one of those came after."""
    by_end = sorted(range(len(runs)), key=lambda place: end_of(runs[place]))
    ends = [end_of(runs[place]) for place in by_end]
    latest_start = [0.0, *accumulate((start_of(runs[place]) for place in by_end), max)]
    counts = (bisect_right(ends, start_of(run)) for run in runs)
    return [tuple(by_end[bisect_right(ends, latest_start[count]) : count]) for count in counts]


def _shipped(model: Model, runs: Sequence[Run], needs: Needs, cap: int, now: float) -> Sequence[float]:
    tasks = []
    for number, run in enumerate(runs):
        done = end_of(run) <= now
        elapsed_s = run.after.active_s if done else now - start_of(run) if start_of(run) < now else None
        tasks.append(Task(str(number), Work.of(run.before), tuple(needs[number]), done, elapsed_s))
    simulation = Simulation(tasks, {"subagent": model}, usual_draws(len(tasks)))
    return astuple(simulation.total_range(simulation.totals(simulation.starts(cap))))


class _Throughput:
    """agentpace's total, from its description: the longest run, or all work over a resampled parallelism."""

    def __init__(self, train: Sequence[Run]) -> None:
        self._runs = Shrunk(train)
        self._median = float(percentiles(seconds_of(train), [50])[0])
        self._parallelism: dict[int, list[float]] = {}
        for runs in by_session(train).values():
            if len(runs) >= SESSION_RUNS:
                self._parallelism.setdefault(peak(runs), []).append(seconds_of(runs).sum() / span_of(runs))

    def __call__(self, runs: Sequence[Run], cap: int) -> dict[str, Sequence[float]]:
        generator, draws = np.random.default_rng(0), usual_draws(len(runs))
        nearest = max((peak for peak in self._parallelism if peak <= cap), default=0)
        parallelism = generator.choice(self._parallelism.get(nearest, [1.0]), draws)
        seconds = self._runs.draw_runs(runs, draws, generator)
        totals = np.maximum(seconds.max(axis=0), seconds.sum(axis=0) / parallelism)
        return {
            "shrunk": percentiles(totals, PERCENTS).tolist(),
            "sum-of-medians": [self._median * len(runs) / cap] * 3,
        }
