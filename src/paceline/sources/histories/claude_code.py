"""Claude Code's transcripts: a main conversation, or one sub-agent's, in each JSON Lines file."""

import os
import re
from pathlib import Path

from msgspec import field

from paceline.sources.histories import reader, spans
from paceline.sources.histories.claude_code_lines import (
    BOOKKEEPING,
    AgentCall,
    AgentMeta,
    AgentResult,
    Block,
    Effort,
    Line,
    Message,
    Origin,
    Progress,
    Usage,
)
from paceline.sources.histories.fields import UNKNOWN_RECORD, known, ms_of, peek, peek_file
from paceline.sources.histories.rows import UNKNOWN, LinkRow, RequestRow, Rows, key_of
from paceline.sources.histories.timeline import Timeline, latency_ms

HARNESS = "claude-code"
_NOT_TYPED = ("<task-notification", "<local-command-", "<bash-stdout", "<bash-stderr", "[Request interrupted")
_HUMAN = (None, "human", Origin("human"), Origin())
_UPKEEP = ("acompact-", "aprompt_suggestion-", "aside_question-")
_EDITS = {"Edit", "MultiEdit", "Write", "NotebookEdit"}
_QUESTIONS = {"AskUserQuestion", "ExitPlanMode"}
_ENDS = {"end_turn": "completed", "stop_sequence": "completed", "refusal": "failed"}
_OWN_KEY = re.compile(rb'"(?:sessionId|parentUuid|leafUuid|messageId|requestId)"\s*:')
_OWN_TYPE = re.compile(rb'"type"\s*:\s*"(?:user|assistant|system|progress|%b)"' % "|".join(BOOKKEEPING).encode())


def recognises(path: Path, head: bytes) -> bool:
    return bool(_OWN_KEY.search(head) and _OWN_TYPE.search(head)) and b'"projectHash"' not in head[:1000]


