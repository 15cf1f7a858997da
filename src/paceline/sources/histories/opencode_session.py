"""One OpenCode session's messages, whichever version stored them, as requests and events."""

from collections.abc import Sequence

from msgspec import Raw, Struct, field

from paceline.sources.histories.fields import NOTHING, Count, Millis, known
from paceline.sources.histories.rows import UNKNOWN, RequestRow, Rows
from paceline.sources.histories.timeline import Timeline, latency_ms

HARNESS = "opencode"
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
            model = message.model or Model(message.model_id, message.provider_id, message.variant)
            steps = [part.tokens for part in message.content if part.type == "step-finish" and part.tokens]
            calls = [part for part in message.content if part.type == "tool"]
            _add_requests(timeline, message, model, steps, calls, rows)
            if message.role == "assistant" and message.summary != _TRUE:
                _reply(timeline, message, model, calls)
    timeline.flush(rows)
    return timeline


def _is_prompt(message: Message) -> bool:
    typed = (not part.synthetic and part.type != "compaction" for part in message.content)
    return message.text is not None or any(typed)


def _by_turn(messages: Sequence[Message], prompts: set[str]) -> list[Message]:
    """A prompt can be queued while the turn before is still being answered."""
    turn, turns = 0, dict[str | None, int]()
    for message in messages:
        turns[message.id] = turn = turn + (message.id in prompts)
    return sorted(messages, key=lambda one: (turns.get(one.parent, turns[one.id]), one.id not in prompts))


def _reply(timeline: Timeline, message: Message, model: Model, calls: list[Part]) -> None:
    began = known(message.time.created)
    if calls or any(part.type not in ("step-start", "step-finish") for part in message.content):
        timeline.spoke(began, model.id, model.variant)
        timeline.spoke(known(message.time.completed), model.id, model.variant)
    for call in calls:
        name, state, times = call.tool or call.name, call.state, _times(call)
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


def _times(call: Part) -> Times:
    return (call.state and call.state.time) or call.time or Times()


def _add_requests(
    timeline: Timeline, message: Message, model: Model, steps: list[Tokens], calls: list[Part], rows: Rows
) -> None:
    """The first step goes by its message's id, which is all that it has before it ends and after an upgrade."""
    began = known(message.time.created)
    for number, tokens in enumerate(steps or filter(None, [message.tokens])):
        row = timeline.request(f"{message.id} {number}", model.id, message.time.completed or began)
        row.start_ms, row.provider = began, model.provider
        if len(steps) <= 1:
            row.finish_reason, row.latency_ms = message.finish, latency_ms(began, _stream_end(message, calls))
        if _take_tokens(row, tokens).is_used():
            rows.requests.append(row)


def _stream_end(message: Message, calls: list[Part]) -> int:
    """A message is completed only when its tools are, but the model is done once the last has begun."""
    latest = 0
    for times in map(_times, calls):
        if not (start := times.start or times.ran):
            return UNKNOWN
        latest = max(latest, start)
    return latest or known(message.time.completed)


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
