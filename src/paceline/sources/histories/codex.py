"""Codex CLI's rollouts: one thread in each JSON Lines file."""

import os
import re
from datetime import datetime
from pathlib import Path

from msgspec import field
from msgspec.structs import replace

from paceline.sources.histories import reader, spans
from paceline.sources.histories.codex_lines import Line, Origin, Part, Payload, RateLimits, Subagent, Usage
from paceline.sources.histories.fields import NOTHING, UNKNOWN_RECORD, known, ms_of, peek
from paceline.sources.histories.rows import UNKNOWN, WITHDRAWN, LimitRow, RequestRow, Rows
from paceline.sources.histories.timeline import Timeline
from paceline.words.texts import as_text

HARNESS = "codex"
_BOOKKEEPING = {
    "session_meta",
    "compacted",
    "world_state",
    "inter_agent_communication",
    "inter_agent_communication_metadata",
}
_UPKEEP = {"compact", "memory_consolidation"}
_OWN_LINE = re.compile(rb'"type"\s*:\s*"(?:session_meta|response_item|event_msg)"|"record_type"\s*:\s*"state"')
_UUID7 = re.compile("([0-9a-f]{8})-([0-9a-f]{4})-7")
_THREAD = re.compile("[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_EXIT_CODE = re.compile(rb'(?:Process exited with code |Exit code: |exit_code\\":)(-?\d+)')
_REMEMBERED = 64


def recognises(path: Path, head: bytes) -> bool:
    return bool(_OWN_LINE.search(head))


