"""Run-time ranges by model and kind, and how well such ranges held. Nothing here names a project or a person."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import cast

import numpy as np
from msgspec import Struct

from paceline.facts.plans import Work
from paceline.forecast.backtest.folds import CannotRun, by_week, completed, session_of
from paceline.forecast.backtest.tracks import shipped_pre_run
from paceline.forecast.curve import PERCENTS, Range
from paceline.forecast.model import METHOD, Model
from paceline.forecast.outlook import Outlook
from paceline.forecast.terms import key_of
from paceline.forecast.vetting import as_recorded
from paceline.records import Kind, Risk, Run, Unit
from paceline.stats import percentiles

MOST_CELLS = 400
"""Of a unit: those with the most runs."""
LEAST_RUNS = 5
"""Percentiles of fewer runs than this are not given."""


class Cell(Struct):
    model: str | None
    """`None` for runs that record none."""
    kind: str
    risk: str
    runs: int
    """Completed runs of the user's, or of the given data."""
    sessions: int
    prior_runs: int
    forecast: Range
    """In seconds, for a run in a new session: what `estimate --model --kind --risk` says."""
    seen: Range | None
    """The percentiles of `runs`, each equal."""


class Coverage(Struct):
    """The share of later runs that ended within one quantile of their forecast."""

    percent: int
    by_session: float
    interval: tuple[float, float]
    """95%, for `by_session`."""
    by_run: float


class Calibration(Struct):
    """Each week's sessions were forecast from earlier ones alone, without the prior."""

    weeks: int
    sessions: int
    runs: int
    coverage: list[Coverage]


class UnitRanges(Struct):
    runs: int
    sessions: int
    prior_runs: int
    first_week: str | None
    last_week: str | None
    overall: Range
    """For a run of which nothing is known."""
    cells: list[Cell]
    cells_left_out: int
    calibration: Calibration | None
    not_calibrated: str | None
    """Why there is no `calibration`."""


class Site(Struct):
    units: dict[Unit, UnitRanges]
    path: str
    up_to_date: bool
    """Whether the page at `path` now says all this."""
    skipped: dict[str, int]
    skipped_first_at: dict[str, str]


def unit_ranges(runs: Sequence[Run], unit: Unit, model: Model) -> UnitRanges:
    ended, members, public = completed(runs, unit), defaultdict(list), Counter[tuple[str, str, str]]()
    for run in ended:
        key = key_of(run)
        members[key.model, key.kind, key.risk].append(run)
    for habit in model.prior_habits:
        public[habit.key.model, habit.key.kind, habit.key.risk] += habit.runs
    cells = sorted({*members, *+public}, key=lambda cell: (-len(members[cell]), -public[cell], cell))
    weeks = {run.week for run in ended if run.week}
    calibration, cause = None, None
    try:
        calibration = _calibration(runs, unit)
    except CannotRun as lack:
        cause = str(lack) if ended else "there are no runs of your own yet"
    return UnitRanges(
        runs=len(ended),
        sessions=len(set(map(session_of, ended))),
        prior_runs=public.total(),
        first_week=min(weeks, default=None),
        last_week=max(weeks, default=None),
        overall=_forecast(model, Work(unit)),
        cells=[_cell(model, unit, *cell, members[cell], public[cell]) for cell in cells[:MOST_CELLS]],
        cells_left_out=len(cells[MOST_CELLS:]),
        calibration=calibration,
        not_calibrated=cause,
    )


def _cell(model: Model, unit: Unit, name: str, kind: str, risk: str, runs: Sequence[Run], prior_runs: int) -> Cell:
    seconds = np.array([run.after.active_s for run in runs])
    seen = Range(*percentiles(seconds, PERCENTS).tolist()) if len(runs) >= LEAST_RUNS else None
    forecast = _forecast(model, Work(unit, cast(Kind, kind), cast(Risk, risk), name))
    return Cell(name or None, kind, risk, len(runs), len(set(map(session_of, runs))), prior_runs, forecast, seen)


def _forecast(model: Model, work: Work) -> Range:
    work = as_recorded(work, model)
    return Outlook(model, [work]).curve(work).range()


def _calibration(runs: Sequence[Run], unit: Unit) -> Calibration:
    folds = by_week(runs, unit)
    track = shipped_pre_run(folds, unit)
    by_session, by_run = track.by_session[METHOD], track.by_run[METHOD]
    coverage = [
        Coverage(percent, getattr(by_session, name), by_session.intervals[name], getattr(by_run, name))
        for percent in PERCENTS
        if (name := f"coverage{percent}")
    ]
    return Calibration(len(folds), track.sessions, track.runs, coverage)
