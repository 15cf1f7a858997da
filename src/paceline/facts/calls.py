"""What the proxy records. The fields of these types are the journal's keys: add, but never rename."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from paceline.problems import Refused

JOURNAL_VERSION = 1
JOURNAL_FOLDER = "journal"
METRICS_FILE = "eval_factory_metrics.json"

Count = Annotated[int, Meta(ge=0, le=2**40)]
Small = Annotated[int, Meta(ge=0, le=2**31 - 1)]
Nanoseconds = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Seconds = Annotated[float, Meta(ge=0, le=9e9)]
Digest = Annotated[str, Meta(min_length=16, max_length=16)]
"""A hash of 64 bits, in hexadecimal."""
NO_DIGEST = "0" * 16

Api = Literal["chat", "completions", "responses", "embeddings", "messages", "gemini", "ollama", "custom", "other"]
"""`custom` is an unknown path whose reply had usage; `other` ran no model."""
Dedupe = Literal["auto", "content", "off"]


class Call(Struct, gc=False, omit_defaults=True):
    """A request, with what it takes to tell a retry from a sample.

    Names shared with `Request` mean the same. As in a table, an unknown number is -1, and is not written.
    """

    n: Count = -1
    """Its place in its process, so that a copy counts once and a gap is noticed."""
    api: str = "other"
    """An `Api`, or one that a later release knows."""
    key: Digest = NO_DIGEST
    """Of the path and the parsed body."""
    sample: Digest = NO_DIGEST
    """Of the name that the client gave to this sample."""
    nemo_key: Digest = NO_DIGEST
    """NeMo's cache key, where state that knows such keys was carried over."""
    attempt: Small = 0
    """The SDK's own count of retries."""
    start_ns: Nanoseconds = -1
    end_ns: Nanoseconds = -1
    ttft_ns: Nanoseconds = -1
    status: Count = -1
    error: str | None = None
    undelivered: bool = False
    model: str | None = None
    finish_reason: str | None = None
    """Each choice's, joined by commas."""
    choices: Small = 1
    """How many answers `output_tokens` covers."""
    tool_calls: Small = 0
    function_calls: Small = 0
    input_tokens: Count = -1
    cache_read_tokens: Count = -1
    cache_write_tokens: Count = -1
    cache_write_1h_tokens: Count = -1
    output_tokens: Count = -1
    reasoning_tokens: Count = -1
    stated_total_tokens: Count = -1
    """The server's total, where that is not prompt + completion."""
    partial_usage: bool = False
    """The counts are lower bounds."""
    web_searches: Count = -1
    service_tier: str | None = None
    speed: str | None = None


class Rule(Struct, frozen=True, omit_defaults=True):
    """How retries are told from samples."""

    dedupe: Dedupe = "auto"
    repeats: Annotated[int, Meta(ge=1, le=2**40)] | None = None


class Started(Struct, omit_defaults=True):
    """The first line of a process's segment."""

    id: str
    at_ns: Nanoseconds
    host: str | None = None
    """The upstream's, on which prices depend."""
    rule: Rule = Rule()


class Ended(Struct):
    """The last line, unless the process was killed."""

    at_ns: Nanoseconds
    calls: Count
    finished: bool
    """Its command did all its work, so nothing later is a retry of it."""


class Tally(Struct, omit_defaults=True):
    """Sums that add across recordings. `*_known` is how many values the sum beside it holds."""

    count: Count = 0
    successes: Count = 0
    retries: Count = 0
    tokens: dict[str, int] = {}
    """By `prompt`, `completion` and `total`, as are the next two."""
    tokens_known: dict[str, int] = {}
    max_tokens: dict[str, int] = {}
    latency_ns: int = 0
    latency_known: Count = 0
    max_latency_ns: int = 0
    tool_calls: Count = 0
    function_calls: Count = 0
    finish_reasons: dict[str, int] = {}
    status_codes: dict[str, int] = {}

    @property
    def failures(self) -> int:
        return self.count - self.successes - self.retries


class RunTimes(Struct):
    """In epoch seconds; `None` for a date that could not be read."""

    run_start: Seconds | None
    first_request_time: Seconds | None
    last_request_time: Seconds | None
    inference_time: Seconds


class NemoState(Struct, omit_defaults=True):
    """What NeMo Evaluator 0.2 had counted."""

    marks: list[str]
    """Its runs' start times: two files that share one are of the same evaluation."""
    calls: list[Call] = []
    """Its per-request rows, if they were all there."""
    tally: Tally = field(default_factory=Tally)
    """What `calls` does not hold: latency, or everything."""
    approximate: str | None = None
    """Why the token sums are not exact."""
    finished_keys: list[Digest] = []
    """Cache keys of successes that no row could be matched to."""
    run_id: Count = 0
    runs: dict[str, RunTimes] = {}
    last_request_time: Seconds = 0

    @property
    def count(self) -> int:
        return len(self.calls) + self.tally.count

    @property
    def has_keys(self) -> bool:
        return bool(self.finished_keys) or any(call.key != NO_DIGEST for call in self.calls)


class Progress(Struct):
    """The whole state folder so far. A later call can turn a sample into a retry, so these can fall."""

    calls: int = 0
    samples: int = 0
    retries: int = 0
    failures: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    incomplete: bool = False


def rule_of(dedupe: str | None, repeats: int | None) -> Rule:
    if dedupe not in (None, "auto", "content", "off"):
        raise Refused(f"--dedupe is auto, content or off, not {dedupe!r}")
    if repeats is not None and not 1 <= repeats <= 2**40:
        raise Refused(f"--repeats is a number of samples from 1 up, not {repeats}")
    if repeats is not None and dedupe in ("content", "off"):
        raise Refused(f"--repeats cannot be used with --dedupe {dedupe}")
    return Rule("content" if dedupe == "content" else "off" if dedupe == "off" else "auto", repeats)


def given_rule(dedupe: str | None, repeats: int | None) -> Rule | None:
    """`None` if neither option was given, so that the recording's own rule stands."""
    return None if dedupe is None and repeats is None else rule_of(dedupe, repeats)
