"""The curves that the status line reads. Learning needs NumPy, so it is left to a process that nobody waits for."""

import os
import sqlite3
import sys
from pathlib import Path

from msgspec import Struct, json
from msgspec.structs import replace

from paceline.facts.plans import Work
from paceline.forecast import curve
from paceline.forecast.curve import Curve
from paceline.records import NS_PER_S
from paceline.sources.histories.reader import newest
from paceline.store.database import revision
from paceline.store.memos import recall, remember

MOST_SESSIONS = 50
PAUSE_S = 5
"""The least time between two learnings for a session."""
LONG_TURN_PAUSE_S = 120
"""Likewise within one turn, when only other sessions, imports and labels can teach anything."""
CURVES = "status line curves"
NEW_SESSION = ""
_ASKED = "status line learning"


class _Asked(Struct, array_like=True):
    at_ns: int
    stage: str
    revision: str


class _Prior(Struct):
    curves: dict[str, Curve]


def kept_curve(db: sqlite3.Connection | None, session: str | None) -> Curve:
    """For a turn of this session; else for this person's in a new session; else for anyone's."""
    curves = recall(db, CURVES, dict[str, Curve]) if db else {}
    kept = curves.get(session or NEW_SESSION) or curves.get(NEW_SESSION)
    return kept or json.decode(Path(curve.__file__).with_name("prior.json").read_bytes(), type=_Prior).curves["turn"]


def keep_learning(db: sqlite3.Connection, work: Work, stage: str, running: bool, now_ns: int) -> None:
    """Have the curve for `work` learned again if its session has moved to another `stage` since the last time."""
    asked, session, now = recall(db, _ASKED, dict[str, _Asked]), work.session or NEW_SESSION, revision(db)
    if last := asked.pop(session, None):
        age_s = abs(now_ns - last.at_ns) / NS_PER_S
        moved = stage != last.stage and age_s >= PAUSE_S
        if not moved and not (running and now != last.revision and age_s >= LONG_TURN_PAUSE_S):
            return
    # If this cannot be noted, every redraw would start another process.
    if remember(db, _ASKED, newest({**asked, session: _Asked(now_ns, stage, now)}, MOST_SESSIONS)):
        _start_learning(work)


def learn_curves(work: Work) -> None:
    """Bring the store up to date, and keep the curves for `work` and for a new session."""
    from paceline.forecast.outlook import Outlook
    from paceline.jobs.forecasts.learning import own_learning
    from paceline.problems import Skipped
    from paceline.store.database import open_store

    sessions = [work.session] if work.session else []
    if model := own_learning(["turn"], Skipped(), sessions=sessions)["turn"].seconds:
        works = [replace(work, session=None), work]
        learned = {each.session or NEW_SESSION: Outlook(model, [each]).curve(each) for each in works}
        with open_store() as db:
            others = {name: kept for name, kept in recall(db, CURVES, dict[str, Curve]).items() if name not in learned}
            remember(db, CURVES, newest(others | learned, MOST_SESSIONS))


def _start_learning(work: Work) -> None:
    import subprocess

    # Without -P, Python would import from the project that the agent is in.
    subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, json.encode(work).decode()],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
        start_new_session=True,  # Claude Code cancels a status line when the next one is due
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    ).returncode = 0  # nobody will wait for it, which Popen would otherwise warn of


if __name__ == "__main__":
    from paceline.store.database import store_path
    from paceline.store.hook_errors import keep_error

    if sys.platform != "win32":
        os.nice(10)
    try:
        if store_path().exists():
            learn_curves(json.decode(sys.argv[1], type=Work))
    except Exception as error:
        if store_path().exists():
            keep_error(f"learning for the status line: {type(error).__name__}")
