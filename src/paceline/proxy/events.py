"""The fields that are read from a reply or a streamed event, for all the APIs at once.

Their names do not clash, so one shape also serves a gateway that mixes them. Text stays `Raw`: it is
only ever tested for being empty.
"""

from __future__ import annotations

from typing import Literal

from msgspec import Raw, Struct, field, json

from paceline.facts.calls import Count
from paceline.sources.decoding import REJECTED, Undecodable, salvage
from paceline.sources.traffic.usage import GeminiUsage, Usage

ABSENT = Raw()
_EMPTY = (b"", b"null", b'""', b"[]", b"{}", b"false")


class ToolCall(Struct, gc=False):
    index: int | None = None
    id: str | None = None


class Message(Struct, gc=False):
    """A message, or a piece of one."""

    role: Raw = ABSENT
    content: Raw = ABSENT
    reasoning_content: Raw = ABSENT
    reasoning: Raw = ABSENT
    thinking: Raw = ABSENT
    refusal: Raw = ABSENT
    audio: Raw = ABSENT
    text: Raw = ABSENT
    partial_json: Raw = ABSENT
    function_call: Raw = ABSENT
    tool_calls: list[ToolCall] | None = None
    stop_reason: str | None = None
    model: str | None = None
    usage: Usage | None = None

    def says_something(self) -> bool:
        words = (self.content, self.reasoning_content, self.reasoning, self.thinking, self.refusal, self.text)
        return bool(self.tool_calls) or any(map(filled, (*words, self.audio, self.partial_json, self.function_call)))


class Choice(Struct, gc=False):
    index: int | None = None
    finish_reason: str | None = None
    delta: Message | None = None
    message: Message | None = None
    text: Raw = ABSENT
    logprobs: Raw = ABSENT
    error: Raw = ABSENT

    def says_something(self) -> bool:
        message = self.delta or self.message
        return filled(self.text) or (message is not None and message.says_something())


class Block(Struct, gc=False):
    """Anthropic's content block, or an output item of the Responses API."""

    type: str | None = None


class GeminiPart(Struct, gc=False, rename="camel"):
    text: Raw = ABSENT
    function_call: Raw = ABSENT
    inline_data: Raw = ABSENT


class GeminiContent(Struct, gc=False):
    parts: list[GeminiPart] = []


class Candidate(Struct, gc=False, rename="camel"):
    index: int = 0
    finish_reason: str | None = None
    content: GeminiContent | None = None


class Timings(Struct, gc=False):
    """llama.cpp's counts, which cover one choice."""

    cache_n: Count = 0
    prompt_n: Count | None = None
    predicted_n: Count | None = None


class Incomplete(Struct, gc=False):
    reason: str | None = None


class Event(Struct, gc=False):
    model: str | None = None
    usage: Usage | None = None
    error: Raw = ABSENT
    service_tier: str | None = None
    # OpenAI chat and completions
    choices: list[Choice] | None = None
    timings: Timings | None = None
    # Anthropic messages and OpenAI responses
    type: str | None = None
    message: Message | str | None = None
    delta: Message | str | None = None
    content: list[Block] | str | None = None
    content_block: Block | None = None
    stop_reason: str | None = None
    response: Event | str | None = None
    output: list[Block] | None = None
    status: str | None = None
    incomplete_details: Incomplete | None = None
    # Gemini
    candidates: list[Candidate] | None = None
    usage_metadata: GeminiUsage | None = field(default=None, name="usageMetadata")
    model_version: str | None = field(default=None, name="modelVersion")
    # Ollama
    done: bool | None = None
    done_reason: str | None = None
    thinking: Raw = ABSENT
    prompt_eval_count: Count | None = None
    eval_count: Count = 0


class _NoTools(Struct, gc=False):
    tool_calls: tuple[()] | None = None
    function_call: None = None


class _Unfinished(Struct, gc=False):
    index: Literal[0] = 0
    finish_reason: Literal[""] | None = None
    delta: _NoTools | None = None
    message: None = None
    error: None = None


class _MoreText(Struct, gc=False):
    """An OpenAI event that only carries the first choice on. Any other fails to decode."""

    choices: tuple[_Unfinished]
    usage: None = None
    timings: None = None
    error: None = None
    type: None = None
    status: None = None


_decode_more_text = json.Decoder(_MoreText).decode_lines
_Events = Event | list[Event]  # without `alt=sse`, Gemini streams one array
_decode = json.Decoder(_Events, strict=False).decode


def decoded(text: bytes) -> Event | list[Event] | None:
    events: Event | list[Event]
    try:
        events = _decode(text)
    except REJECTED:
        try:
            events = salvage(text, _Events, lambda _: None)  # type: ignore[arg-type]
        except Undecodable:
            return None
    return events


def only_more_text(piece: bytes) -> bool:
    """Whether these are whole events from which nothing can be learnt, as nearly all of a stream's are."""
    if not (piece.startswith(b"data:") and piece.endswith(b"\n\n")):
        return False
    try:
        return bool(_decode_more_text(piece[5:].replace(b"\ndata:", b"\n")))
    except REJECTED:
        return False


def filled(value: Raw) -> bool:
    return len(value) > 5 or bytes(value) not in _EMPTY
