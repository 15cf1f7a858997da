"""The two records. They hold no prompt or reply text, and unknown is `None`, never 0."""

from typing import Literal

from msgspec import Struct

Unit = Literal["turn", "subagent"]
Kind = Literal["feature", "bugfix", "refactor", "migration", "tests", "docs", "review", "other"]
Risk = Literal["low", "normal", "high"]
Size = Literal["na", "S", "M", "L", "XL"]
Outcome = Literal["completed", "failed", "interrupted", "running", "unknown"]

NS_PER_S = 10**9
IDLE_CAP_S = 900.0
"""The most that one gap between a run's events adds to its active time, by default."""


class Request(Struct, gc=False, omit_defaults=True):
    """One call to a model."""

    id: str | None = None
    """Equal in every copy of this request, on every machine."""
    start_ns: int | None = None
    """Epoch nanoseconds. In a history, the time of the event that the model answered."""
    end_ns: int | None = None
    latency_s: float | None = None
    ttft_s: float | None = None
    itl_s: float | None = None
    """(latency - time to first token) / (output tokens - 1)."""
    phase: str | None = None
    """A load generator's phase, such as `warmup`; `None` or `profiling` is measured work."""
    status: int | None = None
    error: str | None = None
    """The category of a failure; `None` is a success."""
    finish_reason: str | None = None
    model: str | None = None
    provider: str | None = None
    input_tokens: int | None = None
    """Without cache reads and writes."""
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    cache_write_1h_tokens: int | None = None
    """The part of `cache_write_tokens` that is kept for an hour, at a higher price."""
    output_tokens: int | None = None
    """With reasoning."""
    reasoning_tokens: int | None = None
    web_searches: int | None = None
    service_tier: str | None = None
    speed: str | None = None
    conversation: str | None = None
    """A benchmark's conversation or an agent's session; a sub-agent carries its parent's."""
    run: str | None = None
    """The `Run.id` that this request was part of."""
    harness: str | None = None
    project: str | None = None


class Before(Struct, gc=False, frozen=True, omit_defaults=True):
    """What is known when a run begins: all that a forecast may see."""

    unit: Unit
    harness: str | None = None
    model: str | None = None
    effort: str | None = None
    kind: Kind = "other"
    risk: Risk = "normal"
    agent_type: str | None = None
    contributor: str | None = None
    """Whose run it is, in shared data; `None` is this user."""
    project: str | None = None
    session: str | None = None
    prompt_chars: int | None = None


class After(Struct, gc=False, frozen=True, omit_defaults=True):
    """What is known only when a run has ended."""

    active_s: float
    """The gaps between its events, each capped."""
    outcome: Outcome = "unknown"
    tool_calls: int | None = None
    tool_errors: int | None = None
    size: Size | None = None
    tokens: int | None = None
    """Input, cache writes and output: everything but cache reads."""
    output_tokens: int | None = None
    parallel_agents: int | None = None
    """The peak of overlapping runs in the session, this one included."""
    asked_s: float | None = None
    """The part of `active_s` spent waiting for the person, where the history records it."""
    wait_s: float | None = None
    """From the end of a turn to the next prompt, uncapped. Never part of `active_s`."""


class Run(Struct, gc=False, omit_defaults=True):
    """One stretch of agent work: a turn or a sub-agent run."""

    id: str
    """Equal in every copy of this run, on every machine."""
    before: Before
    after: After
    start_ns: int | None = None
    """Epoch nanoseconds. Shared rows have no clock time, only `week` and `offset_s`."""
    end_ns: int | None = None
    week: str | None = None
    """The ISO week of the start in UTC, such as `2026-W42`."""
    offset_s: float | None = None
    """The start on the session's own clock."""


class UsageLimit(Struct, gc=False, frozen=True):
    """An agent's own reading of one of its usage-limit windows."""

    harness: str
    seen_ns: int
    window_s: int
    used_fraction: float
    resets_ns: int | None = None
