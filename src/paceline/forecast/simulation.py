"""Draws the lengths of what is left of a plan, and schedules them."""

from collections.abc import Mapping, Sequence

import numpy as np

from paceline.facts.plans import Task, Work, dependency_order
from paceline.forecast.curve import CHANCES, PERCENTS, SCORES, Curve, Range
from paceline.forecast.effects import coded
from paceline.forecast.model import Model
from paceline.forecast.normal import score_of
from paceline.forecast.outlook import Outlook
from paceline.forecast.schedule import capped_starts, earliest_starts, longest_chains
from paceline.forecast.terms import log_of
from paceline.records import Unit
from paceline.stats import percentiles
from paceline.tables import Floats

SEED = 0


def usual_draws(tasks: int) -> int:
    """Fewer for a long plan, whose total varies less from draw to draw."""
    return min(4_000, max(200, 500_000 // tasks))


def ranges_of(draws: Floats) -> list[Range]:
    """One for each row."""
    return [Range(*row) for row in percentiles(np.atleast_2d(draws), PERCENTS).tolist()]


class Simulation:
    """The tasks that are not done, as rows in an order that does not depend on how the plan lists them."""

    def __init__(self, tasks: list[Task], models: Mapping[Unit, Model], draws: int, seed: int = SEED) -> None:
        self._generator = np.random.default_rng(seed)
        self._scores = score_of((np.arange(draws) + 0.5) / draws)
        outlooks = _outlooks(tasks, models)
        taught = {seen.session for model in models.values() for seen in model.held_back}
        curves = _learn_from_progress(tasks, outlooks, taught)
        self.ranges = [
            Range(0.0, 0.0, 0.0) if task.done else curve.time_left(task.elapsed_s or 0.0)
            for task, curve in zip(tasks, curves, strict=True)
        ]
        """For each of the plan's tasks, by itself."""
        self.places = _by_urgency(tasks, self.ranges)
        """Each row's place in the plan."""
        self._tasks = [tasks[place] for place in self.places]
        rows = {place: row for row, place in enumerate(self.places)}
        self._needs = [sorted(rows[place] for place in _awaited(task) if place in rows) for task in self._tasks]
        self._curves = [curves[place] for place in self.places]
        tables = [
            np.log(np.maximum(curve.seconds_left(task.elapsed_s, CHANCES), 1e-3)) if task.elapsed_s else curve.log_s
            for task, curve in zip(self._tasks, self._curves, strict=True)
        ]
        self.lengths = self._drawn(outlooks, tables)
        self._holds = self.lengths.copy()
        if "subagent" in models and (pauses := models["subagent"].pauses):
            delegated = [row for row, task in enumerate(self._tasks) if task.work.unit == "subagent"]
            self._holds[delegated] += np.array(pauses)[self._generator.permutation(draws) * len(pauses) // draws]
        self._earliest = earliest_starts(self._needs, self._holds)

    def starts(self, cap: int) -> Floats:
        if cap >= len(self._tasks):
            return self._earliest
        return capped_starts(self._needs, self._holds, cap, sum(task.elapsed_s is not None for task in self._tasks))

    def waited(self, starts: Floats) -> bool:
        """Whether any task ever waited for an agent."""
        return not np.array_equal(starts, self._earliest)

    def chance_within(self, seconds: float, totals: Floats) -> float:
        if len(self._tasks) == 1:
            return self._curves[0].chance_within(seconds, self._tasks[0].elapsed_s or 0.0)
        return float((totals <= seconds).mean())

    def totals(self, starts: Floats) -> Floats:
        return np.asarray((starts + self.lengths).max(axis=0, initial=0))

    def total_range(self, totals: Floats) -> Range:
        """Each task's own range is exact, so chance in the draws may not put the total below it."""
        alone = [self.ranges[place] for place in self.places]
        both = alone if len(alone) == 1 else [*alone, *ranges_of(totals)]
        return Range(max(r.p50 for r in both), max(r.p80 for r in both), max(r.p90 for r in both))

    def longest_chains(self) -> tuple[Floats, list[int]]:
        if not self._tasks:
            return np.zeros(0), []
        return longest_chains(self._needs, self._earliest, self.lengths, self._holds)

    def sums(self, models: Mapping[Unit, Model]) -> Floats:
        """What the rest of the plan uses of the amount that `models` learned. A running task has used its share."""
        outlooks = _outlooks(self._tasks, models)
        curves = _curves(self._tasks, outlooks)
        amounts = self._drawn(outlooks, [curves[task.work].log_s for task in self._tasks])
        for row, task in enumerate(self._tasks):
            if task.elapsed_s:
                amounts[row] *= self.lengths[row] / self._curves[row].range().p50
        return np.asarray(amounts.sum(axis=0))

    def _drawn(self, outlooks: Mapping[Unit, Outlook], tables: Sequence[Sequence[float] | Floats]) -> Floats:
        """Correlated normal scores, each read off its task's table, which ends where the chances do."""
        scores = self._normals(len(self._tasks))
        for unit, outlook in outlooks.items():
            rows = [row for row, task in enumerate(self._tasks) if task.work.unit == unit]
            if rows:
                sorts, codes = coded(self._tasks[row].work for row in rows)
                loadings, alone = outlook.dependence(sorts)
                scores[rows] = (loadings @ self._normals(len(sorts)))[codes] + alone[codes, None] * scores[rows]
        for row, table in zip(scores, tables, strict=True):
            row[:] = np.interp(row, SCORES, table)
        return np.exp(scores, out=scores)

    def _normals(self, rows: int) -> Floats:
        """Each row is the same evenly spread scores in an order of its own, which steadies the quantiles."""
        scores = np.tile(self._scores, (rows, 1))
        return self._generator.permuted(scores, axis=1, out=scores)


def _outlooks(tasks: Sequence[Task], models: Mapping[Unit, Model]) -> dict[Unit, Outlook]:
    return {
        unit: Outlook(models[unit], sorted({task.work for task in tasks if task.work.unit == unit}, key=repr))
        for unit in sorted({task.work.unit for task in tasks})
    }


def _curves(tasks: Sequence[Task], outlooks: Mapping[Unit, Outlook]) -> dict[Work, Curve]:
    return {work: outlooks[work.unit].curve(work) for work in {task.work for task in tasks}}


def _learn_from_progress(
    tasks: Sequence[Task], outlooks: Mapping[Unit, Outlook], taught: set[str | None]
) -> list[Curve]:
    """Each task's whole length, given the others' progress. The sessions in `taught` are in the history already."""
    timed = sorted((task for task in tasks if task.elapsed_s is not None), key=lambda task: task.id)
    ended: dict[Work, list[float]] = {}
    for task in timed:
        if task.done and task.work.session not in taught:
            ended.setdefault(task.work, []).append(log_of(task.elapsed_s or 0.0))
    for work, logs in ended.items():
        outlooks[work.unit].observe(work, float(np.exp(np.mean(logs))), runs=len(logs))
    # A running task's own time left is conditional on its elapsed time, which must not count twice.
    running = [task for task in timed if not task.done]
    before = _curves(running, outlooks)
    for task in running:
        outlooks[task.work.unit].observe(task.work, task.elapsed_s or 0.0, cut_short=True)
    after = _curves(tasks, outlooks)
    return [(after if task.done or task.elapsed_s is None else before)[task.work] for task in tasks]


def _awaited(task: Task) -> tuple[int, ...]:
    return task.depends_on if task.elapsed_s is None and not task.done else ()


def _by_urgency(tasks: list[Task], ranges: Sequence[Range]) -> list[int]:
    """Running tasks first, then those with the most work behind them, which puts each before its followers."""
    behind = [0.0] * len(tasks)
    depth = [0] * len(tasks)
    for place in reversed(dependency_order(tasks)):
        behind[place] += ranges[place].p50
        for earlier in _awaited(tasks[place]):
            behind[earlier] = max(behind[earlier], behind[place])
            depth[earlier] = max(depth[earlier], depth[place] + 1)
    return sorted(
        (place for place, task in enumerate(tasks) if not task.done),
        key=lambda place: (tasks[place].elapsed_s is None, -round(behind[place], 6), -depth[place], tasks[place].id),
    )