class Reader(spans.Reader):
    main: Timeline = field(default_factory=lambda: Timeline(HARNESS))
    begun: bool = False
    effort: str | None = None
    inline: dict[str, Timeline] = {}
    """Version 1.0 writes sub-agents into the main file. By the uuid that began each."""
    chain_of: dict[str, str] = {}
    responses: dict[str, RequestRow] = {}
    """Those that may get further lines."""
    unanswered: set[str] = set()
    """Responses with no request id, and no `user` line since their last line."""
    agent_calls: dict[str, str | None] = {}

    def timelines(self) -> list[Timeline]:
        return [self.main, *self.inline.values()]

    def read(self, source: reader.Source, rows: Rows) -> None:
        main = self.main
        in_main = main.unit == "turn" if self.begun else not os.path.basename(source.path).startswith("agent-")
        for batch in source.batches(Line):
            for line in batch:
                kind, message = line.type, line.message
                if kind in BOOKKEEPING and not (line.is_sidechain and in_main):
                    continue
                if main.project is None and (line.cwd or not self.begun):
                    in_main = in_main or (not self.begun and line.is_sidechain is False and not line.agent_id)
                    self._begin(line, source.path, in_main)
                timeline = self._inline(line) if line.is_sidechain and in_main else main
                if kind == "assistant" and type(message) is Message:
                    if message.model != "<synthetic>":
                        self._assistant(line, message, timeline, rows)
                        if message.usage is None:
                            source.skip("reply without usage")
                    if line.is_api_error_message:
                        timeline.end("failed")
                elif kind == "user" and type(message) is Message:
                    self._user(line, message, timeline, rows)
                else:
                    self._notice(line, timeline, source, rows)
        rows.requests += filter(RequestRow.is_used, self.responses.values())
        for timeline in self.timelines():
            timeline.flush(rows)
        self.responses = reader.newest(self.responses, 8 if self.inline else 2)
        if self.inline:
            self.inline = reader.newest(self.inline, 32)
            tips = {root: uuid for uuid, root in self.chain_of.items() if root in self.inline}
            self.chain_of = reader.newest(self.chain_of, 64) | {uuid: root for root, uuid in tips.items()}

    def _begin(self, line: Line, path: str, in_main: bool) -> None:
        main, self.begun = self.main, True
        main.session, main.project = line.session_id or main.session, line.cwd
        if not in_main:
            stem = path.rpartition(".jsonl")[0] or path
            _as_subagent(main, line.agent_id or os.path.basename(stem).removeprefix("agent-"))
            main.project = line.cwd and _launch_folder(line.cwd, path)
            if meta := peek_file(stem + ".meta.json", AgentMeta):
                main.agent_type, self.effort = meta.agent_type, meta.effort

    def _inline(self, line: Line) -> Timeline:
        root = self.chain_of.get(line.parent_uuid or "") or line.agent_id or line.uuid or ""
        self.chain_of[line.uuid or ""] = root
        if root not in self.inline:
            self.inline[root] = Timeline(HARNESS, line.session_id, self.main.project)
            _as_subagent(self.inline[root], line.agent_id or root)
        return self.inline[root]

    def _assistant(self, line: Line, message: Message, timeline: Timeline, rows: Rows) -> None:
        ms, effort = ms_of(line.timestamp), line.effort
        if type(effort) is not str:
            effort = self.effort if effort is None else effort.level if type(effort) is Effort else None
        name, usage, stop = f"{message.id} {line.request_id}", message.usage, message.stop_reason
        row = self.responses.get(name) if line.request_id else self._without_id(name, message, rows)
        if row is None:
            timeline.output(ms, message.model, effort)
            row = self.responses[name] = _request(line, message, timeline, ms)
        else:
            timeline.spoke(ms, message.model, effort)
            if ms > row.end_ms:
                row.end_ms = timeline.output_ms = ms
        # Earlier lines of a response may hold a partial count, so the largest wins.
        if usage and (usage.output_tokens or 0) + (stop != row.finish_reason) > row.output_tokens:
            _take_usage(row, usage)
        if stop:  # without it the count may be partial, and would give too low a speed
            row.finish_reason, row.latency_ms = stop, latency_ms(row.start_ms, row.end_ms)
            if stop in _ENDS:
                timeline.end(_ENDS[stop])
        if type(message.content) is list:
            for block in message.content:
                if block.type == "tool_use":
                    self._call(block, timeline, ms)
            # Many versions leave the stop reason out of a turn's last line.
            if not stop and message.content and block.type == "text" and timeline.run and timeline.unit == "turn":
                timeline.run.quiet_after = len(timeline.run.times)

    def _without_id(self, name: str, message: Message, rows: Rows) -> RequestRow | None:
        """A gateway may send no request id, and the same message id for every response."""
        row, usage = self.responses.get(name), message.usage
        if row and usage and name not in self.unanswered:
            before = (row.input_tokens, row.cache_read_tokens, row.cache_write_tokens)
            now = (usage.input_tokens, usage.cache_read_input_tokens, usage.cache_creation_input_tokens)
            if before != tuple(map(known, now)):
                rows.requests += filter(RequestRow.is_used, [self.responses.pop(name)])
                row = None
        self.unanswered.add(name)
        return row

    def _call(self, block: Block, timeline: Timeline, ms: int) -> None:
        timeline.call(block.name in _EDITS)
        if block.name in _QUESTIONS:
            timeline.ask(block.id, ms)
        elif block.name in ("Agent", "Task"):
            call = peek(block.input, AgentCall)
            self.agent_calls[block.id] = call.subagent_type if call else None

    def _user(self, line: Line, message: Message, timeline: Timeline, rows: Rows) -> None:
        ms, is_result = ms_of(line.timestamp), False
        if self.unanswered:
            self.unanswered.clear()
        if type(message.content) is list:
            for block in message.content:
                if block.type == "tool_result":
                    if is_result:  # one line is one event
                        timeline.answer(block.tool_use_id, ms)
                    else:
                        timeline.result(ms, block.tool_use_id)
                    is_result = True
                    if block.is_error:
                        timeline.tally(errors=1)
                    if block.tool_use_id in self.agent_calls:
                        rows.links += _links(line, self.agent_calls.pop(block.tool_use_id))
        if not is_result:
            _typed(line, message, timeline, ms, rows)

    def _notice(self, line: Line, timeline: Timeline, source: reader.Source, rows: Rows) -> None:
        if line.type == "system":
            if line.subtype == "turn_duration":
                timeline.end("completed")
            elif line.subtype == "local_command":
                _end_local_command(timeline)
        elif line.type == "progress":
            if b'"usage"' in bytes(line.data) and (progress := peek(line.data, Progress)):
                self._wrapped(progress.message, ms_of(line.timestamp), rows)
        elif line.type not in BOOKKEEPING:
            source.skip("line without its message" if line.type in ("user", "assistant") else UNKNOWN_RECORD)

    def _wrapped(self, line: Line | str | None, ms: int, rows: Rows) -> None:
        """A sub-agent's line as its parent saw it: at times the only copy that is left."""
        if not (isinstance(line, Line) and line.type == "assistant" and line.request_id):
            return
        if isinstance(message := line.message, Message) and message.usage and message.model != "<synthetic>":
            outside = Timeline(HARNESS, self.main.session, self.main.project, "subagent")
            row = _request(line, message, outside, ms_of(line.timestamp) if line.timestamp else ms)
            _take_usage(row, message.usage)
            rows.requests += filter(RequestRow.is_used, [row])


