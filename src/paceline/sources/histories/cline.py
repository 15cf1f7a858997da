"""Cline's sessions: one JSON object for each conversation, rewritten whole."""

import os
import re
from pathlib import Path

from msgspec import Struct, field

from paceline.problems import Refused
from paceline.sources.decoding import read_document
from paceline.sources.histories import reader
from paceline.sources.histories.fields import UNKNOWN_RECORD, Count, Millis, known, peek_file
from paceline.sources.histories.rows import RequestRow, Rows
from paceline.sources.histories.timeline import Timeline
from paceline.words.texts import as_text

HARNESS = "cline"
_OWN_KEY = re.compile(rb'"agent"\s*:\s*"(?:lead|subagent|teammate)"')


class Block(Struct, gc=False):
    type: str = ""
    text: str | None = None
    id: str = ""
    name: str = ""
    tool_use_id: str = ""
    is_error: bool | None = None


class Metrics(Struct, gc=False, rename="camel"):
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cache_read_tokens: Count | None = None
    cache_write_tokens: Count | None = None


class Model(Struct, gc=False):
    id: str | None = None
    provider: str | None = None


class Metadata(Struct, gc=False, rename="camel"):
    user_run_span: int | None = None
    display_role: str | None = None


class Message(Struct, gc=False, rename="camel"):
    id: str | None = None
    role: str = ""
    ts: Millis | None = None
    content: str | list[Block] = []
    model_info: Model | None = None
    metrics: Metrics | None = None
    metadata: Metadata | None = None


class Conversation(Struct, rename="camel"):
    version: int = 1
    agent: str | None = None
    session_id: str | None = None
    messages: list[Message] = []


class Manifest(Struct):
    cwd: str | None = None


_NO_MODEL, _NO_METADATA = Model(), Metadata()


def recognises(path: Path, head: bytes) -> bool:
    return head.lstrip().startswith(b"{") and (path.name.endswith(".messages.json") or bool(_OWN_KEY.search(head)))


class Reader(reader.Reader):
    timeline: Timeline = field(default_factory=lambda: Timeline(HARNESS))

    def timelines(self) -> list[Timeline]:
        return [self.timeline]

    def read(self, source: reader.Source, rows: Rows) -> None:
        conversation, timeline = read_document(source.path, Conversation, source.skipped), self.timeline
        if conversation.version != 1:
            raise Refused(f"{source.path}: Cline session in a newer format")
        folder = os.path.dirname(source.path)
        name = os.path.basename(folder)
        timeline.session = conversation.session_id or as_text(name)
        if conversation.agent in ("subagent", "teammate"):
            timeline.unit, timeline.session = "subagent", as_text(name)
        if manifest := peek_file(os.path.join(folder, f"{name}.json"), Manifest):
            timeline.project = manifest.cwd
        for message in conversation.messages:
            blocks = [Block("text", message.content)] if isinstance(message.content, str) else message.content
            if message.ts is None:
                # A task that was resumed as a session has its whole sum here; its own file gives the requests.
                source.skipped.add("Cline message with usage and no time", source.path, bool(message.metrics))
            elif message.role == "assistant":
                self._reply(message, message.ts, blocks, rows)
            elif message.role == "user":
                self._user(message, message.ts, blocks, rows)
            elif message.role != "system":
                source.skip(UNKNOWN_RECORD)
        timeline.flush(rows)

    def _reply(self, message: Message, ms: int, blocks: list[Block], rows: Rows) -> None:
        timeline, model = self.timeline, message.model_info or _NO_MODEL
        timeline.output(ms, model.id)
        if message.metrics:
            row = timeline.request(f"{message.id} {ms}", model.id, ms)
            row.provider = model.provider
            if _take_metrics(row, message.metrics).is_used():
                rows.requests.append(row)
        calls = [block for block in blocks if block.type == "tool_use"]
        for call in calls:
            timeline.call(edit=call.name in ("editor", "apply_patch"))
            if call.name == "ask_question":
                timeline.ask(call.id, ms)
        if not calls:
            timeline.end("completed")

    def _user(self, message: Message, ms: int, blocks: list[Block], rows: Rows) -> None:
        timeline, metadata = self.timeline, message.metadata or _NO_METADATA
        if results := [block for block in blocks if block.type == "tool_result"]:
            timeline.result(ms)
            for result in results:
                timeline.answer(result.tool_use_id, ms)
                if result.is_error:
                    timeline.tally(errors=1)
        elif metadata.user_run_span == 0 or metadata.display_role in ("system", "status"):
            timeline.cue_ms = ms
        else:
            timeline.prompt(f"{message.id} {ms}", ms, sum(len(block.text or "") for block in blocks), rows)


def _take_metrics(row: RequestRow, metrics: Metrics) -> RequestRow:
    row.input_tokens, row.output_tokens = known(metrics.input_tokens), known(metrics.output_tokens)
    row.cache_read_tokens, row.cache_write_tokens = known(metrics.cache_read_tokens), known(metrics.cache_write_tokens)
    cached = (metrics.cache_read_tokens or 0) + (metrics.cache_write_tokens or 0)
    if row.input_tokens >= cached:  # some providers have left the cache out already
        row.input_tokens -= cached
    return row
