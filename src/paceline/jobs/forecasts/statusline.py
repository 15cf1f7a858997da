"""The figures of Claude Code's status line. No NumPy, and no waiting for the store."""

import os
import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from msgspec import Struct, json
from msgspec.structs import replace

from paceline.facts.plans import Work
from paceline.forecast.curve import Range
from paceline.jobs.forecasts.status_curves import keep_learning, kept_curve
from paceline.jobs.forecasts.status_limits import keep_readings
from paceline.jobs.forecasts.time_left import LimitRisk, elapsed_of, limit_risk, work_of
from paceline.jobs.histories.under_way import turn_under_way
from paceline.metrics.histories.limits import LimitOutlook, limit_outlooks
from paceline.problems import Refused
from paceline.records import Run
from paceline.sources.status_input import HARNESS, StatusInput, status_input
from paceline.store.database import open_store

WAIT_S = 0.05


class Status(Struct):
    remaining: Range | None = None
    """`None` unless a turn is under way."""
    elapsed_s: float | None = None
    limit: LimitRisk | None = None
    cost_usd: float | None = None
    """The session's, by Claude Code's own count."""
    context_fraction: float | None = None
    limits: list[LimitOutlook] = []
    problems: list[str] = []
    """What could not be read or kept. Each costs only its own part."""


def statusline(event: bytes | str | Mapping[str, Any]) -> Status:
    """The figures for the JSON that Claude Code gives a status line. Its limit readings are stored."""
    if not isinstance(event, bytes):
        event = event.encode(errors="replace") if isinstance(event, str) else json.encode(event)
    given, now_ns, status = status_input(event), time.time_ns(), Status()
    if given is None:
        return Status(problems=["the status line's input is not a JSON object"])
    status.cost_usd = given.cost.total_cost_usd if given.cost else None
    if given.context_window and given.context_window.used_percentage is not None:
        status.context_fraction = given.context_window.used_percentage / 100
    readings = given.readings(now_ns)
    status.limits = limit_outlooks(readings, now_ns)
    with ExitStack() as stack:
        db = None
        if readings or given.transcript_path:
            with _noted(status):
                db = stack.enter_context(open_store(wait_s=WAIT_S))
        if db and readings:
            with _noted(status):
                status.limits = limit_outlooks(keep_readings(db, given.session_id or "", readings), now_ns)
        if given.transcript_path:
            with _noted(status):
                _add_time_left(status, given, db, now_ns)
    return status


def _add_time_left(status: Status, given: StatusInput, db: sqlite3.Connection | None, now_ns: int) -> None:
    transcript = given.transcript_path or ""
    if run := turn_under_way(transcript, db):
        curve, elapsed_s = kept_curve(db, run.before.session), elapsed_of(run, now_ns)
        status.remaining, status.elapsed_s = curve.time_left(elapsed_s), elapsed_s
        status.limit = limit_risk(status.limits, curve, elapsed_s)
    if db:
        work = _next_work(given, run)
        size = os.path.getsize(transcript) if os.path.isfile(transcript) else 0
        keep_learning(db, work, f"{run.id if run else size} {work.model} {work.effort}", run is not None, now_ns)


def _next_work(given: StatusInput, run: Run | None) -> Work:
    """The turn under way or, between turns, the next one."""
    work = work_of(run) if run else Work("turn", "other", "normal", None, None, HARNESS, "", session=given.session_id)
    return replace(work, model=work.model or (given.model.id if given.model else None) or None)


@contextmanager
def _noted(status: Status) -> Iterator[None]:
    try:
        yield
    except (Refused, OSError, sqlite3.Error) as error:
        status.problems.append(str(error))
