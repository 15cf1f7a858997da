"""The parts of a Claude Code transcript line that are read."""

from datetime import datetime

from msgspec import Raw, Struct, field

from paceline.sources.histories.fields import NOTHING, Count


class CacheWrites(Struct, gc=False):
    ephemeral_1h_input_tokens: Count | None = None


class OutputDetails(Struct, gc=False):
    thinking_tokens: Count | None = None


class ServerTools(Struct, gc=False):
    web_search_requests: Count | None = None


class Usage(Struct, gc=False):
    input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None
    cache_read_input_tokens: Count | None = None
    output_tokens: Count | None = None
    cache_creation: CacheWrites | None = None
    output_tokens_details: OutputDetails | None = None
    server_tool_use: ServerTools | None = None
    service_tier: str | None = None
    speed: str | None = None


class Block(Struct, gc=False):
    type: str = ""
    text: str | None = None
    id: str = ""
    name: str = ""
    input: Raw = NOTHING
    tool_use_id: str = ""
    is_error: bool | None = None


class Message(Struct, gc=False):
    id: str | None = None
    model: str | None = None
    content: str | list[Block] | None = None
    stop_reason: str | None = None
    usage: Usage | None = None


class Origin(Struct, gc=False):
    kind: str | None = None


class Effort(Struct, gc=False):
    level: str | None = None


class Line(Struct, gc=False, rename="camel"):
    type: str = ""
    subtype: str | None = None
    uuid: str | None = None
    parent_uuid: str | None = None
    session_id: str | None = None
    agent_id: str | None = None
    request_id: str | None = None
    timestamp: datetime | None = None
    cwd: str | None = None
    is_sidechain: bool | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    is_api_error_message: bool | None = None
    origin: Origin | str | None = None
    turn_origin: Origin | str | None = None
    effort: Effort | str | int | None = None
    message: Message | str | None = None
    tool_use_result: Raw = NOTHING
    data: Raw = NOTHING


class Progress(Struct, gc=False):
    message: Line | str | None = None


class AgentCall(Struct, gc=False):
    subagent_type: str | None = None


class AgentResult(Struct, gc=False, rename="camel"):
    agent_id: str | None = None
    status: str | None = None


class AgentMeta(Struct, gc=False):
    agent_type: str | None = field(default=None, name="agentType")
    effort: str | None = None


BOOKKEEPING = frozenset(
    {
        *("agent-color", "agent-name", "agent-setting", "ai-title", "atis-latch", "attachment"),
        *("attribution-snapshot", "bridge-session", "content-replacement", "custom-title"),
        *("file-history-delta", "file-history-snapshot", "last-prompt", "mode", "permission-mode", "pr-link"),
        *("fork-context-ref", "history-suppression", "isolation-latch"),
        *("marble-origami-commit", "marble-origami-reset", "marble-origami-snapshot"),
        *("queue-operation", "speculation-accept", "summary", "tag", "task-summary", "worktree-state"),
    }
)
"""Types of line that are known to hold neither usage nor events."""
