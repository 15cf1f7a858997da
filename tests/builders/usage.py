"""Small Claude Code and Codex histories whose figures can be worked out by hand."""

import json
import uuid
from datetime import UTC, datetime, timedelta


def at(text):
    moment = datetime.fromisoformat(text) if isinstance(text, str) else text
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def ns(text):
    return int(at(text).timestamp()) * 10**9


def write_lines(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8") as file:
        file.writelines(json.dumps(line) + "\n" for line in lines)
    return path


def claude_turn(
    home, start, seconds=10, *, session="s1", project="/work/app", model="claude-sonnet-4-5", agent=None, **usage
):
    """A prompt and one reply, by default of 1,000 input and 100 output tokens: $0.0045."""
    start = at(start)
    name = uuid.uuid5(uuid.NAMESPACE_OID, repr((start, session, agent, model, project))).hex
    shared = {"sessionId": session, "cwd": project, "version": "2.1.0", "isSidechain": bool(agent), "agentId": agent}
    reply = {
        "id": f"msg_{name}",
        "role": "assistant",
        "model": model,
        "content": [{"type": "text", "text": "PRIVATE reply"}],
        "stop_reason": "end_turn",
        "usage": {"input_tokens": 1000, "output_tokens": 100, **usage},
    }
    end = start + timedelta(seconds=seconds)
    prompt = {"role": "user", "content": "PRIVATE prompt"}
    lines = [
        {"type": "user", "uuid": f"u{name}", "parentUuid": None, "timestamp": start.isoformat(), "message": prompt},
        {"type": "assistant", "uuid": f"a{name}", "parentUuid": f"u{name}", "timestamp": end.isoformat()}
        | {"requestId": f"req_{name}", "message": reply},
    ]
    file = f"{session}/subagents/agent-{agent}.jsonl" if agent else f"{session}.jsonl"
    return write_lines(home / ".claude/projects/p" / file, [shared | line for line in lines])


def codex_turn(home, start, seconds=10, *, used_percent=None, resets=None):
    """A thread of one turn with 2,000 input and 200 output tokens of gpt-5: $0.0045."""
    start = at(start)
    thread = str(uuid.uuid5(uuid.NAMESPACE_OID, repr(start)))
    usage = {"input_tokens": 2000, "cached_input_tokens": 0, "output_tokens": 200, "total_tokens": 2200}
    count = {"type": "token_count", "info": {"last_token_usage": usage, "total_token_usage": usage}}
    if resets:
        window = {"used_percent": used_percent, "window_minutes": 300, "resets_at": ns(resets) // 10**9}
        count["rate_limits"] = {"primary": window}
    events = [
        (0, "session_meta", {"id": thread, "cwd": "/work/api", "source": "cli", "cli_version": "0.130.0"}),
        (0, "event_msg", {"type": "task_started"}),
        (0, "turn_context", {"model": "gpt-5", "effort": "high"}),
        (0, "event_msg", {"type": "user_message", "message": "PRIVATE prompt"}),
        (seconds, "response_item", {"type": "message", "role": "assistant", "content": []}),
        (seconds, "event_msg", count),
        (seconds, "event_msg", {"type": "task_complete"}),
    ]
    lines = [
        {"timestamp": (start + timedelta(seconds=offset)).isoformat(), "type": kind, "payload": payload}
        for offset, kind, payload in events
    ]
    return write_lines(home / f".codex/sessions/2026/01/01/rollout-{thread}.jsonl", lines)
