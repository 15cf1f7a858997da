"""agentpace's run rows, which are also what `share` writes."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from paceline.words.durations import MAX_SECONDS

HARNESSES = ("claude-code", "codex", "gemini-cli", "opencode", "cline")
EFFORTS = ("low", "medium", "high", "xhigh", "max")

Count = Annotated[int, Meta(ge=0, lt=2**53)]
Seconds = Annotated[int, Meta(ge=0, le=int(MAX_SECONDS))] | Annotated[float, Meta(ge=0, le=MAX_SECONDS)]
Week = Annotated[str, Meta(pattern=r"^[0-9]{4}-W[0-9]{2}\Z")]


class RunRow(Struct, gc=False, kw_only=True, omit_defaults=True):
    """One delegated run, in agentpace's order of fields.

    A valid row has all but `effort`, `tokens` and `project`, and only whole numbers. Reading asks less.
    """

    harness: str | None = None
    model: str | None = None
    effort: str | None = None
    task_kind: str | None = None
    risk: str | None = None
    size: str | None = None
    duration_s: Seconds | None = None
    tool_calls: Count | None = None
    tokens: Count | None = None
    retries: Count | None = None
    outcome: str | None = None
    parallel_agents: Count | None = None
    contributor: str | None = None
    week: Week | None = None
    batch: str | None = None
    project: str | None = None
    offset_s: Seconds | None = None


def recognises(path: Path, head: bytes) -> bool:
    return head.lstrip().startswith(b"{") and b'"task_kind"' in head and b'"duration_s"' in head
