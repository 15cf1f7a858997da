"""The older Cline extension's tasks: what the panel showed, as one JSON array."""

import os
import re
from pathlib import Path
from typing import ClassVar

from msgspec import Struct, field
from msgspec.structs import astuple, replace

from paceline.sources.decoding import read_document
from paceline.sources.histories import reader
from paceline.sources.histories.cline import HARNESS
from paceline.sources.histories.fields import Count, Millis, known, peek
from paceline.sources.histories.rows import WITHDRAWN, RequestRow, Rows
from paceline.sources.histories.timeline import Timeline
from paceline.words.texts import as_text

_CALLS = {"tool", "command", "use_mcp_server", "browser_action_launch"}
_ENDS = {"completion_result", "followup", "plan_mode_respond"}
_OUTPUT = {"text", "reasoning", *_CALLS, *_ENDS}
_RESULTS = {"api_req_started", "command_output", "mcp_server_response"}
_REQUESTS = {"api_req_started", "api_req_finished", "deleted_api_reqs", "subagent_usage"}
_EDITS = {"editedExistingFile", "newFileCreated", "fileDeleted"}
_TASK_ID = re.compile(r"\b\d{13}\b")
_OWN_KEY = re.compile(rb'"say"\s*:\s*"(?:task|text|api_req_started)"')


class Model(Struct, gc=False, rename="camel"):
    model_id: str | None = None
    provider_id: str | None = None


class Entry(Struct, gc=False, rename="camel"):
    ts: Millis | None = None
    say: str | None = None
    ask: str | None = None
    text: str | None = None
    model_info: Model | None = None


class Usage(Struct, gc=False, rename="camel"):
    tokens_in: Count | None = None
    tokens_out: Count | None = None
    cache_writes: Count | None = None
    cache_reads: Count | None = None


class Tool(Struct, gc=False):
    tool: str | None = None


def recognises(path: Path, head: bytes) -> bool:
    return head.lstrip().startswith(b"[") and bool(_OWN_KEY.search(head))


class Reader(reader.Reader):
    KEEPS_ITS_PLACE: ClassVar[bool] = True

    timeline: Timeline = field(default_factory=lambda: Timeline(HARNESS))
    counted: set[int] = set()
    """The times of the requests that earlier readings found."""

    def timelines(self) -> list[Timeline]:
        return [self.timeline]

    def read(self, source: reader.Source, rows: Rows) -> None:
        folder = as_text(os.path.basename(os.path.dirname(source.path)))
        timeline = self.timeline = Timeline(HARNESS, found[0] if (found := _TASK_ID.search(folder)) else folder)
        model, previous_ms, asked_ms = Model(), 0, 0
        for entry in read_document(source.path, list[Entry], source.skipped):
            name, model, ms = entry.ask or entry.say, entry.model_info or model, entry.ts
            if ms is None:
                source.skip("Cline entry with no time")
                continue
            if name in _RESULTS:
                timeline.result(ms)
            else:
                self._event(entry, name, ms, model.model_id, rows)
            if name in _REQUESTS and entry.text:
                # The earliest versions give a request's usage in an entry of its own.
                began_ms = asked_ms if name == "api_req_finished" and asked_ms else ms
                asked_ms = ms if name == "api_req_started" else 0
                if (usage := _usage_in(entry.text)) is None:
                    source.skip("Cline request whose usage is not valid JSON")
                elif (row := self._request(usage, model, began_ms)).is_used():
                    rows.requests.append(row)
                    self.counted.add(began_ms)
                    if name == "deleted_api_reqs":  # restoring a checkpoint replaces requests with their sum
                        self._withdraw({earlier for earlier in self.counted if previous_ms < earlier < ms}, rows)
            previous_ms = ms
        timeline.flush(rows)

    def _withdraw(self, times: set[int], rows: Rows) -> None:
        self.counted -= times
        rows.requests += [replace(self._request(Usage(), Model(), ms), version=WITHDRAWN) for ms in times]

    def _event(self, entry: Entry, name: str | None, ms: int, model: str | None, rows: Rows) -> None:
        timeline = self.timeline
        if name in ("task", "user_feedback"):
            timeline.prompt(f"{timeline.session} {ms}", ms, len(entry.text or ""), rows)
        elif name in _OUTPUT:
            timeline.answer("", ms)
            timeline.spoke(ms, model)
            if name in _CALLS:
                tool = peek(entry.text or "", Tool) if name == "tool" else None
                timeline.call(edit=bool(tool and tool.tool in _EDITS))
                if entry.ask:
                    timeline.ask("", ms)
            elif entry.ask in _ENDS:
                timeline.end("completed")
        elif name == "api_req_failed":
            timeline.end("failed")
        elif name in ("error", "diff_error"):
            timeline.tally(errors=1)

    def _request(self, usage: Usage, model: Model, ms: int) -> RequestRow:
        """Only its start is recorded: an entry keeps the time at which it began to stream."""
        row = self.timeline.request(f"{self.timeline.session} {ms}", model.model_id, ms)
        row.start_ms, row.provider = ms, model.provider_id
        row.input_tokens, row.output_tokens = known(usage.tokens_in), known(usage.tokens_out)
        row.cache_read_tokens, row.cache_write_tokens = known(usage.cache_reads), known(usage.cache_writes)
        return row


def _usage_in(text: str) -> Usage | None:
    """The counts follow the request's whole text, which need not be parsed if they are all there."""
    if (
        (at := text.rfind(',"tokensIn":')) > 0
        and (usage := peek("{" + text[at + 1 :], Usage))
        and None not in astuple(usage)
    ):
        return usage
    return peek(text, Usage)
