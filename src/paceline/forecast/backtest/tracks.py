"""Makes every method's forecasts for the runs of a split. The shipped prior is never used: it has seen them."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from paceline.facts.plans import Work
from paceline.forecast.backtest.folds import Fold, by_first_week, completed, session_of
from paceline.forecast.backtest.rivals import BASELINES, RIVALS, seconds_of
from paceline.forecast.backtest.scores import Track, scored
from paceline.forecast.curve import LEVELS, PERCENTS, Curve
from paceline.forecast.gaps import end_of, start_of
from paceline.forecast.model import METHOD, TEACHING_OUTCOMES, Model, as_prior, learn
from paceline.forecast.outlook import Outlook
from paceline.records import Run, Unit
from paceline.stats import percentiles
from paceline.tables import Floats

PRE_RUN, IN_SESSION, ORACLE_SIZE = "pre-run", "in-session", "oracle-size"
ELAPSED_S = {f"left after {seconds} s": seconds for seconds in (30, 120, 600)}
CANDIDATES = (*RIVALS, METHOD)
"""Simplest first."""


class Forecasts(NamedTuple):
    runs: list[Run]
    folds: list[str]
    quantiles: dict[str, dict[str, Floats]]
    """By track and method, a row for each run."""

    def where(self, wanted: Callable[[Run, str], bool]) -> "Forecasts":
        rows = [row for row, pair in enumerate(zip(self.runs, self.folds, strict=True)) if wanted(*pair)]
        return Forecasts(
            [self.runs[row] for row in rows],
            [self.folds[row] for row in rows],
            {track: {name: q[rows] for name, q in methods.items()} for track, methods in self.quantiles.items()},
        )

    def tracks(self, *only: str) -> dict[str, Track]:
        seconds, sessions, tracks = seconds_of(self.runs), list(map(session_of, self.runs)), {}
        for name in only or self.quantiles:
            elapsed_s = ELAPSED_S.get(name, 0)
            if len(rows := np.flatnonzero(seconds > (elapsed_s or -1))):
                forecasts = {method: quantiles[rows] for method, quantiles in self.quantiles[name].items()}
                candidates = CANDIDATES if name in (PRE_RUN, IN_SESSION) else ()
                tracks[name] = scored(seconds[rows] - elapsed_s, [sessions[row] for row in rows], forecasts, candidates)
        return tracks


def fitted(fold: Fold, unit: Unit, sized: bool = False) -> Model:
    model = learn(fold.train, unit, sized=sized)
    assert model is not None, "every fold has completed runs to train on"
    return model


def forecasts_for(folds: Sequence[Fold], unit: Unit, split: str) -> Forecasts:
    sized = split == "time" and any(run.after.size for fold in folds for run in completed(fold.test, unit))
    parts = [_of_fold(fold, unit, split, sized) for fold in folds]
    return Forecasts(
        [run for part in parts for run in part.runs],
        [name for part in parts for name in part.folds],
        {
            track: {method: np.vstack([part.quantiles[track][method] for part in parts]) for method in methods}
            for track, methods in parts[0].quantiles.items()
        },
    )


def shipped_pre_run(folds: Sequence[Fold], unit: Unit) -> Track:
    """One method on one track, without the cost of the rest."""
    tests = [completed(fold.test, unit) for fold in folds]
    quantiles = np.vstack([_beforehand(fitted(fold, unit), test) for fold, test in zip(folds, tests, strict=True)])
    runs = [run for test in tests for run in test]
    return scored(seconds_of(runs), list(map(session_of, runs)), {METHOD: quantiles})


def _of_fold(fold: Fold, unit: Unit, split: str, sized: bool) -> Forecasts:
    train, test = completed(fold.train, unit), completed(fold.test, unit)
    model = fitted(fold, unit)
    if split == "contributor":
        model = as_prior(model)
        stages = _learning_a_person(model, fold.test, unit)
    else:
        stages = iter([(model, fold.test)])
    curves = {
        run.id: curve
        for known, runs in stages
        for session in _sessions(runs, unit)
        for run, curve in _replay(known, session)
    }
    learning = [curves[run.id] for run in test]
    others = {name: method(train, test, False) for name, method in (RIVALS | BASELINES).items()}
    quantiles = {
        PRE_RUN: {METHOD: _beforehand(model, test), **others},
        IN_SESSION: {METHOD: _left(learning, 0), **others},
    }
    if sized:
        hindsight = {name: method(train, test, True) for name, method in RIVALS.items()}
        quantiles[ORACLE_SIZE] = {METHOD: _beforehand(fitted(fold, unit, sized=True), test), **others, **hindsight}
    seconds = seconds_of(train)
    for track, elapsed_s in ELAPSED_S.items():
        longer = seconds[seconds > elapsed_s] - elapsed_s
        quantiles[track] = {
            METHOD: _left(learning, elapsed_s),
            "longer-runs": np.tile(percentiles(longer, PERCENTS) if len(longer) else np.zeros(3), (len(test), 1)),
            "minus-elapsed": np.maximum(quantiles[IN_SESSION][METHOD] - elapsed_s, 0),
        }
    return Forecasts(test, [fold.name] * len(test), quantiles)


def _learning_a_person(prior: Model, runs: Sequence[Run], unit: Unit) -> Iterator[tuple[Model, list[Run]]]:
    """As for a new user: other people's prior, then their own earlier weeks."""
    for week, members in by_first_week(runs).items():
        yield learn([run for run in runs if run.week and run.week < week], unit, prior) or prior, members


def _sessions(runs: Sequence[Run], unit: Unit) -> Iterator[list[Run]]:
    sessions: dict[str, list[Run]] = {}
    for run in runs:
        if run.before.unit == unit and run.after.outcome in TEACHING_OUTCOMES:
            sessions.setdefault(session_of(run), []).append(run)
    return iter(sessions.values())


def _replay(model: Model, session: Sequence[Run]) -> Iterator[tuple[Run, Curve]]:
    """Each run's forecast, knowing only the runs that had ended when it began."""
    works = {run.id: Work.of(run.before) for run in session}
    outlook = Outlook(model, works.values())
    to_end = sorted((run for run in session if run.offset_s is not None), key=end_of, reverse=True)
    for run in sorted(session, key=start_of):
        while to_end and end_of(to_end[-1]) <= start_of(run):
            ended = to_end.pop()
            outlook.observe(works[ended.id], ended.after.active_s, ended.after.outcome != "completed")
        yield run, outlook.curve(works[run.id])


def _beforehand(model: Model, runs: Sequence[Run]) -> Floats:
    works = [replace(Work.of(run.before, run.after.size), session=None, project=None) for run in runs]
    ranges = {work: Outlook(model, [work]).curve(work).seconds_left(0, LEVELS) for work in set(works)}
    return np.array([ranges[work] for work in works])


def _left(curves: Sequence[Curve], elapsed_s: float) -> Floats:
    return np.array([curve.seconds_left(elapsed_s, LEVELS) for curve in curves])
