"""The forecast for a plan. Durations are in seconds from now."""

from collections.abc import Mapping

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple, replace

from paceline.facts.plans import Plan, Task
from paceline.forecast.curve import Range
from paceline.forecast.model import MICRODOLLARS, Model
from paceline.forecast.simulation import Simulation, ranges_of
from paceline.forecast.vetting import as_recorded, cell_name, in_words, runs_like, unpriced_models, warnings_for
from paceline.records import Unit
from paceline.stats import percentiles

_NOTHING = Range(0.0, 0.0, 0.0)


class TaskEstimate(Struct):
    id: str
    p50: float
    """The task by itself; for one that is running, the time left."""
    p80: float
    p90: float
    description: str
    """`cell` in words."""
    cell: str
    n: int
    """Completed runs of the user's, or of the given data, that agree with all of `cell`."""
    n_prior: int
    """Such runs behind the shipped prior."""
    criticality: float
    """How often it is on the longest chain of dependencies."""
    status: str
    depends_on: list[str]
    start: Range
    finish: Range


class Human(Struct, omit_defaults=True):
    status: str
    included_in_total: bool
    per_turn_p50: float | None = None
    per_turn_p80: float | None = None
    per_turn_p90: float | None = None


class Deadline(Struct):
    seconds: float
    chance: float
    chance_with_one_more_agent: float


class Estimate(Struct, kw_only=True):
    p50: float
    p80: float
    p90: float
    deadline: Deadline | None
    one_more_agent: Range
    """The total with `agent_cap` + 1."""
    tokens: Range | None
    """Without cache reads."""
    cost_usd: Range | None
    tasks: list[TaskEstimate]
    critical_path: list[str]
    agent_cap: int
    effective_parallelism: float
    """The median of work over elapsed time. Gaps between runs can put it below 1."""
    rows_used: int
    """Completed runs of the user's, or of the given data."""
    prior_rows: int
    warnings: list[str]
    human: Human
    draws: int
    seed: int
    skipped: dict[str, int] = {}
    skipped_first_at: dict[str, str] = {}


def estimate_plan(
    plan: Plan,
    models: Mapping[Unit, Model],
    draws: int,
    seed: int,
    *,
    deadline_s: float | None = None,
    tokens: Mapping[Unit, Model] | None = None,
    microdollars: Mapping[Unit, Model] | None = None,
    waits: Range | None = None,
) -> Estimate:
    recorded = {work: as_recorded(work, models[work.unit]) for work in dict.fromkeys(task.work for task in plan.tasks)}
    tasks = [replace(task, work=recorded[task.work]) for task in plan.tasks]
    warnings = plan.warnings + warnings_for(recorded, models)
    if microdollars and (unpriced := unpriced_models(recorded.values(), microdollars)):
        warnings.append(f"no cost is given, since you have no priced run of {unpriced}")
        microdollars = None
    simulation = Simulation(tasks, models, draws, seed)
    starts = simulation.starts(plan.agent_cap)
    totals = simulation.totals(starts)
    eased = simulation.totals(simulation.starts(plan.agent_cap + 1)) if simulation.waited(starts) else totals
    total = simulation.total_range(totals)
    criticality, path = simulation.longest_chains()
    alone = len(simulation.places) == 1
    finishes = [total] if alone else ranges_of(starts + simulation.lengths)
    timings = dict(
        zip(simulation.places, zip(criticality.tolist(), ranges_of(starts), finishes, strict=True), strict=True)
    )
    cells = {work: (in_words(work), cell_name(work), *runs_like(work, models[work.unit])) for work in recorded.values()}
    estimates = []
    for place, (task, own) in enumerate(zip(tasks, simulation.ranges, strict=True)):
        share, start, finish = timings.get(place, (0.0, _NOTHING, _NOTHING))
        needs = [tasks[earlier].id for earlier in sorted(task.depends_on)]
        estimates.append(
            TaskEstimate(
                task.id, own.p50, own.p80, own.p90, *cells[task.work], share, _status(task), needs, start, finish
            )
        )
    deadline = None
    if deadline_s is not None:
        chance = simulation.chance_within(deadline_s, totals)
        deadline = Deadline(deadline_s, chance, max(chance, simulation.chance_within(deadline_s, eased)))
    parallelism = percentiles(simulation.lengths.sum(axis=0) / np.maximum(totals, 1e-9), [50])
    return Estimate(
        p50=total.p50,
        p80=total.p80,
        p90=total.p90,
        deadline=deadline,
        # An agent more can be left idle, so it never costs time.
        one_more_agent=Range(*map(min, astuple(total), astuple(simulation.total_range(eased)))),
        tokens=ranges_of(simulation.sums(tokens).round())[0] if tokens else None,
        cost_usd=ranges_of(simulation.sums(microdollars) / MICRODOLLARS)[0] if microdollars else None,
        tasks=estimates,
        critical_path=[tasks[simulation.places[row]].id for row in path],
        agent_cap=plan.agent_cap,
        effective_parallelism=float(parallelism[0]),
        rows_used=sum(habit.runs for model in models.values() for habit in model.habits),
        prior_rows=sum(habit.runs for model in models.values() for habit in model.prior_habits),
        warnings=warnings,
        human=Human("measured", False, *astuple(waits)) if waits else Human("not measured", False),
        draws=draws,
        seed=seed,
    )


def _status(task: Task) -> str:
    return "done" if task.done else "todo" if task.elapsed_s is None else "running"
