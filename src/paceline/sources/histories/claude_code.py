"""Claude Code's transcripts: a main conversation, or one sub-agent's, in each JSON Lines file."""

import os
import re
from pathlib import Path

from msgspec import field

from paceline.sources.histories import reader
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
_UPKEEP = ("acompact-", "aprompt_suggestion-", "aside_question-")
_EDITS = {"Edit", "MultiEdit", "Write", "NotebookEdit"}
_QUESTIONS = {"AskUserQuestion", "ExitPlanMode"}
_ENDS = {"end_turn": "completed", "stop_sequence": "completed", "refusal": "failed"}
_OWN_KEY = re.compile(rb'"(?:sessionId|parentUuid|leafUuid|messageId|requestId)"\s*:')
_OWN_TYPE = re.compile(rb'"type"\s*:\s*"(?:user|assistant|system|progress|%b)"' % "|".join(BOOKKEEPING).encode())


def recognises(path: Path, head: bytes) -> bool:
    return bool(_OWN_KEY.search(head) and _OWN_TYPE.search(head)) and b'"projectHash"' not in head[:1000]


class Reader(reader.Reader):
    main: Timeline = field(default_factory=lambda: Timeline(HARNESS))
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
        main, in_main = self.main, not os.path.basename(source.path).startswith("agent-")
        for batch in source.batches(Line):
            for line in batch:
                kind, message = line.type, line.message
                if kind in BOOKKEEPING and not (line.is_sidechain and in_main):
                    continue
                if main.project is None:
                    self._begin(line, source.path, in_main)
                timeline = self._inline(line) if line.is_sidechain and in_main else main
                if kind == "assistant" and isinstance(message, Message):
                    self._assistant(line, message, timeline, rows)
                elif kind == "user" and isinstance(message, Message):
                    self._user(line, message, timeline, rows)
                else:
                    self._notice(line, timeline, source, rows)
        rows.requests += filter(RequestRow.is_used, self.responses.values())
        for timeline in self.timelines():
            timeline.flush(rows)
        self.responses = reader.newest(self.responses, 8 if self.inline else 3)
        if self.inline:
            self.chain_of = reader.newest(self.chain_of, 256)
            self.inline = {root: self.inline[root] for root in self.chain_of.values()}

    def _begin(self, line: Line, path: str, in_main: bool) -> None:
        main = self.main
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
        if line.is_api_error_message:
            timeline.end("failed")
        if message.model == "<synthetic>":
            return
        ms, effort = ms_of(line.timestamp), line.effort
        if effort is not None and not isinstance(effort, str):
            effort = effort.level if isinstance(effort, Effort) else None
        name = f"{message.id} {line.request_id}"
        row = self.responses.get(name) if line.request_id else self._without_id(name, message, rows)
        if row is None:
            timeline.output(ms, message.model, effort or self.effort)
            row = self.responses[name] = _request(line, message, timeline, ms)
        else:
            timeline.spoke(ms, message.model, effort or self.effort)
            row.end_ms = timeline.output_ms = max(ms, row.end_ms)
        if usage := message.usage:
            _take_usage(row, usage)
        if stop := message.stop_reason:
            # Without it the output count may be a partial one, and would give too low a speed.
            row.finish_reason, row.latency_ms = stop, latency_ms(row.start_ms, row.end_ms)
            if stop in _ENDS:
                timeline.end(_ENDS[stop])
        if line.is_api_error_message:
            timeline.end("failed")
        if isinstance(message.content, list):
            for block in message.content:
                if block.type == "tool_use":
                    self._call(block, timeline, ms)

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
        timeline.call(edit=block.name in _EDITS, question=block.id if block.name in _QUESTIONS else None, ms=ms)
        if block.name in ("Agent", "Task"):
            call = peek(block.input, AgentCall)
            self.agent_calls[block.id] = call.subagent_type if call else None

    def _user(self, line: Line, message: Message, timeline: Timeline, rows: Rows) -> None:
        ms, content = ms_of(line.timestamp), message.content
        if self.unanswered:
            self.unanswered.clear()
        if isinstance(content, list):
            if results := [block for block in content if block.type == "tool_result"]:
                self._results(line, results, timeline, ms, rows)
                return
            content = next((block.text for block in content if block.type == "text"), None)
        text = content or ""
        timeline.cue_ms = ms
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
            timeline.prompt(line.uuid or f"{line.session_id} {ms}", ms, _chars(message), rows)

    def _results(self, line: Line, results: list[Block], timeline: Timeline, ms: int, rows: Rows) -> None:
        timeline.result(ms)
        for block in results:
            timeline.answer(block.tool_use_id, ms)
            if block.is_error:
                timeline.tally(errors=1)
            if block.tool_use_id in self.agent_calls:
                agent_type = self.agent_calls.pop(block.tool_use_id)
                if (result := peek(line.tool_use_result, AgentResult)) and result.agent_id:
                    outcome = "completed" if result.status == "completed" else None
                    rows.links.append(LinkRow(_link(line.session_id, result.agent_id), agent_type, outcome))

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
    """Earlier lines of a response may hold a partial count, so the largest wins."""
    output = known(usage.output_tokens)
    if output < row.output_tokens:
        return
    row.output_tokens, row.input_tokens = output, known(usage.input_tokens)
    row.cache_read_tokens = known(usage.cache_read_input_tokens)
    row.cache_write_tokens = known(usage.cache_creation_input_tokens)
    row.service_tier, row.speed = usage.service_tier, usage.speed
    if usage.cache_creation:
        row.cache_write_1h_tokens = known(usage.cache_creation.ephemeral_1h_input_tokens)
    if usage.output_tokens_details:
        row.reasoning_tokens = known(usage.output_tokens_details.thinking_tokens)
    if usage.server_tool_use:
        row.web_searches = known(usage.server_tool_use.web_search_requests)


def _chars(message: Message) -> int:
    if isinstance(message.content, list):
        return sum(len(block.text) for block in message.content if block.text)
    return len(message.content or "")


def _by_person(line: Line) -> bool:
    origins = (origin.kind if isinstance(origin, Origin) else origin for origin in (line.origin, line.turn_origin))
    return all(origin in (None, "human") for origin in origins)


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