def _request(line: Line, message: Message, timeline: Timeline, ms: int) -> RequestRow:
    row = timeline.request(f"{message.id} {line.request_id or line.uuid or ms}", message.model, ms)
    row.latency_ms = UNKNOWN
    if message.id and timeline.unit == "subagent":
        row.replay_of = key_of(message.id)
    elif message.id and line.request_id:
        row.original = key_of(message.id)
    return row


def _take_usage(row: RequestRow, usage: Usage) -> None:
    """Spelt out, since it runs for every request of a large history."""
    if usage.input_tokens is not None:
        row.input_tokens = usage.input_tokens
    if usage.output_tokens is not None:
        row.output_tokens = usage.output_tokens
    if usage.cache_read_input_tokens is not None:
        row.cache_read_tokens = usage.cache_read_input_tokens
    if usage.cache_creation_input_tokens is not None:
        row.cache_write_tokens = usage.cache_creation_input_tokens
    if (writes := usage.cache_creation) and writes.ephemeral_1h_input_tokens is not None:
        row.cache_write_1h_tokens = writes.ephemeral_1h_input_tokens
    if (details := usage.output_tokens_details) and details.thinking_tokens is not None:
        row.reasoning_tokens = details.thinking_tokens
    if (tools := usage.server_tool_use) and tools.web_search_requests is not None:
        row.web_searches = tools.web_search_requests
    row.service_tier, row.speed = usage.service_tier, usage.speed


def _typed(line: Line, message: Message, timeline: Timeline, ms: int, rows: Rows) -> None:
    """A `user` line that is no tool result: a prompt, or one of the notices that look like one."""
    content = message.content or ""
    texts = [content] if isinstance(content, str) else [block.text or "" for block in content if block.type == "text"]
    text, timeline.cue_ms = texts[0] if texts else "", ms
    if text.startswith(_NOT_TYPED):
        if text.startswith("["):
            timeline.end("interrupted")
        elif not text.startswith("<task-"):
            _end_local_command(timeline)
    elif not (line.is_meta or line.is_compact_summary) and (timeline.unit != "turn" or _by_person(line)):
        if timeline.unit == "turn":
            timeline.session = line.session_id or timeline.session
        elif timeline.run is None and text == "Warmup":
            timeline.upkeep = True
        timeline.prompt(line.uuid or f"{line.session_id} {ms}", ms, sum(map(len, texts)), rows)


def _links(line: Line, agent_type: str | None) -> list[LinkRow]:
    if not (result := peek(line.tool_use_result, AgentResult)) or not result.agent_id:
        return []
    outcome = "completed" if result.status == "completed" else None
    return [LinkRow(_link(line.session_id, result.agent_id), agent_type, outcome)]


def _by_person(line: Line) -> bool:
    return line.origin in _HUMAN and line.turn_origin in _HUMAN


def _end_local_command(timeline: Timeline) -> None:
    """A command that printed its own answer must not look like a turn under way."""
    if timeline.run and not timeline.run.answered:
        timeline.end("unknown")


def _as_subagent(timeline: Timeline, agent_id: str) -> None:
    timeline.unit, timeline.link = "subagent", _link(timeline.session, agent_id)
    timeline.upkeep = timeline.upkeep or agent_id.startswith(_UPKEEP)


def _link(session: str | None, agent_id: str) -> int:
    return key_of(f"{HARNESS} {session} {agent_id}")


def _launch_folder(cwd: str, path: str) -> str:
    """A sub-agent may start below the folder that its session began in, which names its own folder."""
    above, nested, _ = path.rpartition(f"{os.sep}subagents{os.sep}")
    name = os.path.basename(os.path.dirname(above if nested else path))
    if cwd[len(name) : len(name) + 1] in ("/", "\\") and re.sub("[^A-Za-z0-9]", "-", cwd[: len(name)]) == name:
        return cwd[: len(name)] or cwd
    return cwd
