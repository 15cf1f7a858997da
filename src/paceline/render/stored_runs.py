"""What `ingest`, `runs`, `label` and `turns` print."""

import time
from typing import Any

from msgspec.structs import asdict

from paceline.metrics.histories.stored_runs import Ingested, RunList, Turns, Waits
from paceline.records import IDLE_CAP_S, NS_PER_S, Run
from paceline.render.paths import path_parts
from paceline.render.remarks import short
from paceline.render.terminal import ABSENT, count, counted, duration, paragraphs, shown, skipped_block, table

_ID_DIGITS = 8
_ERRORS_SHOWN = 10


def ingested_text(result: Ingested) -> str:
    if result.files:
        head = (
            f"Added {counted(result.new_requests, 'request')} and {counted(result.new_runs, 'run')}"
            f" ({result.files_read:,} of {counted(result.files, 'file')} new or changed)."
        )
    else:
        head = "Found no history of Claude Code, Codex, Gemini CLI, OpenCode or Cline."
    lines = [head, f"The store has {counted(result.requests, 'request')} and {counted(result.runs, 'run')}."]
    lines.append(f"  {shown(result.store)}")
    if result.idle_cap_s != IDLE_CAP_S:
        lines.append(f"  idle cap: {duration(result.idle_cap_s)}")
    lines += [f"  {shown(name)} runs are {kind} work" for name, kind in result.kind_map.items()]
    errors = [f"  {shown(error)}" for error in result.hook_errors[-_ERRORS_SHOWN:]]
    title = f"Hooks met {counted(len(result.hook_errors), 'error')} since the last ingest"
    hooks = "\n".join([title, *errors]) if errors else ""
    return paragraphs("\n".join(lines), skipped_block(result.skipped, result.skipped_first_at), hooks)


def flat(run: Run) -> dict[str, Any]:
    """Every field at one level, unknown ones too."""
    fields = asdict(run)
    before, after = asdict(fields.pop("before")), asdict(fields.pop("after"))
    return fields | before | after


def runs_text(listed: RunList) -> str:
    head = counted(listed.total, "run")
    if len(listed.runs) < listed.total:
        head = f"The latest {len(listed.runs):,} of {head}"
    body = _runs_table(listed.runs) if listed.runs else ""
    return paragraphs(head if listed.total else "No runs", body, skipped_block(listed.skipped, listed.skipped_first_at))


def labelled_text(run: Run) -> str:
    return paragraphs(f"Run {run.id} is now {run.before.kind}, {run.before.risk} risk.", _runs_table([run]))


def turns_text(result: Turns) -> str:
    if result.waits:
        head = (
            f"You send the next prompt {duration(result.p50)} after a turn ends (median of"
            f" {counted(result.waits, 'wait')}); 9 in 10 within {duration(result.p90)}."
        )
    else:
        head = f"No wait yet: no prompt has followed any of {counted(result.turns, 'turn')}."
    rows = [_waits_row(name, waits) for name, waits in result.by_harness.items()]
    if len(rows) > 1:
        rows.append(_waits_row("all", result))
    note = "Waits are uncapped, so nights and weekends count. They are never part of active time."
    if result.asked_s:
        note += (
            f"\nWithin turns, agents also waited {duration(result.asked_s)} for your answers; that is in active time."
        )
    body = table([["agent", "turns", "active", "waits", "P50", "P80", "P90", "waited"], *rows])
    return paragraphs(head, body, note, skipped_block(result.skipped, result.skipped_first_at))


def _waits_row(name: str, waits: Waits) -> list[str]:
    lengths = map(duration, (waits.p50, waits.p80, waits.p90, waits.total_s if waits.waits else None))
    return [name, count(waits.turns), duration(waits.active_s), count(waits.waits), *lengths]


def _runs_table(runs: list[Run]) -> str:
    return table([["id", "began", "project", "run", "kind", "outcome", "active"], *map(_run_row, runs)], left=6)


def _run_row(run: Run) -> list[str]:
    before = run.before
    began = (
        run.week if run.start_ns is None else time.strftime("%Y-%m-%d %H:%M", time.localtime(run.start_ns // NS_PER_S))
    )
    project = path_parts(before.project or ABSENT)[-1]
    what = "turn" if before.unit == "turn" else before.agent_type or "sub-agent"
    kind = before.kind if before.risk == "normal" else f"{before.kind}, {before.risk}"
    cells = [run.id[:_ID_DIGITS], began or ABSENT, short(project, 13), short(what, 12), kind]
    return [*cells, run.after.outcome, duration(run.after.active_s)]
