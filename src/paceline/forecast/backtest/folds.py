"""Ways to hold runs back. No session is ever on both sides."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from paceline.records import Run, Unit

MIN_TRAINING_RUNS = 200
MIN_PROJECT_RUNS = 30
MAX_FOLDS = 30
"""Of projects, contributors or harnesses: the largest are left out in turn."""


class Fold(NamedTuple):
    """Both sides hold runs of every unit and outcome, since those bear on gaps and on lower bounds."""

    name: str
    train: list[Run]
    test: list[Run]


class CannotRun(Exception):
    """Too little data for one split. The message says what it lacks."""


def session_of(run: Run) -> str:
    return run.before.session or run.id


def completed(runs: Iterable[Run], unit: Unit) -> list[Run]:
    return [run for run in runs if run.after.outcome == "completed" and run.before.unit == unit]


def by_first_week(runs: Sequence[Run]) -> dict[str, list[Run]]:
    """Whole sessions under the week of their first run, earliest first; those with no week are under ``."""
    firsts: dict[str, str] = {}
    for run in runs:
        if run.week:
            firsts[session_of(run)] = min(run.week, firsts.get(session_of(run), run.week))
    weeks: dict[str, list[Run]] = {}
    for run in runs:
        weeks.setdefault(firsts.get(session_of(run), ""), []).append(run)
    return dict(sorted(weeks.items()))


def by_week(runs: Sequence[Run], unit: Unit) -> list[Fold]:
    weeks = {week: members for week, members in by_first_week(runs).items() if week}
    folds, earlier = [], list[Run]()
    for week, members in weeks.items():
        # An old session may be resumed after the week that is scored.
        train = [run for run in earlier if (run.week or "") <= week]
        if len(completed(train, unit)) >= MIN_TRAINING_RUNS and completed(members, unit):
            folds.append(Fold(week, train, members))
        earlier += members
    if not folds:
        raise CannotRun(
            f"no week has {MIN_TRAINING_RUNS} completed runs before it" if weeks else "the runs have no week"
        )
    return folds


def leaving_out(runs: Sequence[Run], unit: Unit, field: str) -> list[Fold]:
    """`field` is `project`, `contributor` or `harness`. Only a contributor may be unnamed: that is this user."""
    counts = Counter(getattr(run.before, field) for run in completed(runs, unit))
    if field != "contributor":
        counts.pop(None, None)
    if len(counts) < 2:
        raise CannotRun(f"{'only one' if counts else 'no run names a'} {field}")
    least = MIN_PROJECT_RUNS if field == "project" else 1
    folds = []
    for name in sorted(counts, key=lambda name: (-counts[name], name or ""))[:MAX_FOLDS]:
        test = [run for run in runs if getattr(run.before, field) == name]
        sessions = set(map(session_of, test))
        train = [run for run in runs if session_of(run) not in sessions]
        if counts[name] >= least and completed(train, unit):
            folds.append(Fold(name or "", train, test))
    if not folds:
        raise CannotRun(f"no {field} has {least} or more completed runs, in sessions apart from the others")
    return folds
