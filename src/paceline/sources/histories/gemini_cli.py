"""Gemini CLI's chats: JSON Lines in which a message is appended again whenever it changes, or one object."""

import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from msgspec import Raw, Struct, field
from msgspec.structs import replace

from paceline.sources.compression import plain_name
from paceline.sources.decoding import read_document
from paceline.sources.histories import reader
from paceline.sources.histories.fields import NOTHING, UNKNOWN_RECORD, Count, known, ms_of, peek
from paceline.sources.histories.rows import LinkRow, RequestRow, Rows, key_of
from paceline.sources.histories.timeline import Timeline
from paceline.words.texts import as_text

HARNESS = "gemini-cli"
_NOT_TYPED = ("<session_context>", "<hook_context>", "Please continue.")
_OWN_KEYS = re.compile(rb'"projectHash"\s*:')
_OWN_TYPE = re.compile(rb'"type"\s*:\s*"gemini"')


class Tokens(Struct, gc=False):
    input: Count | None = None
    output: Count | None = None
    cached: Count | None = None
    thoughts: Count | None = None
    tool: Count | None = None


class Part(Struct, gc=False, rename="camel"):
    text: str | None = None
    function_response: Raw = NOTHING


class Call(Struct, gc=False, rename="camel"):
    name: str = ""
    status: str | None = None
    timestamp: datetime | None = None
    agent_id: str | None = None
    args: Raw = NOTHING


class AgentArguments(Struct, gc=False):
    agent_name: str | None = None


class Line(Struct, gc=False, rename="camel"):
    """A header, a message or an update; the older format is a header with `messages`."""

    session_id: str | None = None
    kind: str | None = None
    messages: "list[Line]" = []
    id: str | None = None
    type: str | None = None
    timestamp: datetime | None = None
    content: str | Part | list[Part | str] | None = None
    model: str | None = None
    tokens: Tokens | None = None
    tool_calls: list[Call] | None = None
    set: "Line | None" = field(default=None, name="$set")
    rewind: Raw = field(default=NOTHING, name="$rewindTo")
    patch: Raw = field(default=NOTHING, name="$patch")


class Message(Struct, gc=False, array_like=True):
    """All that the last copy of a message means for the timeline."""

    role: str
    """`prompt`, `reply`, `restated` (usage but no event), `cue` or an outcome."""
    ms: int
    chars: int = 0
    model: str | None = None
    tokens: Tokens | None = None
    version: int = 0
    calls: list[tuple[int, bool, bool, bool]] = []
    """When each finished, and whether it failed, edited a file or asked the person."""
    final: bool = False


def recognises(path: Path, head: bytes) -> bool:
    return bool((_OWN_KEYS.search(head) and b'"sessionId"' in head) or (_OWN_TYPE.search(head) and b'"tokens"' in head))


