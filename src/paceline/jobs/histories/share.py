"""This user's runs as anonymous rows to contribute. Nothing is sent."""

import hmac
import os
import time
from collections.abc import Callable
from datetime import UTC
from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct

from paceline.files import StrPath, paceline_home, write_whole
from paceline.jobs.histories.history import RUN_TOKENS, load_history
from paceline.problems import Refused, Skipped
from paceline.records import Run
from paceline.sources.runs.rows import EFFORTS, RunRow
from paceline.sources.runs.rules import Checker, file_name
from paceline.store.database import open_store, writing
from paceline.words.model_names import model_family
from paceline.words.moments import Moment, parse_span

SECRET_FILE = "share-secret"
SECRET_BYTES = 32


class Sharing(Struct):
    path: Path
    written: bool
    rows: list[RunRow]
    skipped: dict[str, int]
    skipped_first_at: dict[str, str]


def share(
    *, since: Moment | None = None, drop_project: bool = False, write: bool = False, out: StrPath = "."
) -> Sharing:
    """Make the rows, and with `write` save them in the folder `out`. Every row passes `validate`."""
    folder = Path(out).expanduser()
    if folder.is_file() or folder.suffix == ".jsonl":
        raise Refused(f"{out}: --out takes a folder, since the file's name is part of the format")
    since_ns = 0 if since is None else parse_span("--since", since, UTC, time.time_ns())[0]
    skipped, left_out, checker = Skipped(), Skipped(), Checker()
    runs = load_history(None, skipped, columns=[RUN_TOKENS]).runs
    secret = cache(_secret)
    hashed = cache(
        lambda what, value: hmac.digest(secret(), f"{what}\0{value}".encode(errors="replace"), "sha256").hex()
    )
    rows = []
    for run in runs:
        if run.start_ns is not None and run.start_ns < since_ns:
            continue
        if reason := _why_not_shared(run):
            left_out.add(reason)
            continue
        row = _row(run, hashed, drop_project)
        if broken := checker.check(msgspec.json.encode(row))[1]:
            left_out.add(f"run that would not be valid ({broken[0]})")
        else:
            rows.append(row)
    if not rows:
        causes = ", ".join(f"{count:,} x {reason}" for reason, count in left_out.counts.items())
        raise Refused(f"no run to share ({causes or ('none since then' if runs else 'found no agent history')})")
    # By session and not by time, which would tell the order of the sessions in a week.
    rows.sort(key=lambda row: (row.week, row.batch, row.offset_s, row.duration_s))
    path = folder / file_name(str(rows[0].contributor), {str(row.week) for row in rows})
    if write:
        write_whole(path, msgspec.json.Encoder().encode_lines(rows))
    left_out.merge(skipped)
    return Sharing(path, write, rows, left_out.counts, left_out.first_at)


def _why_not_shared(run: Run) -> str | None:
    if run.before.contributor is not None or run.start_ns is None:
        return "run that was imported as a shared row"
    if run.before.harness == "claude-code" and run.before.unit == "turn":
        return "Claude Code turn (its rows are sub-agent runs)"
    return "run still under way" if run.after.outcome == "running" else None


def _row(run: Run, hashed: Callable[[str, str], str], drop_project: bool) -> RunRow:
    before, after = run.before, run.after
    return RunRow(
        harness=before.harness,
        model=model_family(before.model or ""),
        effort=before.effort if before.effort in EFFORTS else None,
        task_kind=before.kind,
        risk=before.risk,
        size=after.size,
        duration_s=max(1, round(after.active_s)),
        tool_calls=after.tool_calls,
        tokens=after.tokens,
        retries=after.tool_errors,
        outcome=after.outcome if after.outcome in ("completed", "failed") else "unknown",
        parallel_agents=after.parallel_agents,
        contributor=hashed("contributor", "")[:16],
        week=run.week,
        batch=hashed("session", before.session or run.id)[:12],
        project=None if drop_project or not before.project else hashed("project", before.project)[:12],
        offset_s=round(run.offset_s or 0),
    )


def _secret() -> bytes:
    """Made once, so that a run has the same identity each time that it is shared."""
    path = paceline_home() / SECRET_FILE
    if not path.exists():
        with open_store() as db, writing(db):  # as a lock: two first runs must agree
            if not path.exists():
                write_whole(path, os.urandom(SECRET_BYTES).hex())
                path.chmod(0o600)
    secret = path.read_bytes().strip()
    if len(secret) < 2 * SECRET_BYTES:
        raise Refused(f"{path}: the secret is cut short; restore it, or delete it to share as a new contributor")
    return secret
