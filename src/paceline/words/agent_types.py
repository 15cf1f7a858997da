"""What kind of work, at what risk, a sub-agent's type stands for."""

from collections.abc import Mapping
from typing import get_args

from paceline.records import Kind, Risk

KINDS: tuple[Kind, ...] = get_args(Kind)
RISKS: tuple[Risk, ...] = get_args(Risk)

_TYPES: dict[str, tuple[Kind, Risk]] = {
    # The roles that agentpace knows.
    "architect": ("review", "low"),
    "performance": ("review", "low"),
    "reviewer": ("review", "low"),
    "security": ("review", "low"),
    "verifier": ("review", "low"),
    "researcher": ("other", "low"),
    "web-fetch": ("other", "low"),
    "implementer": ("feature", "normal"),
    "debugger": ("bugfix", "normal"),
    "qa": ("tests", "normal"),
    "docs": ("docs", "normal"),
    "db-migration": ("migration", "high"),
    # Built-in types that only read, or change one setting. Those that do any work (general-purpose, worker, generalist,
    # general) are left to the default, as is Cline, which names no type.
    "explore": ("other", "low"),  # Claude Code, OpenCode
    "plan": ("other", "low"),  # Claude Code, OpenCode
    "claude-code-guide": ("other", "low"),
    "statusline-setup": ("other", "low"),
    "explorer": ("other", "low"),  # Codex
    "review": ("review", "low"),  # Codex
    "codebase_investigator": ("other", "low"),  # Gemini CLI
    "cli_help": ("other", "low"),  # Gemini CLI
}


def plain_type(agent_type: str) -> str:
    """A type in lower case, without its `plugin:` prefix."""
    return agent_type.rpartition(":")[2].strip().lower()


def kind_and_risk(agent_type: str | None, kind_map: Mapping[str, Kind] | None = None) -> tuple[Kind, Risk]:
    """`kind_map` gives the kinds of the user's own types, named with or without a prefix; the risk stays."""
    name = plain_type(agent_type or "")
    kind, risk = _TYPES.get(name, ("other", "normal"))
    if agent_type and kind_map:
        own = {key.strip().lower(): value for key, value in kind_map.items()}
        kind = own.get(agent_type.strip().lower()) or own.get(name) or kind
    return kind, risk
