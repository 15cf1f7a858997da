"""What is learned from past runs of one unit, on top of a prior or from nothing."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

import numpy as np
from msgspec import Struct

from paceline.forecast.curve import CHANCES, SCORES
from paceline.forecast.effects import Effects, Sample, fit
from paceline.forecast.gaps import pauses_of
from paceline.forecast.terms import PERSONAL_TERMS, Key, key_of, log_of
from paceline.records import Run, Unit
from paceline.stats import percentiles
from paceline.tables import Floats

METHOD = "random effects"
"""The backtest's name for what this module and `outlook` do."""
TEACHING_OUTCOMES = ("completed", "interrupted")
MAX_KEYS = 1_000
"""The fit's cost grows with their square, so runs of rarer keys than these are left out."""
SHAPE_WEIGHT = 20
"""The residuals that a stretch of the shape needs before it is half their own."""
MICRODOLLARS = 10**6
"""Costs are learned in these, since no amount counts as less than one."""
OWN_GAPS = 5
"""The sessions from which a person's own gaps replace the prior's."""


class Habit(Struct, gc=False, array_like=True):
    """One way in which runs were started. Habits fill in what a plan leaves out."""

    key: Key
    project: str
    weight: float
    runs: int
    """Completed ones."""


class Observation(Struct, gc=False, array_like=True):
    key: Key
    session: str | None
    log: float
    cut_short: bool = False


class Model(Struct):
    effects: Effects
    shape: list[float]
    """The standardised residual at each of `curve.SCORES`."""
    pauses: list[float]
    """Past sessions' mean gaps between runs, in seconds."""
    prior_habits: list[Habit] = []
    habits: list[Habit] = []
    held_back: list[Observation] = []
    """Runs of the sessions that are to be forecast, which `effects` has not seen."""
    sized: bool = False
    left_out: int = 0
    """Runs whose keys were beyond `MAX_KEYS`."""


def learn(
    runs: Sequence[Run],
    unit: Unit,
    prior: Model | None = None,
    *,
    sessions: Collection[str] = (),
    sized: bool = False,
    amounts: Mapping[str, float] | None = None,
) -> Model | None:
    """`None` if there is neither a prior nor a completed run.

    Name in `sessions` those that are under way. With `amounts`, by run id, it learns those (tokens
    or millionths of a dollar) in place of seconds.
    """
    chosen = [
        run
        for run in runs
        if run.before.unit == unit and run.after.outcome in TEACHING_OUTCOMES and (amounts is None or run.id in amounts)
    ]
    keys = [key_of(run, sized) for run in chosen]
    if len(counts := Counter(keys)) > MAX_KEYS:
        common = dict(counts.most_common(MAX_KEYS))
        chosen = [run for run, key in zip(chosen, keys, strict=True) if key in common]
        keys = [key for key in keys if key in common]
    cut_short = np.array([run.after.outcome != "completed" for run in chosen], dtype=np.bool_)
    if not chosen or (prior is None and cut_short.all()):
        return prior
    logs = [log_of(run.after.active_s if amounts is None else amounts[run.id]) for run in chosen]
    held = np.array([run.before.session in sessions for run in chosen])
    # A run that names no session is a session of its own.
    sample = Sample(keys, [run.before.session or (run.id,) for run in chosen], np.array(logs), cut_short)
    effects, residuals = fit(sample, prior.effects if prior else None, held)
    pauses = pauses_of(runs) if unit == "subagent" and amounts is None else []
    return Model(
        effects,
        _shape(residuals, prior.shape if prior else SCORES),
        prior.pauses if prior and len(pauses) < OWN_GAPS else pauses,
        prior.prior_habits if prior else [],
        _habits(chosen, sample),
        [Observation(keys[i], chosen[i].before.session, logs[i], bool(cut_short[i])) for i in np.flatnonzero(held)],
        sized,
        counts.total() - len(chosen),
    )


def as_prior(model: Model) -> Model:
    """What carries over to other people: no person's own effects, and no name of a person or project."""
    effects = model.effects
    kept = [place for place, level in enumerate(effects.levels) if level[0] not in PERSONAL_TERMS]
    pooled: dict[Key, Habit] = {}
    for habit in model.habits:
        key = habit.key._replace(person="")
        total = pooled.setdefault(key, Habit(key, "", 0.0, 0))
        total.weight += habit.weight
        total.runs += habit.runs
    return Model(
        Effects(
            [effects.levels[place] for place in kept],
            effects.mean[kept],
            effects.covariance[np.ix_(kept, kept)],
            effects.variances,
        ),
        model.shape,
        model.pauses,
        [pooled[key] for key in sorted(pooled)],
    )


def _habits(runs: Sequence[Run], sample: Sample) -> list[Habit]:
    """Each session counts once for each habit, and a prolific person by the root of their sessions."""
    habits = [(key, run.before.project or "") for key, run in zip(sample.keys, runs, strict=True)]
    completed = Counter(habit for habit, cut in zip(habits, sample.cut_short.tolist(), strict=True) if not cut)
    sessions = Counter(habit for habit, _ in set(zip(habits, sample.sessions, strict=True)))
    by_person: Counter[str] = Counter()
    for (key, _), count in sessions.items():
        by_person[key.person] += count
    return [
        Habit(key, project, count / by_person[key.person] ** 0.5, completed[key, project])
        for (key, project), count in sorted(sessions.items())
    ]


def _shape(residuals: Floats, start: Sequence[float]) -> list[float]:
    """Blend each step between two scores by the residuals that fall there, so that the result still rises."""
    if len(residuals) < SHAPE_WEIGHT or residuals.std() < 1e-6:
        return list(start)
    seen = percentiles((residuals - residuals.mean()) / residuals.std(), [100 * chance for chance in CHANCES])
    counts = len(residuals) * np.diff(CHANCES)
    trust = counts / (counts + SHAPE_WEIGHT)
    steps = np.cumsum([0, *(trust * np.diff(seen) + (1 - trust) * np.diff(start))])
    middle = len(SCORES) // 2
    median = start[middle] + trust[middle] * (seen[middle] - start[middle])
    return list(map(float, steps - steps[middle] + median))
