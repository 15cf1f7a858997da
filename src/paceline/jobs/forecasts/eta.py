"""Time left on work that is under way."""

import os
import time
from collections.abc import Collection, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from paceline.facts.plans import Work
from paceline.files import StrPath
from paceline.forecast.curve import Range
from paceline.forecast.outlook import Outlook
from paceline.forecast.vetting import as_recorded, cell_name, warnings_for
from paceline.jobs.forecasts.learning import Given, given_runs, learned_for, models_of
from paceline.jobs.forecasts.time_left import LimitRisk, elapsed_of, limit_risk, work_of
from paceline.metrics.histories.limits import LimitOutlook, limit_outlooks
from paceline.problems import Refused, Skipped
from paceline.records import Run, Unit
from paceline.sources.histories.locations import own_places
from paceline.sources.plan import task_of
from paceline.store.database import open_store, store_path

CHOOSING = ("unit", "harness", "session")
"""Without `elapsed`, these choose among the runs under way."""
_DELEGATED = ("kind", "risk", "agent_type")


class RunEta(Struct, kw_only=True):
    id: str | None
    """`None` for a run that was described, not found."""
    work: Work
    cell: str
    elapsed_s: float
    remaining: Range
    limit: LimitRisk | None
    """`None` if its agent has no reading that tells."""


class Eta(Struct, kw_only=True):
    remaining: Range | None
    """That of the first of `runs`; `None` if nothing is running."""
    runs: list[RunEta]
    """Those of the current folder first; then turns before sub-agent runs, and the newest first."""
    limits: list[LimitOutlook]
    rows_used: int
    prior_rows: int
    warnings: list[str]
    skipped: dict[str, int]
    skipped_first_at: dict[str, str]


def eta(
    elapsed: str | float | None = None,
    *,
    data: StrPath | Sequence[StrPath] = (),
    use_size: bool = False,
    **task: str | None,
) -> Eta:
    """Seconds left on the runs under way or, with `elapsed`, on a run that has lasted that long.

    `task` describes that run by a task's keys. With `data`, only those runs are learned from.
    """
    skipped, now_ns = Skipped(), time.time_ns()
    described = task_of({"id": "task", "elapsed": elapsed, **task}, {}, use_size)
    past = given_runs(data, skipped)
    subjects: list[tuple[str | None, Work, float]]
    warnings = ["--size is ignored without --use-size"] if task.get("size") and not use_size else []
    if elapsed is None:
        runs = _running(described.work, task, skipped)
        subjects = [(run.id, work_of(run), elapsed_of(run, now_ns)) for run in runs]
        models = models_of(learned_for([work for _, work, _ in subjects], past, Skipped())) if runs else {}
    else:
        written = described.work if task.get("unit") else replace(described.work, unit=_likely_unit(task, past))
        models = models_of(learned_for([written], past, skipped))
        work = as_recorded(written, models[written.unit])
        subjects = [(None, work, described.elapsed_s or 0.0)]
        warnings += warnings_for({written: work}, models)
    limits = [] if past is not None and elapsed is not None else _limits(now_ns)
    curves = {work: Outlook(models[work.unit], [work]).curve(work) for _, work, _ in subjects}
    etas = [
        RunEta(
            id=id,
            work=work,
            cell=cell_name(work),
            elapsed_s=elapsed_s,
            remaining=curves[work].time_left(elapsed_s),
            limit=limit_risk(
                [limit for limit in limits if work.harness in (None, limit.harness)], curves[work], elapsed_s
            ),
        )
        for id, work, elapsed_s in subjects
    ]
    return Eta(
        remaining=etas[0].remaining if etas else None,
        runs=etas,
        limits=limits,
        rows_used=sum(habit.runs for model in models.values() for habit in model.habits),
        prior_rows=sum(habit.runs for model in models.values() for habit in model.prior_habits),
        warnings=warnings,
        skipped=skipped.counts,
        skipped_first_at=skipped.first_at,
    )


def _likely_unit(task: Collection[str], past: Given | None) -> Unit:
    """People wait for turns. But only delegated work has a kind, and some data has no turns."""
    has_turns = past is None or any(run.before.unit == "turn" for run in past.runs)
    return "turn" if has_turns and not any(name in task for name in _DELEGATED) else "subagent"


def _running(wanted: Work, given: Collection[str], skipped: Skipped) -> list[Run]:
    if others := [name for name in given if name not in CHOOSING]:
        raise Refused(f"--{others[0].replace('_', '-')} describes a run that has lasted --elapsed; give that too")
    if not os.path.exists(store_path()) and not own_places():
        return []
    from paceline.jobs.histories.under_way import runs_under_way

    runs = runs_under_way(skipped)
    for name in given:
        runs = [run for run in runs if (getattr(run.before, name) or "").startswith(getattr(wanted, name) or "")]
    return sorted(runs, key=lambda run: (not _is_here(run), run.before.unit != "turn", -(run.start_ns or 0)))


def _is_here(run: Run) -> bool:
    try:
        return bool(run.before.project) and Path.cwd().is_relative_to(run.before.project or "")
    except OSError:  # the current folder was deleted
        return False


def _limits(now_ns: int) -> list[LimitOutlook]:
    if not os.path.exists(store_path()):
        return []
    from paceline.jobs.histories.history import merged_store
    from paceline.sources.histories.request_columns import usage_limits

    with open_store(or_copy=True) as db:
        return limit_outlooks(usage_limits(*merged_store(db, ["limits"])["limits"]), now_ns)
