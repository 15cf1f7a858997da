"""One OpenCode session's messages, whichever version stored them, as requests and events."""

from collections.abc import Sequence

from msgspec import Raw, Struct, field

from paceline.sources.histories.fields import NOTHING, Count, Millis, known
from paceline.sources.histories.rows import UNKNOWN, RequestRow, Rows
from paceline.sources.histories.timeline import Timeline, latency_ms

HARNESS = "opencode"
_UNTIMED = (None, UNKNOWN)
_TRUE = Raw(b"true")
_IDLE = {"succeeded": "completed", "completed": "completed", "failed": "failed", "interrupted": "interrupted"}


class Cache(Struct, gc=False):
    read: Count | None = None
    write: Count | None = None


class Tokens(Struct, gc=False):
    total: Count | None = None
    input: Count | None = None
    output: Count | None = None
    reasoning: Count | None = None
    cache: Cache = field(default_factory=Cache)


class Times(Struct, gc=False):
    created: Millis | None = None
    completed: Millis | None = None
    start: Millis | None = None
    ran: Millis | None = None
    end: Millis | None = None


_NO_TIMES = Times()


class Marks(Struct, gc=False):
    interrupted: Raw = NOTHING


class ToolState(Struct, gc=False):
    status: str | None = None
    time: Times | None = None
    metadata: Marks | None = None


class Part(Struct, gc=False):
    type: str = ""
    text: str | None = None
    synthetic: bool | None = None
    tool: str | None = None
    name: str | None = None
    state: ToolState | None = None
    time: Times | None = None
    tokens: Tokens | None = None


class Model(Struct, gc=False):
    id: str | None = None
    provider: str | None = field(default=None, name="providerID")
    variant: str | None = None


class Failure(Struct, gc=False):
    name: str | None = None
    type: str | None = None


class Message(Struct, gc=False):
    """Of either version. In 1.x, `content` is filled from the message's parts."""

    id: str = ""
    role: str = ""
    time: Times = field(default_factory=Times)
    parent: str | None = field(default=None, name="parentID")
    agent: str | None = None
    model: Model | None = None
    model_id: str | None = field(default=None, name="modelID")
    provider_id: str | None = field(default=None, name="providerID")
    variant: str | None = None
    summary: Raw = NOTHING
    finish: str | None = None
    error: Failure | str | None = None
    outcome: str | None = None
    tokens: Tokens | None = None
    text: str | None = None
    content: list[Part] = []


class Session(Struct):
    id: str
    root: str
    """The session that the person began; a sub-agent's is not its own."""
    directory: str | None
    created_ms: int


def read_session(session: Session, messages: Sequence[Message], rows: Rows) -> Timeline:
    timeline = Timeline(HARNESS, session.root, session.directory, "turn" if session.root == session.id else "subagent")
    # A fork copies messages under new ids, but with their old times.
    own = [
        message for message in messages if message.time.created is None or message.time.created >= session.created_ms
    ]
    if timeline.unit == "subagent":
        timeline.agent_type = next((message.agent for message in own if message.agent), None)
    prompts = {message.id for message in own if message.role == "user" and _is_prompt(message)}
    for message in _by_turn(own, prompts):
        if message.id in prompts:
            typed = [message.text, *(part.text for part in message.content if not part.synthetic)]
            timeline.prompt(message.id, known(message.time.created), sum(len(text or "") for text in typed), rows)
        elif message.role == "idle":
            timeline.end(_IDLE.get(message.outcome or "", "unknown"))
        else:
            _answer(timeline, message, rows)
    timeline.flush(rows)
    return timeline


def _is_prompt(message: Message) -> bool:
    typed = (not part.synthetic and part.type != "compaction" for part in message.content)
    return message.text is not None or any(typed)


def _by_turn(messages: Sequence[Message], prompts: set[str]) -> Sequence[Message]:
    """A prompt can be queued while the turn before is still being answered."""
    turn, turns, queued = 0, dict[str | None, int](), False
    for message in messages:
        turns[message.id] = turn = turn + (message.id in prompts)
        queued = queued or (message.parent is not None and turns.get(message.parent) != turn)
    if not queued:
        return messages
    return sorted(messages, key=lambda one: (turns.get(one.parent, turns[one.id]), one.id not in prompts))


def _answer(timeline: Timeline, message: Message, rows: Rows) -> None:
    steps, calls, spoke = [], [], False
    for part in message.content:
        if (kind := part.type) == "step-finish":
            if part.tokens:
                steps.append(part.tokens)
        elif kind != "step-start":
            spoke = True
            if kind == "tool":
                calls.append((part, (part.state and part.state.time) or part.time or _NO_TIMES))
    if named := message.model:
        model, provider, effort = named.id, named.provider, named.variant
    else:
        model, provider, effort = message.model_id, message.provider_id, message.variant
    began, ended = known(message.time.created), known(message.time.completed)
    finish, latency = (message.finish, latency_ms(began, _stream_end(calls, ended))) if len(steps) < 2 else _UNTIMED
    # The first step goes by its message's id, which is all that it has before it ends and after an upgrade.
    for number, tokens in enumerate(steps or ([message.tokens] if message.tokens else ())):
        row = timeline.request(f"{message.id} {number}", model, message.time.completed or began)
        row.start_ms, row.latency_ms, row.provider, row.finish_reason = began, latency, provider, finish
        if _take_tokens(row, tokens).is_used():
            rows.requests.append(row)
    if message.role == "assistant" and message.summary != _TRUE:
        if spoke:
            timeline.spoke(began, model, effort)
            timeline.spoke(ended, model, effort)
        _add_events(timeline, message, calls, began)


def _add_events(timeline: Timeline, message: Message, calls: list[tuple[Part, Times]], began: int) -> None:
    for call, times in calls:
        name, state = call.tool or call.name, call.state
        timeline.call(name in ("edit", "write", "apply_patch"))
        if name == "question":  # no event marks its start
            timeline.ask("", began)
        timeline.result(times.end or times.completed or UNKNOWN)
        if state and state.status == "error" and not (state.metadata and state.metadata.interrupted == _TRUE):
            timeline.tally(errors=1)
    if error := message.error:
        aborted = isinstance(error, Failure) and (error.name == "MessageAbortedError" or error.type == "aborted")
        timeline.end("interrupted" if aborted else "failed")
    elif message.finish == "stop":
        timeline.end("completed")


def _stream_end(calls: list[tuple[Part, Times]], completed: int) -> int:
    """A message is completed only when its tools are, but the model is done once the last has begun."""
    latest = 0
    for _, times in calls:
        if not (start := times.start or times.ran):
            return UNKNOWN
        if start > latest:
            latest = start
    return latest or completed


def _take_tokens(row: RequestRow, tokens: Tokens) -> RequestRow:
    row.input_tokens, row.output_tokens = known(tokens.input), known(tokens.output)
    row.cache_read_tokens, row.cache_write_tokens = known(tokens.cache.read), known(tokens.cache.write)
    row.reasoning_tokens = known(tokens.reasoning)
    without_reasoning = (
        (tokens.input or 0) + (tokens.output or 0) + (tokens.cache.read or 0) + (tokens.cache.write or 0)
    )
    if tokens.reasoning and tokens.total != without_reasoning:  # else an older version has added it already
        row.output_tokens = (tokens.output or 0) + tokens.reasoning
    return row


def root_of(session: str, parents: dict[str, str | None]) -> str:
    visited = {session}
    while (parent := parents.get(session)) and parent not in visited:
        visited.add(session := parent)
    return session
