"""What a session took, measured as a recorded forecast defines its total."""

import sqlite3
import time

from paceline.facts.scores import Forecast
from paceline.forecast.gaps import by_session, gaps_between, span_of
from paceline.jobs.histories.catch_up import up_to_date
from paceline.jobs.histories.history import run_records, stored_tables, taken
from paceline.jobs.histories.under_way import stored_under_way
from paceline.jobs.references import id_named
from paceline.problems import Refused, Skipped
from paceline.records import IDLE_CAP_S, NS_PER_S, Run
from paceline.sources.histories.request_columns import ids_of
from paceline.tables import RequestTable

_NOUNS = {"turn": "turns", "subagent": "sub-agent runs"}


def session_length(ref: str, forecast: Forecast, skipped: Skipped) -> tuple[str, float, list[str]]:
    """The session's id, its seconds, and sentences that say how they were measured."""
    with up_to_date(skipped) as db:
        session, runs = _session_named(ref, db)
        running = any(run.before.session == session for run in stored_under_way(db))
    name, instead = f"session {session[:60]}", "give the time with --actual"
    starts = [run.start_ns for run in runs if run.start_ns is not None]
    if len(starts) < len(runs) or session not in by_session(runs):
        raise Refused(f"{name} has no clock times, so it may be older than the forecast; {instead}")
    if min(starts) // 10**6 < forecast.created_ns // 10**6:
        began, made = (_clock(ns) for ns in (min(starts), forecast.created_ns))
        raise Refused(f"{name} began at {began}, before the forecast was made at {made}; {instead}")
    if running:
        raise Refused(f"{name} is still running; score it when it has ended")
    runs = by_session(runs)[session]
    alike = [run for run in runs if run.before.unit in forecast.units]
    measured = alike or runs
    last = max(measured, key=lambda run: run.end_ns or 0)
    if last.after.outcome in ("interrupted", "failed"):
        raise Refused(f"{name} was cut short ({last.after.outcome}), so its length is only a lower bound; {instead}")
    gaps = gaps_between(measured, runs)
    left_out = sum(gap.seconds if gap.human else max(gap.seconds - IDLE_CAP_S, 0) for gap in gaps)
    nouns = " and ".join(_NOUNS[unit] for unit in sorted({run.before.unit for run in measured}))
    notes = [f"Measured over the session's {nouns}, first start to last end, without your own time."]
    if not alike:
        notes.append(f"The forecast was for {_NOUNS[forecast.units[0]]}, and the session has none.")
    elif len(alike) != forecast.tasks:
        notes.append(f"Runs: {forecast.tasks:,} in the forecast, {len(alike):,} in the session.")
    return session, span_of(measured) - left_out, notes


def _session_named(ref: str, db: sqlite3.Connection) -> tuple[str, list[Run]]:
    """A run's id stands for its session, since that is what `paceline runs` shows."""
    columns = stored_tables(db, ()).runs
    table = RequestTable(len(columns["key"]), columns)
    sessions = table.values("session")
    oldest_first, typed = dict.fromkeys(filter(None, sessions)), ref.strip().lower()
    if len(typed) >= 4 and typed != "last" and not any(name.lower().startswith(typed) for name in oldest_first):
        ids = ids_of(table.ints("key"))
        owners = {name for id, name in zip(ids, sessions, strict=True) if name and id.startswith(typed)}
        ref = owners.pop() if len(owners) == 1 else ref
    session = id_named(ref, oldest_first, "session", "runs")
    return session, run_records(taken(columns, table.labels("session").among(session)))


def _clock(ns: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(ns // NS_PER_S))
