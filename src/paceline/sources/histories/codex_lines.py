"""The parts of a Codex rollout line that are read."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Raw, Struct

from paceline.sources.histories.fields import MAX_MS, NOTHING, Count

Seconds = Annotated[float, Meta(ge=0, le=MAX_MS // 1000)]


class Usage(Struct, gc=False):
    input_tokens: Count | None = None
    cached_input_tokens: Count | None = None
    cache_write_input_tokens: Count | None = None
    output_tokens: Count | None = None
    reasoning_output_tokens: Count | None = None

    def __str__(self) -> str:
        """Equal for equal counts, whichever of the optional ones a version writes."""
        parts = (self.input_tokens, self.cached_input_tokens, self.output_tokens, self.reasoning_output_tokens)
        return "{} {} {} {}".format(*[part or 0 for part in parts])


class Counts(Struct, gc=False):
    total_token_usage: Usage | None = None
    last_token_usage: Usage | None = None


class Window(Struct, gc=False):
    used_percent: Annotated[float, Meta(ge=0, le=10**6)] | None = None
    window_minutes: Count | None = None
    resets_at: Seconds | datetime | None = None
    resets_in_seconds: Annotated[float, Meta(ge=0, le=10**9)] | None = None


class RateLimits(Struct, gc=False):
    limit_id: str | None = None
    primary: Window | None = None
    secondary: Window | None = None


class Part(Struct, gc=False):
    text: str | None = None


class Item(Struct, gc=False):
    type: str = ""
    id: str | None = None
    status: str | None = None
    content: Raw = NOTHING


class Spawn(Struct, gc=False):
    parent_thread_id: str | None = None
    agent_role: str | None = None


class Subagent(Struct, gc=False):
    thread_spawn: Spawn | None = None


class Origin(Struct, gc=False):
    subagent: Subagent | str | None = None


class Payload(Struct, gc=False):
    """Of every type of line. A field that means different things in different types is `Raw`."""

    type: str = ""
    id: str | int | None = None
    session_id: str | None = None
    forked_from_id: str | None = None
    subagent_history_start_ordinal: Count | None = None
    source: Raw = NOTHING
    cwd: str | None = None
    model_provider: str | None = None
    model: str | None = None
    effort: str | None = None
    service_tier: str | None = None
    turn_id: str | None = None
    message: Raw = NOTHING
    item: Item | None = None
    role: str | None = None
    name: str | None = None
    call_id: str | None = None
    output: Raw = NOTHING
    exit_code: int | None = None
    success: bool | None = None
    error: Raw = NOTHING
    info: Counts | None = None
    rate_limits: RateLimits | None = None
    usage: Usage | None = None
    response_id: str | None = None


class Line(Struct, gc=False):
    timestamp: datetime | None = None
    type: str = ""
    ordinal: int | None = None
    payload: Payload | None = None
