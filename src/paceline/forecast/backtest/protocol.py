"""Runs every split for one unit, selects a method by the rule, and lists where the shipped one loses."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from paceline.forecast.backtest.folds import CannotRun, by_week, completed, leaving_out, session_of
from paceline.forecast.backtest.results import Cell, Data, Forecast, Loss, Selection, Slice, Split, UnitBacktest
from paceline.forecast.backtest.rivals import RIVALS, seconds_of
from paceline.forecast.backtest.scores import Track, pinball, session_weights
from paceline.forecast.backtest.sessions import whole_sessions
from paceline.forecast.backtest.tracks import CANDIDATES, IN_SESSION, PRE_RUN, Forecasts, forecasts_for
from paceline.forecast.curve import PERCENTS, Range
from paceline.forecast.model import METHOD
from paceline.records import Run, Unit
from paceline.stats import percentiles, weighted_median
from paceline.words.model_names import model_family

LOCK_AFTER = "2026-W45"
"""The last week on which the shipped method was chosen."""
HOLDOUT_SESSIONS = 20
HEADLINE_HARNESS = "claude-code"
MOST_LISTED = 12
CELL_RUNS = 20
TIME, POOLED, WITHOUT_LARGEST, HOLDOUT, SESSIONS = (
    "time",
    "time, all harnesses",
    "time, without the largest project",
    "locked holdout",
    "whole sessions",
)
LEFT_OUT = ("project", "contributor", "harness")


def backtest_unit(runs: Sequence[Run], unit: Unit, lock_after: str | None) -> tuple[UnitBacktest, list[Forecast]]:
    """With no `lock_after` it is `LOCK_AFTER`, unless all the data is later: then nothing is locked."""
    runs = [run for run in runs if unit == "subagent" or run.before.unit == unit]
    result = UnitBacktest(_data([run for run in runs if run.before.unit == unit], unit), None, None, [], {}, {}, [], [])
    lines: list[Forecast] = []
    try:
        lines = _over_time(runs, unit, lock_after, result)
    except CannotRun as cause:
        result.splits[TIME] = Split(could_not_run=str(cause))
    for field in LEFT_OUT:
        try:
            folds = leaving_out(runs, unit, field)
            result.splits[field] = Split(len(folds), forecasts_for(folds, unit, field).tracks())
        except CannotRun as cause:
            result.splits[field] = Split(could_not_run=str(cause))
    result.selections = [
        select(split, track, result.splits[split].tracks[track])
        for split in (TIME, POOLED)
        for track in (IN_SESSION, PRE_RUN)
        if split in result.splits and result.splits[split].tracks
    ]
    result.losses = list(_losses(result.splits))
    return result, lines


def select(split: str, name: str, track: Track) -> Selection:
    scores = track.by_session
    lowest = min(CANDIDATES, key=lambda method: scores[method].pinball)
    level = [method for method in CANDIDATES if method == lowest or scores[method].intervals["minus_lowest"][0] <= 0]
    return Selection(split, name, level[0], lowest, [method for method in level if method != lowest])


def _over_time(runs: Sequence[Run], unit: Unit, lock_after: str | None, result: UnitBacktest) -> list[Forecast]:
    folds = by_week(runs, unit)
    result.lock_after = lock_after or (LOCK_AFTER if folds[0].name <= LOCK_AFTER else None)
    last_open = result.lock_after or folds[-1].name
    everything = forecasts_for(folds, unit, TIME)
    pooled, locked = (
        everything.where(lambda _, week: week <= last_open),
        everything.where(lambda _, week: week > last_open),
    )
    harnesses = Counter(run.before.harness for run in pooled.runs or everything.runs)
    harness = result.harness = HEADLINE_HARNESS if HEADLINE_HARNESS in harnesses else harnesses.most_common(1)[0][0]
    headline = pooled.where(lambda run, _: run.before.harness == harness)
    splits = result.splits
    splits[TIME] = _split(headline, f"every week that could be scored is after {last_open}, and so is locked", ())
    if pooled.runs:
        projects = Counter(run.before.project for run in completed(runs, unit) if run.before.project)
        ranks = {name: rank for rank, name in enumerate(sorted(projects, key=lambda name: (-projects[name], name)), 1)}
        rest = headline.where(lambda run, _: bool(ranks) and ranks.get(run.before.project or "") != 1)
        splits[POOLED] = _split(pooled)
        splits[WITHOUT_LARGEST] = _split(rest, "no other project has a scored run")
        if unit == "subagent":
            try:
                open_folds = [fold for fold in folds if fold.name <= last_open]
                splits[SESSIONS] = Split(len(open_folds), whole_sessions(open_folds, harness))
            except CannotRun as cause:
                splits[SESSIONS] = Split(could_not_run=str(cause))
        result.cells = _cells(headline)
        result.slices = {
            "week": _slices(headline, lambda _, week: week),
            "harness": _slices(pooled, _harness_of),
            "project": _slices(headline, lambda run, _: _rank_name(ranks.get(run.before.project or ""))),
        }
    if (count := len(set(map(session_of, locked.runs)))) >= HOLDOUT_SESSIONS:
        splits[HOLDOUT] = _split(locked)
        result.slices["harness, locked holdout"] = _slices(locked, _harness_of)
    elif result.lock_after:
        splits[HOLDOUT] = Split(
            could_not_run=f"it needs {HOLDOUT_SESSIONS} sessions after {last_open}, and has {count}"
        )
    else:
        splits[HOLDOUT] = Split(could_not_run=f"every scored week is after {LOCK_AFTER}, so none was locked")
    shown = everything.where(lambda run, _: run.before.harness == harness)
    return [
        Forecast(track, unit, run.before.session, _plain(run.offset_s), _plain(run.after.active_s) or 0, *quantiles)
        for track in (PRE_RUN, IN_SESSION)
        for run, quantiles in zip(shown.runs, shown.quantiles[track][METHOD].tolist(), strict=True)
    ]


def _split(forecasts: Forecasts, if_empty: str = "", tracks: Sequence[str] = (PRE_RUN, IN_SESSION)) -> Split:
    if not forecasts.runs:
        return Split(could_not_run=if_empty)
    return Split(len(set(forecasts.folds)), forecasts.tracks(*tracks))


def _slices(forecasts: Forecasts, name_of: Callable[[Run, str], str]) -> list[Slice]:
    names = np.array(list(map(name_of, forecasts.runs, forecasts.folds)), dtype=object)
    seconds, before = seconds_of(forecasts.runs), forecasts.quantiles[PRE_RUN]
    methods = {PRE_RUN: before[METHOD], IN_SESSION: forecasts.quantiles[IN_SESSION][METHOD]}
    methods |= {method: before[method] for method in ("shrunk", "global-median")}
    slices = []
    for name in sorted(set(names), key=lambda name: (len(name) * name[0].isdigit(), name)):
        rows = np.flatnonzero(names == name)
        sessions = [session_of(forecasts.runs[row]) for row in rows]
        actual, shipped, weights = seconds[rows], before[METHOD][rows], session_weights(sessions)
        losses = {method: float(np.average(pinball(actual, q[rows]), weights=weights)) for method, q in methods.items()}
        covered = actual <= shipped[:, 1]
        coverages = float(np.average(covered, weights=weights)), float(covered.mean())
        width = weighted_median(shipped[:, 2] / shipped[:, 0], weights)
        slices.append(Slice(name, len(set(sessions)), len(rows), losses, *coverages, width))
    return slices


def _cells(forecasts: Forecasts) -> list[Cell]:
    names = [f"{run.before.kind}, {model_family(run.before.model or '')}" for run in forecasts.runs]
    seconds, shipped = seconds_of(forecasts.runs), forecasts.quantiles[PRE_RUN][METHOD]
    cells: list[Cell] = []
    for name, count in Counter(sorted(names)).most_common(MOST_LISTED):
        if count >= CELL_RUNS or not cells:
            rows = np.array(names) == name
            typical, actual = percentiles(shipped[rows].T, [50])[:, 0], percentiles(seconds[rows], PERCENTS)
            cells.append(Cell(name, count, Range(*typical.tolist()), Range(*actual.tolist())))
    return cells


def _losses(splits: Mapping[str, Split]) -> Iterator[Loss]:
    """A baseline counts on every metric, and a rival candidate on the loss that selects."""
    for split, found in splits.items():
        for name, track in found.tracks.items():
            weightings = {"session": track.by_session} | ({"run": track.by_run} if track.runs > track.sessions else {})
            for weighting, scores in weightings.items():
                for method, score in scores.items():
                    for metric in (
                        ("pinball",) if method in RIVALS else ("pinball", "mape", "mdape", "male", "coverage80")
                    ):
                        theirs, ours = getattr(score, metric), getattr(scores[METHOD], metric)
                        best = 0.8 if metric == "coverage80" else 0
                        if abs(theirs - best) < abs(ours - best) - 1e-9:
                            yield Loss(split, name, weighting, metric, method, theirs, ours)


def _data(runs: Sequence[Run], unit: Unit) -> Data:
    weeks = {run.week for run in runs if run.week}
    projects, sessions = (
        Counter(run.before.project for run in runs if run.before.project),
        Counter(map(session_of, runs)),
    )
    return Data(
        runs=len(runs),
        completed=len(completed(runs, unit)),
        sessions=len(sessions),
        projects=len(projects),
        contributors=len({run.before.contributor for run in runs}),
        first_week=min(weeks, default=None),
        last_week=max(weeks, default=None),
        largest_project_share=max(projects.values(), default=0) / len(runs),
        three_largest_sessions_share=sum(count for _, count in sessions.most_common(3)) / len(runs),
    )


def _harness_of(run: Run, _: str) -> str:
    return run.before.harness or "not recorded"


def _rank_name(rank: int | None) -> str:
    return "not recorded" if rank is None else str(rank) if rank <= MOST_LISTED else "smaller ones"


def _plain(seconds: float | None) -> float | None:
    """Whole seconds are written as the input has them, without a point."""
    return int(seconds) if seconds is not None and seconds == int(seconds) else seconds