class Reader(spans.Reader):
    timeline: Timeline = field(default_factory=lambda: Timeline(HARNESS))
    thread: str | None = None
    provider: str | None = None
    model: str | None = None
    effort: str | None = None
    service_tier: str | None = None
    copying: bool = False
    """A fork begins with a copy of its parent, under new times."""
    own_ordinal: int | None = None
    copy_is_dated: bool = False
    task_open: bool | None = None
    """Whether a task has started and has no prompt yet; `None` in a file without tasks."""
    running_sum: str = ""
    counts: dict[str, list[RequestRow]] = {}
    """By usage, the requests from `token_count` that no `token_usage_record` has cancelled."""
    records: dict[str, int] = {}
    """By usage, how many records have yet to cancel a count."""
    responses: dict[str, None] = {}
    tallied: dict[str, None] = {}
    """Errors and edits that were counted: several lines can tell of each."""
    limits: dict[int, LimitRow] = {}

    def timelines(self) -> list[Timeline]:
        return [self.timeline]

    def read(self, source: reader.Source, rows: Rows) -> None:
        bare_lines = 0
        for batch in source.batches(Line):
            for line in batch:
                if line.payload is None:
                    bare_lines += 1
                    continue
                if self.thread is None:
                    self._begin(_own_meta(line.type, line.payload, source))
                if line.type == "turn_context":
                    self._context(line.payload)
                elif not (self.copying and self._is_copy(line, line.payload)):
                    self._line(line, line.payload, source, rows)
        if bare_lines and self.thread is None:
            source.pending = "Codex file without usage or times (the earliest format)"
        else:
            source.skipped.add(UNKNOWN_RECORD, source.path, bare_lines)
        if self.copying and self.running_sum and not self.copy_is_dated:
            source.pending = "Codex fork whose own part cannot be told from its parent's"
        rows.limits += self.limits.values()
        self.timeline.flush(rows)
        self.counts, self.records = reader.newest(self.counts, 16), reader.newest(self.records, _REMEMBERED)
        self.responses, self.tallied = (reader.newest(ids, _REMEMBERED) for ids in (self.responses, self.tallied))

    def _begin(self, meta: Payload) -> None:
        timeline = self.timeline
        self.thread = timeline.session = str(meta.id)
        self.provider, timeline.project = meta.model_provider, meta.cwd
        self.own_ordinal = meta.subagent_history_start_ordinal
        self.copying = bool(meta.forked_from_id or self.own_ordinal)
        origin = peek(meta.source, Origin) if bytes(meta.source).startswith(b"{") else None
        if origin and (subagent := origin.subagent):
            timeline.unit, timeline.upkeep = "subagent", isinstance(subagent, str) and subagent in _UPKEEP
            if not isinstance(subagent, Subagent):
                timeline.agent_type = subagent
            elif spawn := subagent.thread_spawn:
                timeline.agent_type, timeline.session = spawn.agent_role, spawn.parent_thread_id or self.thread
            if meta.session_id not in (None, self.thread):
                timeline.session = meta.session_id

    def _context(self, context: Payload) -> None:
        self.model, self.effort, self.service_tier = context.model or self.model, context.effort, context.service_tier
        self.timeline.project = self.timeline.project or context.cwd
        self.timeline.upkeep |= context.model == "codex-auto-review"

    def _is_copy(self, line: Line, payload: Payload) -> bool:
        if self.own_ordinal is not None and line.ordinal is not None:
            self.copying, self.copy_is_dated = line.ordinal < self.own_ordinal, True
        elif payload.type == "task_started":
            turn, thread = _UUID7.match(payload.turn_id or ""), _UUID7.match(self.thread or "")
            if turn and thread:  # these ids begin with the time
                self.copying, self.copy_is_dated = turn.groups() < thread.groups(), True
        if self.copying and payload.info and payload.info.total_token_usage:
            self.running_sum = str(payload.info.total_token_usage)
        return self.copying

    def _line(self, line: Line, payload: Payload, source: reader.Source, rows: Rows) -> None:
        if line.type == "response_item":
            self._item(payload, ms_of(line.timestamp))
        elif line.type == "event_msg":
            self._event(payload, line.timestamp, rows)
        elif line.type == "token_usage_record":
            self._record(payload, ms_of(line.timestamp), rows)
        elif line.type not in _BOOKKEEPING:
            source.skip(UNKNOWN_RECORD)

    def _item(self, item: Payload, ms: int) -> None:
        timeline, call = self.timeline, item.call_id or ""
        if item.type.endswith("_output"):
            timeline.result(ms, call)
            if (code := _EXIT_CODE.search(memoryview(item.output)[:400])) and code[1] != b"0":
                self._tally("errors", call)
        elif item.type.endswith("_call"):
            timeline.output(ms, self.model, self.effort)
            timeline.call()
            if item.name == "request_user_input":
                timeline.ask(call, ms)
            elif item.name == "apply_patch":
                self._tally("edits", call)
        elif item.type == "reasoning" or (item.type == "message" and item.role == "assistant"):
            timeline.output(ms, self.model, self.effort)

    def _event(self, event: Payload, moment: datetime | None, rows: Rows) -> None:
        kind, item = event.type, event.item
        if kind == "token_count":
            self._count(event, ms_of(moment), rows)
        elif kind == "task_started":
            self.task_open = True
        elif kind == "user_message":
            self._prompt(len(peek(event.message, str) or ""), ms_of(moment), rows)
        elif kind in ("task_complete", "turn_aborted"):
            if (run := self.timeline.run) and run.outcome is None:  # else it ends a later task, such as compaction
                failed = event.error != NOTHING
                self.timeline.end("interrupted" if kind == "turn_aborted" else "failed" if failed else "completed")
        elif (kind == "exec_command_end" and event.exit_code) or (kind == "patch_apply_end" and event.success is False):
            self._tally("errors", event.call_id)
        elif kind == "item_completed" and item:
            if item.type == "UserMessage":
                parts = peek(item.content, list[Part]) or []
                self._prompt(sum(len(part.text or "") for part in parts), ms_of(moment), rows)
            elif item.status == "failed":
                self._tally("errors", item.id)
            elif item.type == "FileChange":
                self._tally("edits", item.id)

    def _prompt(self, chars: int, ms: int, rows: Rows) -> None:
        if self.task_open is not False:  # later messages steer the turn that is running
            self.timeline.prompt(f"{self.thread} {ms}", ms, chars, rows)
            self.tallied.clear()
            self.task_open = None if self.task_open is None else False

    def _tally(self, what: str, call: str | None) -> None:
        if not call or f"{what} {call}" not in self.tallied:
            self.tallied[f"{what} {call}"] = None
            self.timeline.tally(**{what: 1})

    def _count(self, event: Payload, ms: int, rows: Rows) -> None:
        if event.rate_limits and ms >= 0:
            self._limits(event.rate_limits, ms, rows)
        if not (event.info and (usage := event.info.last_token_usage)):
            return
        running_sum = str(event.info.total_token_usage or f"at {ms}")
        if running_sum == self.running_sum:
            return
        self.running_sum, counts = running_sum, str(usage)
        row = self._request(f"{self.thread} {running_sum}", usage, ms)
        if self.records.get(counts):
            self.records[counts] -= 1
            rows.requests.append(_withdrawn(row))
        elif row.is_used():
            self.counts[counts] = [*self.counts.pop(counts, [])[-_REMEMBERED:], row]
            rows.requests.append(row)

    def _record(self, record: Payload, ms: int, rows: Rows) -> None:
        identity = record.response_id or f"{self.thread} at {ms}"
        if not record.usage or identity in self.responses:
            return
        self.responses[identity] = None
        row, counts = self._request(identity, record.usage, ms), str(record.usage)
        if self.counts.get(counts):
            double = self.counts[counts].pop()
            row.start_ms, row.end_ms, row.latency_ms = double.start_ms, double.end_ms, double.latency_ms
            rows.requests.append(_withdrawn(double))
        else:
            self.records[counts] = self.records.pop(counts, 0) + 1
        if row.is_used():
            rows.requests.append(row)

    def _request(self, identity: str, usage: Usage, ms: int) -> RequestRow:
        row = self.timeline.request(identity, self.model, ms)
        row.provider, row.service_tier = self.provider, self.service_tier
        row.cache_read_tokens, row.cache_write_tokens = (
            known(usage.cached_input_tokens),
            known(usage.cache_write_input_tokens),
        )
        row.output_tokens, row.reasoning_tokens = known(usage.output_tokens), known(usage.reasoning_output_tokens)
        if usage.input_tokens is not None:
            cached = (usage.cached_input_tokens or 0) + (usage.cache_write_input_tokens or 0)
            row.input_tokens = max(usage.input_tokens - cached, 0)
        return row

    def _limits(self, limits: RateLimits, ms: int, rows: Rows) -> None:
        """Keep each change and the latest reading. A model's own allowance is not the account's."""
        for window in (limits.primary, limits.secondary) if limits.limit_id in (None, HARNESS) else ():
            if window and window.window_minutes and window.used_percent is not None:
                row = LimitRow(HARNESS, ms, window.window_minutes * 60, round(window.used_percent * 10**4), UNKNOWN)
                if isinstance(window.resets_at, datetime):
                    row.resets_ms = ms_of(window.resets_at)
                elif window.resets_at is not None:
                    row.resets_ms = round(window.resets_at * 1000)
                elif window.resets_in_seconds is not None:
                    row.resets_ms = ms + round(window.resets_in_seconds * 1000)
                last = self.limits.get(row.window_s)
                if last is None or last.used_millionths != row.used_millionths:
                    rows.limits.append(row)
                self.limits[row.window_s] = row


def _own_meta(type: str, first: Payload, source: reader.Source) -> Payload:
    """Where the first line is lost, the file's name tells the thread, and another's `session_meta` a fork."""
    name = as_text(os.path.basename(source.path))
    thread = match[0] if (match := _THREAD.search(name)) else None
    if type != "session_meta":
        return Payload(id=thread or name, cwd=first.cwd)
    if thread not in (None, first.id) and first.id and source.lost_its_first_line():
        return replace(first, id=thread, session_id=None, forked_from_id=str(first.id), source=NOTHING)
    return replace(first, id=first.id or thread or name)


def _withdrawn(row: RequestRow) -> RequestRow:
    """Outranks the count in every copy of the file, also one that was stored before its record came."""
    return replace(row, version=WITHDRAWN)
