"""Forecast a plan, or one task."""

import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from paceline.facts.plans import Plan
from paceline.files import StrPath, write_whole
from paceline.forecast.estimate import Estimate, estimate_plan
from paceline.forecast.simulation import SEED, usual_draws
from paceline.jobs.forecasts.learning import given_runs, learned_for, models_of
from paceline.jobs.page_file import page_path
from paceline.problems import Refused, Skipped
from paceline.sources.plan import MAX_BYTES, parse_plan, plan_of, task_of
from paceline.words.durations import MAX_SECONDS, parse_duration

MIN_DRAWS, MAX_DRAWS = 100, 1_000_000
MAX_TASK_DRAWS = 25_000_000
"""Tasks times draws. Each takes some 70 bytes."""
EXAMPLE = Path(__file__).with_name("example_plan.json")


def estimate(
    plan: StrPath | Mapping[str, Any] | None = None,
    *,
    data: StrPath | Sequence[StrPath] = (),
    deadline: str | float | None = None,
    agent_cap: int | None = None,
    use_size: bool = False,
    draws: int | None = None,
    seed: int = SEED,
    html: StrPath | None = None,
    **task: str | float | None,
) -> Estimate:
    """P50, P80 and P90 in seconds, for a plan (a path, `-` or a dict) or for one task given by a task's keys.

    With `data`, only those runs are used; otherwise the shipped prior and this user's history.
    `deadline` is seconds from now, or text such as `2h` or `17:30`. `html` is a file for the page.
    """
    page = page_path(html)
    checked = _plan(plan, task, use_size)
    if agent_cap is not None:
        if not 1 <= agent_cap <= 10**9:
            raise Refused("--agent-cap must be from 1 to 1,000,000,000")
        checked.agent_cap = agent_cap
    most = min(MAX_DRAWS, MAX_TASK_DRAWS // len(checked.tasks))
    if draws is not None and not MIN_DRAWS <= draws <= most:
        raise Refused(f"--draws must be from {MIN_DRAWS} to {most:,} for this plan")
    if not 0 <= seed < 2**63:
        raise Refused("--seed must be from 0 to 2^63 - 1")
    deadline_s = None if deadline is None else _seconds_until(deadline)
    skipped = Skipped()
    learned = learned_for({each.work for each in checked.tasks}, given_runs(data, skipped), skipped, amounts=True)
    result = estimate_plan(
        checked,
        models_of(learned),
        draws or usual_draws(len(checked.tasks)),
        seed,
        deadline_s=deadline_s,
        tokens=models_of(learned, "tokens"),
        microdollars=models_of(learned, "microdollars"),
        waits=next(iter(learned.values())).waits,
    )
    result.skipped, result.skipped_first_at = skipped.counts, skipped.first_at
    if page:
        from paceline.render.pages.estimate import estimate_page

        write_whole(page, estimate_page(result))
    return result


def _plan(plan: StrPath | Mapping[str, Any] | None, task: Mapping[str, Any], use_size: bool) -> Plan:
    if plan is None:
        if not task:
            raise Refused("give a plan, `-` for standard input, --example, or one task such as --kind feature")
        task_of({"id": "task", **task}, {}, use_size)  # so that a refusal names no place in a plan
        return plan_of([{"id": "task", **task}], "the task", use_size)
    if task:
        raise Refused(f"--{next(iter(task)).replace('_', '-')} describes one task; with a plan, write it in the plan")
    if not isinstance(plan, str | os.PathLike):
        return plan_of(plan, "the plan", use_size)
    if plan == "-":
        return parse_plan(sys.stdin.buffer.read(MAX_BYTES + 1) if sys.stdin else b"", "standard input", use_size)
    try:
        with open(os.path.expanduser(plan), "rb") as file:
            return parse_plan(file.read(MAX_BYTES + 1), str(plan), use_size)
    except OSError as error:
        raise Refused(f"{plan}: {error.strerror}" if str(plan) else "an empty path was given") from None


def _seconds_until(deadline: str | float) -> float:
    if not isinstance(deadline, str):
        if not 0 <= deadline <= MAX_SECONDS:
            raise Refused("the deadline must be from 0 seconds to 100 years away")
        return float(deadline)
    typed = deadline.strip()
    if not re.match(r"\d\d?:\d\d$|\d{4}-\d\d-\d\d", typed):
        return parse_duration(typed)
    from datetime import datetime, time, timedelta

    now = datetime.now().astimezone()
    try:
        if len(typed) <= len("17:30"):
            moment = datetime.combine(now.date(), time.fromisoformat(typed.zfill(5)))
            moment += timedelta(days=moment.astimezone() <= now)
        else:
            moment = datetime.fromisoformat(typed) + timedelta(days=len(typed) == len("2026-03-31"))
        seconds = (moment.astimezone() - now).total_seconds()
    except (ValueError, OverflowError, OSError):
        raise Refused(f"--deadline: write {typed[:40]!r} as 2h, 17:30, 2026-03-31 or 2026-03-31T17:30") from None
    if seconds < 0:
        raise Refused(f"--deadline: {typed[:40]!r} has passed")
    return _seconds_until(seconds)
