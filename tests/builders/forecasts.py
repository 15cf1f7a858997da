"""Runs and plans whose true distribution is known."""

import json
import math
import random
from itertools import count

from paceline.facts.plans import Work
from paceline.forecast.outlook import Outlook
from paceline.records import After, Before, Run

_ids = count()


def run(seconds, *, outcome="completed", week=None, offset_s=None, unit="subagent", **before):
    return Run(f"run {next(_ids)}", Before(unit, **before), After(seconds, outcome), week=week, offset_s=offset_s)


def sessions(number, each, median_s, *, spread=0.5, between=0.0, gap_s=0, seed=0, name="s", **before):
    """Log-normal runs, one after another. `between` is the spread of the sessions' own effects."""
    pick, runs = random.Random(seed), []
    for session in range(number):
        level, offset_s = pick.gauss(math.log(median_s), between), 0
        for _ in range(each):
            seconds = max(1, round(pick.lognormvariate(level, spread)))
            runs.append(run(seconds, session=f"{name}{session}", offset_s=offset_s, **before))
            offset_s += seconds + gap_s
    return runs


def weeks(numbers, per_week=12, each=10, **options):
    """Sessions of very different paces in each of these weeks of 2026."""
    options = {"between": 1.0, "harness": "claude-code", **options}
    prefix = options.pop("name", "")
    return [
        made
        for n in numbers
        for made in sessions(per_week, each, 200, seed=n, name=f"{prefix}w{n}-", week=f"2026-W{n:02}", **options)
    ]


def curve_of(model, /, **work):
    return Outlook(model, [Work(**work)]).curve(Work(**work))


def row_of(run):
    before = run.before
    return {
        "harness": before.harness or "claude-code",
        "model": before.model or "claude-opus-5-5",
        "effort": before.effort,
        "task_kind": before.kind,
        "risk": before.risk,
        "duration_s": run.after.active_s,
        "tool_calls": 3,
        "tokens": 100 * run.after.active_s,
        "outcome": run.after.outcome,
        "contributor": before.contributor or "me",
        "week": run.week or "2026-W40",
        "batch": before.session,
        "project": before.project,
        "offset_s": run.offset_s,
    }


def write_rows(path, runs):
    path.write_text("".join(json.dumps(row_of(run)) + "\n" for run in runs))
    return path


def chain(length, **fields):
    return [{"id": n, "kind": "other", "depends_on": [n - 1] if n else [], **fields} for n in range(length)]


def side_by_side(length, **fields):
    return [{"id": n, "kind": "other", **fields} for n in range(length)]
