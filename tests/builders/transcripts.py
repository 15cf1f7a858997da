"""Histories of the five agents, written as they write them. Times are seconds after `EPOCH`.

Every field that would hold a person's or a model's words holds `MARKER`.
"""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

MARKER = "zq7-private-words"
EPOCH = 1_790_848_800  # Thursday 2026-10-01 10:00 UTC
FOLDER = "/home/dev/shop"


def ms(second):
    return round((EPOCH + second) * 1000)


def iso(second):
    return datetime.fromtimestamp(EPOCH + second, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def write(path, lines, mode="w"):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open(mode, encoding="utf-8", newline="") as file:
        file.writelines(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)
    return path


class Claude:
    """Lines of one conversation; with `agent`, a sub-agent's."""

    def __init__(self, session="s1", agent=None):
        self.session, self.agent = session, agent

    def path(self, home):
        project = home / ".claude/projects/-home-dev-shop"
        return project / (
            f"{self.session}/subagents/agent-{self.agent}.jsonl" if self.agent else f"{self.session}.jsonl"
        )

    def line(self, type, second, **fields):
        side = {"isSidechain": True, "agentId": self.agent} if self.agent else {"isSidechain": False}
        own = {"uuid": f"{self.session}-{self.agent}-{type}-{second}", "sessionId": self.session, "cwd": FOLDER}
        return {
            "parentUuid": None,
            "type": type,
            "timestamp": iso(second),
            "gitBranch": MARKER,
            **own,
            **side,
            **fields,
        }

    def prompt(self, second, text=MARKER, **fields):
        return self.line("user", second, message={"role": "user", "content": text}, **fields)

    def reply(self, second, output=10, *, id=None, tool=None, stop="", input=None, usage=(), **fields):
        id = id or f"{self.session}-{self.agent}-{second}"
        content = [{"type": "thinking", "thinking": MARKER}, {"type": "text", "text": MARKER}]
        if tool:
            content.append({"type": "tool_use", "id": f"call-{tool}", "name": tool, "input": input or {"x": MARKER}})
        counts = {"input_tokens": 3, "cache_creation_input_tokens": 20, "cache_read_input_tokens": 100}
        message = {
            "id": f"msg_{id}",
            "model": "claude-sonnet-4-5-20250929",
            "content": content,
            "stop_reason": stop if stop != "" else "tool_use" if tool else "end_turn",
            "usage": {**counts, "output_tokens": output, **dict(usage)},
        }
        return self.line("assistant", second, **{"message": message, "requestId": f"req_{id}", **fields})

    def result(self, second, tool="Bash", error=False, **fields):
        block = {"type": "tool_result", "tool_use_id": f"call-{tool}", "content": MARKER, "is_error": error}
        return self.line("user", second, **{"message": {"content": [block]}, "toolUseResult": MARKER, **fields})

    def turn(self, second):
        """Two requests with 30 output tokens in all, over 9 seconds."""
        call = self.reply(second + 2, 20, tool="Bash")
        return [self.prompt(second), call, self.result(second + 5), self.reply(second + 9)]

    def delegation(self, second, until, agent, agent_type):
        call = self.reply(second, tool="Agent", input={"subagent_type": agent_type, "prompt": MARKER})
        outcome = {"agentId": agent, "status": "completed", "prompt": MARKER}
        return [call, self.result(until, "Agent", toolUseResult=outcome)]


def uuid7(second, number=0):
    digits = f"{ms(second):012x}"
    return f"{digits[:8]}-{digits[8:]}-7000-8000-{number:012x}"


class Codex:
    def __init__(self, began=0, number=0):
        self.began, self.thread, self.sum = began, uuid7(began, number), {}

    def path(self, home):
        return home / f".codex/sessions/2026/10/01/rollout-2026-10-01T10-00-00-{self.thread}.jsonl"

    def line(self, second, kind, **payload):
        return {"timestamp": iso(second), "type": kind, "payload": payload}

    def event(self, second, type, **payload):
        return self.line(second, "event_msg", type=type, **payload)

    def item(self, second, type, **payload):
        return self.line(second, "response_item", type=type, **payload)

    def meta(self, **fields):
        own = {"id": self.thread, "cwd": FOLDER, "source": "cli", "model_provider": "openai"}
        return self.line(self.began, "session_meta", **{**own, "base_instructions": {"text": MARKER}, **fields})

    def usage(self, output):
        return {"input_tokens": 1000, "cached_input_tokens": 600, "output_tokens": output, "reasoning_output_tokens": 4}

    def count(self, second, output, **fields):
        last = self.usage(output)
        self.sum = {name: self.sum.get(name, 0) + count for name, count in last.items()}
        return self.event(
            second, "token_count", info={"total_token_usage": self.sum, "last_token_usage": last}, **fields
        )

    def record(self, second, output):
        return self.line(second, "token_usage_record", response_id=f"{self.thread}-{second}", usage=self.usage(output))

    def opening(self, second, model="gpt-5.5"):
        return [
            self.event(second, "task_started", turn_id=uuid7(second, 1)),
            self.line(second, "turn_context", model=model, effort="high", user_instructions=MARKER),
            self.event(second, "user_message", message=MARKER),
        ]

    def say(self, second):
        return self.item(second, "message", role="assistant", content=[{"type": "output_text", "text": MARKER}])

    def turn(self, second):
        """Two requests with 30 output tokens in all, over 9 seconds."""
        return [
            *self.opening(second),
            self.item(second + 2, "function_call", name="exec_command", call_id=f"c{second}", arguments=MARKER),
            self.item(second + 5, "function_call_output", call_id=f"c{second}", output=MARKER),
            self.count(second + 5, 20),
            self.say(second + 9),
            self.count(second + 9, 10),
            self.event(second + 9, "task_complete", last_agent_message=MARKER),
        ]


class Gemini:
    def __init__(self, session="g1", parent=None):
        self.session, self.parent = session, parent

    def path(self, home):
        name = f"{self.parent}/{self.session}.jsonl" if self.parent else f"session-{self.session}.jsonl"
        return home / ".gemini/tmp/shop/chats" / name

    def header(self):
        kind = "subagent" if self.parent else "main"
        return {"sessionId": self.session, "projectHash": "ab12", "startTime": iso(0), "kind": kind, "summary": MARKER}

    def message(self, second, type="user", content=MARKER, **fields):
        return {"id": f"{self.session}-{second}", "timestamp": iso(second), "type": type, "content": content, **fields}

    def reply(self, second, output=10, **fields):
        tokens = {"input": 1000, "cached": 600, "output": output - 4, "thoughts": 4, "tool": 0}
        own = {"model": "gemini-2.5-pro", "tokens": tokens, "thoughts": [{"subject": MARKER}]}
        return self.message(second, "gemini", **own | fields)

    def call(self, second, name="run_shell_command", **fields):
        return {"name": name, "args": {"x": MARKER}, "result": MARKER, "timestamp": iso(second), **fields}

    def turn(self, second):
        """Two requests with 30 output tokens in all, over 9 seconds."""
        again = self.reply(second + 2, 20, toolCalls=[self.call(second + 5)])
        return [self.message(second), self.reply(second + 2, 20), again, self.reply(second + 9)]


class Cline:
    def __init__(self, session="c1", name=None, agent="lead"):
        self.session, self.name, self.agent = session, name or session, agent

    def write(self, home, messages, version=1):
        folder = home / ".cline/data/sessions" / self.session
        write(folder / f"{self.session}.json", [{"cwd": FOLDER, "prompt": MARKER}])
        head = {"version": version, "agent": self.agent, "sessionId": self.name, "system_prompt": MARKER}
        return write(folder / f"{self.name}.messages.json", [{**head, "messages": messages}])

    def message(self, second, role="user", block=None, **fields):
        content = [block or {"type": "text", "text": MARKER}]
        return {"id": f"{self.name}-{second}", "role": role, "ts": ms(second), "content": content, **fields}

    def reply(self, second, output=10, tool=None, input=1000):
        block = tool and {"type": "tool_use", "id": "t", "name": tool, "input": {"x": MARKER}}
        metrics = {"inputTokens": input, "cacheReadTokens": 600, "cacheWriteTokens": 0, "outputTokens": output}
        model = {"id": "claude-sonnet-4-5", "provider": "anthropic"}
        return self.message(second, "assistant", block, metrics=metrics, modelInfo=model)

    def turn(self, second, tool="run_commands"):
        """Two requests with 30 output tokens in all, over 9 seconds."""
        result = self.message(second + 5, block={"type": "tool_result", "tool_use_id": "t", "content": MARKER})
        return [self.message(second), self.reply(second + 2, 20, tool), result, self.reply(second + 9)]


def cline_task(home, entries, task="1790848800000"):
    """Entries are (second, `say` or `ask`, its name, text)."""
    rows = [{"ts": ms(second), "type": type, type: name, "text": text} for second, type, name, text in entries]
    folder = home / ".config/Code/User/globalStorage/saoudrizwan.claude-dev/tasks" / task
    return write(folder / "ui_messages.json", [rows])


def cline_request(second, output):
    return (second, "say", "api_req_started", json.dumps({"request": MARKER, "tokensIn": 400, "tokensOut": output}))


class OpenCode:
    """A database with the tables of both versions."""

    def __init__(self, home):
        self.path = home / ".local/share/opencode/opencode.db"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.db = sqlite3.connect(self.path, isolation_level=None)
        self.db.executescript("""
            PRAGMA journal_mode = WAL;
            PRAGMA synchronous = OFF;
            CREATE TABLE session (id PRIMARY KEY, parent_id, directory, time_created, title);
            CREATE TABLE session_v2 (id PRIMARY KEY, parent_id, directory, time_created, title);
            CREATE TABLE message (id PRIMARY KEY, session_id, time_created, time_updated, data);
            CREATE TABLE part (id PRIMARY KEY, message_id, session_id, time_updated, data);
            CREATE TABLE session_message (id PRIMARY KEY, session_id, type, seq, time_updated, data);
            CREATE INDEX message_session ON message (session_id);
            CREATE INDEX part_session ON part (session_id);
        """)

    def session(self, id, second=0, parent=None, table="session"):
        self.db.execute(f"INSERT INTO {table} VALUES (?, ?, ?, ?, ?)", (id, parent, FOLDER, ms(second), MARKER))

    def message(self, session, second, parts, until=None, role="assistant", **fields):
        id = f"{session}-{role}-{second}"
        times = {"created": ms(second), **({} if until is None else {"completed": ms(until)})}
        data = {"role": role, "time": times, "modelID": "gpt-5.5", "providerID": "openai", "system": MARKER, **fields}
        updated = ms(until or second)
        self.db.execute(
            "REPLACE INTO message VALUES (?, ?, ?, ?, ?)", (id, session, ms(second), updated, json.dumps(data))
        )
        for number, part in enumerate(parts):
            row = (f"{id}-{number}", id, session, updated, json.dumps(part))
            self.db.execute("REPLACE INTO part VALUES (?, ?, ?, ?, ?)", row)
        return id

    def row_v2(self, session, second, type, id=None, until=None, **fields):
        data = {"time": {"created": ms(second), **({} if until is None else {"completed": ms(until)})}, **fields}
        row = (id or f"{session}-{type}-{second}", session, type, second, ms(second), json.dumps(data))
        self.db.execute("INSERT INTO session_message VALUES (?, ?, ?, ?, ?, ?)", row)

    @staticmethod
    def tokens(output, **fields):
        return {"input": 400, "output": output - 4, "reasoning": 4, "cache": {"read": 600, "write": 0}, **fields}

    TEXT = {"type": "text", "text": MARKER}

    def turn(self, session, second):
        """Two requests with 30 output tokens in all, over 9 seconds."""
        prompt = self.message(session, second, [self.TEXT], role="user")
        times = {"start": ms(second + 2), "end": ms(second + 5)}
        tool = {"type": "tool", "tool": "bash", "state": {"input": {"x": MARKER}, "output": MARKER, "time": times}}
        step = {"type": "step-finish", "tokens": self.tokens(20)}
        self.message(session, second, [tool, step], second + 5, parentID=prompt, tokens=self.tokens(20))
        self.message(
            session, second + 5, [self.TEXT], second + 9, parentID=prompt, tokens=self.tokens(10), finish="stop"
        )

    def close(self):
        self.db.close()


def every_agent(home):
    """Six turns, one in each format, and one sub-agent run: 14 requests with 210 output tokens."""
    claude, helper, codex, gemini, cline = Claude(), Claude(agent="a1"), Codex(100), Gemini(), Cline()
    notes = [{"type": "summary", "summary": MARKER, "leafUuid": "x"}, {"type": MARKER, MARKER: MARKER}]
    write(claude.path(home), [*notes, *claude.turn(0)])
    write(helper.path(home), helper.turn(1))
    write(helper.path(home).with_suffix(".meta.json"), [{"agentType": "reviewer", "description": MARKER}])
    write(codex.path(home), [codex.meta(), *codex.turn(100)])
    write(gemini.path(home), [gemini.header(), *gemini.turn(200)])
    cline.write(home, cline.turn(300))
    entries = [(400, "say", "task", MARKER), cline_request(401, 20), (402, "say", "command", MARKER)]
    cline_task(home, [*entries, cline_request(405, 10), (409, "ask", "completion_result", MARKER)])
    with closing(OpenCode(home)) as opencode:
        opencode.session("ses_1", 500)
        opencode.turn("ses_1", 500)