class Reader(reader.Reader):
    timeline: Timeline = field(default_factory=lambda: Timeline(HARNESS))
    messages: dict[str, Message] = {}

    def timelines(self) -> list[Timeline]:
        return [self.timeline]

    def read(self, source: reader.Source, rows: Rows) -> None:
        before = dict(self.messages)
        whole = plain_name(source.path).endswith(".json")
        for batch in [[read_document(source.path, Line, source.skipped)]] if whole else source.batches(Line):
            for line in batch:
                if self.timeline.session is None:
                    self._begin(line, source.path)
                if line.session_id or line.messages:
                    for message in line.messages:
                        self._take(message, rows)
                elif line.id and line.type in ("user", "gemini", "info", "warning", "error"):
                    self._take(line, rows)
                elif line.set:
                    for message in line.set.messages:
                        self._restate(message)
                elif line.rewind == NOTHING and line.patch == NOTHING:
                    source.skip(UNKNOWN_RECORD)
        self._replay(before, rows)

    def _begin(self, header: Line, path: str) -> None:
        """Where the header is lost, the file's place tells whether it is a sub-agent's."""
        timeline, file = self.timeline, Path(as_text(path))
        nested = file.parent.parent.name == "chats"
        timeline.session = own = header.session_id or file.name.partition(".")[0]
        if header.kind == "subagent" or (nested and not header.session_id):
            timeline.unit, timeline.session = "subagent", file.parent.name if nested else own
            timeline.link = _link(timeline.session, own)
        if (chats := file.parent.parent if nested else file.parent).name == "chats":
            timeline.project = chats.parent.name
            with suppress(OSError):
                root = chats.with_name(".project_root").read_text("utf-8", "replace").strip()
                timeline.project = root or timeline.project

    def _take(self, line: Line, rows: Rows) -> None:
        parts = [Part(part) if isinstance(part, str) else part for part in _listed(line.content)]
        text = "".join([part.text for part in parts if part.text])
        message = Message("", ms_of(line.timestamp), len(text), line.model)
        if line.type == "user":
            typed = not text.startswith(_NOT_TYPED) and all(part.function_response == NOTHING for part in parts)
            message.role = "prompt" if typed else "cue"
        elif line.type == "gemini":
            calls = line.tool_calls or []
            message.role = "reply" if line.model or line.tokens else "calls"
            message.final = any(call.name == "complete_task" for call in calls) if calls else bool(text.strip())
            message.calls = [self._call(call, rows) for call in calls]
        elif line.type == "error" or (line.type == "info" and text == "Request cancelled."):
            message.role = "failed" if line.type == "error" else "interrupted"
        if message.role and line.id:
            if earlier := self.messages.get(line.id):
                message.tokens, message.version = earlier.tokens, earlier.version
            self.messages[line.id] = _with_tokens(message, line)

    def _restate(self, line: Line) -> None:
        if line.id and line.type == "gemini" and line.tokens:
            earlier = self.messages.get(line.id) or Message("restated", ms_of(line.timestamp), model=line.model)
            self.messages[line.id] = _with_tokens(replace(earlier), line)

    def _call(self, call: Call, rows: Rows) -> tuple[int, bool, bool, bool]:
        if call.agent_id:
            arguments = peek(call.args, AgentArguments) if call.name == "invoke_agent" else AgentArguments(call.name)
            if arguments:
                rows.links.append(LinkRow(_link(self.timeline.session, call.agent_id), arguments.agent_name))
        return (
            ms_of(call.timestamp),
            call.status == "error",
            call.name in ("write_file", "replace"),
            call.name == "ask_user",
        )

    def _replay(self, before: dict[str, Message], rows: Rows) -> None:
        """Any message can change, so the timeline is made again from the turn before the first that did."""
        messages, old = list(self.messages.items()), self.timeline
        changed = next((n for n, (id, message) in enumerate(messages) if before.get(id) is not message), None)
        if changed is None:
            return
        prompts = [n for n in range(changed) if messages[n][1].role == "prompt"] if old.unit == "turn" else []
        timeline = self.timeline = Timeline(HARNESS, old.session, old.project, old.unit, link=old.link)
        for id, message in messages[prompts[-1] if prompts else 0 :]:
            if message.role == "prompt":
                timeline.prompt(id, message.ms, message.chars, rows)
            elif message.role == "cue":
                timeline.cue_ms = max(timeline.cue_ms, message.ms)
            elif message.role in ("failed", "interrupted"):
                timeline.end(message.role)
            else:
                _reply(timeline, id, message, rows)
        timeline.flush(rows)


def _reply(timeline: Timeline, id: str, message: Message, rows: Rows) -> None:
    if message.role == "reply":
        timeline.output(message.ms, message.model)
    row = timeline.request(id, message.model, message.ms)
    if message.tokens and _take_tokens(row, message.tokens).is_used():
        row.version = message.version or row.version
        rows.requests.append(row)
    for ms, failed, edit, question in message.calls:
        timeline.call(edit)
        if question:
            timeline.ask("", message.ms)
        timeline.result(ms)
        if failed:
            timeline.tally(errors=1)
    if message.final and message.role == "reply":
        timeline.end("completed")


def _with_tokens(message: Message, line: Line) -> Message:
    """The last copy that has counts wins, even with lower ones."""
    if line.tokens and line.tokens != message.tokens:
        message.version += message.tokens is not None
        message.tokens = line.tokens
    return message


def _take_tokens(row: RequestRow, tokens: Tokens) -> RequestRow:
    if tokens.input is not None:
        row.input_tokens = max(tokens.input - (tokens.cached or 0), 0) + (tokens.tool or 0)
    if tokens.output is not None or tokens.thoughts:
        row.output_tokens = (tokens.output or 0) + (tokens.thoughts or 0)
    row.cache_read_tokens, row.reasoning_tokens = known(tokens.cached), known(tokens.thoughts)
    return row


def _listed(content: str | Part | list[Part | str] | None) -> list[Part | str]:
    return content if isinstance(content, list) else [] if content is None else [content]


def _link(session: str | None, agent_id: str | None) -> int:
    return key_of(f"{HARNESS} {session} {agent_id}")
