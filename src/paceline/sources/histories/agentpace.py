"""agentpace's `runs.jsonl`, and the rows that people share. They have no events, so a transcript's own row wins."""

from paceline.records import Run
from paceline.sources.histories import reader
from paceline.sources.histories.fields import MAX_MS, TOO_LARGE
from paceline.sources.histories.rows import UNKNOWN, Rows, RunRow, key_of_id
from paceline.sources.runs.rows import read_runs
from paceline.sources.runs.rows import recognises as recognises


class Reader(reader.Reader):
    def read(self, source: reader.Source, rows: Rows) -> None:
        rows.runs += map(_run, read_runs([source.path], source.skipped))


def _run(run: Run) -> RunRow:
    before, after = run.before, run.after
    return RunRow(
        key_of_id(run.id),
        before.unit,
        before.harness,
        before.session,
        before.project,
        before.model,
        before.effort,
        before.agent_type,
        prompt_chars=_count(before.prompt_chars),
        start_ms=_ms(run.start_ns),
        end_ms=_ms(run.end_ns),
        active_ms=_count(after.active_s, 1000),
        asked_ms=_count(after.asked_s, 1000),
        wait_ms=_count(after.wait_s, 1000),
        outcome="unknown" if after.outcome == "running" else after.outcome,
        tool_calls=_count(after.tool_calls),
        tool_errors=_count(after.tool_errors),
        size=after.size,
        kind=before.kind,
        risk=before.risk,
        contributor=before.contributor,
        week=run.week,
        offset_ms=_count(run.offset_s, 1000),
        tokens=_count(after.tokens),
        output_tokens=_count(after.output_tokens),
        parallel_agents=_count(after.parallel_agents),
    )


def _count(value: float | None, scale: int = 1) -> int:
    return round(value * scale) if value is not None and 0 <= value * scale < TOO_LARGE else UNKNOWN


def _ms(ns: int | None) -> int:
    return ns // 10**6 if ns is not None and 0 <= ns // 10**6 <= MAX_MS else UNKNOWN
