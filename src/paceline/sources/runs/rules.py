"""What a shared run row must be, by agentpace's rules. No rule's wording quotes the row."""

import json
import re
from collections.abc import Collection
from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType

from paceline.records import Kind, Risk, Size
from paceline.sources.decoding import REJECTED, decoder_of
from paceline.sources.runs.rows import EFFORTS, HARNESSES, Count
from paceline.words.model_names import OTHER, model_family

MAX_DURATION_S = 86_400
MAX_CALLS_PER_S = 5

Positive = Annotated[int, Meta(ge=1, lt=2**53)]
ShortHash = Annotated[str, Meta(pattern=r"^[0-9a-f]{12}\Z")]

_PERSONAL = re.compile(
    r"[^\s@]@[^\s@]+\.\w"  # an e-mail address
    r"|://|www\.|[/\\]|^~"  # a URL or a path
    r"|\b\d{1,3}(?:\.\d{1,3}){3}\b|[0-9a-f]{0,4}:[0-9a-f]{0,4}:[0-9a-f]{1,4}"  # an IP address
    r"|\b(?:sk|pk|gh[a-z]|xox[a-z]|hf)[-_]\w|\bAKIA|\bAIza|\beyJ|[a-z0-9+=_]{32}",  # a key
    re.IGNORECASE,
)


class SharedRow(Struct, gc=False, kw_only=True, forbid_unknown_fields=True):
    """A row as it may be shared: `RunRow` with nothing forgiven."""

    harness: Literal[HARNESSES]  # type: ignore[valid-type]
    model: str
    effort: Literal[EFFORTS] | UnsetType = UNSET  # type: ignore[valid-type]
    task_kind: Kind
    risk: Risk
    size: Size
    duration_s: Positive
    tool_calls: Count
    tokens: Count | UnsetType = UNSET
    retries: Count
    outcome: Literal["completed", "failed", "unknown"]
    parallel_agents: Positive
    contributor: Annotated[str, Meta(pattern=r"^[0-9a-f]{16}\Z")]
    week: Annotated[str, Meta(pattern=r"^[0-9]{4}-W(?:0[1-9]|[1-4][0-9]|5[0-3])\Z")]
    batch: ShortHash
    project: ShortHash | UnsetType = UNSET
    offset_s: Count


def file_name(contributor: str, weeks: Collection[str]) -> str:
    return f"{contributor}-{min(weeks)}-{max(weeks)}.jsonl"


class Checker:
    """Checks lines one by one, remembering the runs that it has seen."""

    def __init__(self) -> None:
        self._seen: set[tuple[str, str, int, int]] = set()
        self._decode = decoder_of(SharedRow).decode

    def check(self, line: bytes) -> tuple[SharedRow | None, list[str]]:
        """The row, if it has the form of one, and the rules that it breaks."""
        try:
            row: SharedRow = self._decode(line)
        except REJECTED:
            return None, _faults_of_form(line)
        broken = []
        # A repeated key would hide its first value from every other rule.
        fields = 14 + (row.effort is not UNSET) + (row.tokens is not UNSET) + (row.project is not UNSET)
        if line.count(b":") != fields or (row.model != OTHER and model_family(row.model) != row.model):
            broken += _faults_of_form(line)
        if row.duration_s > MAX_DURATION_S:
            broken.append("duration over 86,400 s")
        if row.tool_calls > MAX_CALLS_PER_S * row.duration_s:
            broken.append("over five tool calls a second")
        if row.outcome == "completed" and not row.tool_calls and not row.tokens:
            broken.append("completed with no tool calls and no tokens")
        identity = (row.contributor, row.batch, row.offset_s, row.duration_s)
        if identity in self._seen:
            broken.append("duplicate of an earlier row")
        self._seen.add(identity)
        return row, broken


_FIELDS = {field.name: field for field in msgspec.structs.fields(SharedRow)}


class _Members(list[tuple[str, Any]]):
    """An object's keys and values, repeats included."""


def _faults_of_form(line: bytes) -> list[str]:
    try:
        members = json.loads(line.decode(), object_pairs_hook=_Members)
    except (ValueError, RecursionError):
        return ["not valid JSON"]
    if not isinstance(members, _Members):
        return ["not a JSON object"]
    names = [name for name, _ in members]
    broken = [f"missing {name}" for name, field in _FIELDS.items() if field.required and name not in names]
    broken += ["repeated field"] * (len(set(names)) < len(names))
    for name, value in members:
        if fault := _fault_of_value(name, value):
            broken.append(fault)
            if any(isinstance(text, str) and _PERSONAL.search(text[:2000]) for text in (name, value)):
                broken.append(f"{name if name in _FIELDS else 'an unknown field'} looks like personal data")
    return list(dict.fromkeys(broken)) or ["not valid JSON"]


def _fault_of_value(name: str, value: object) -> str | None:
    if name not in _FIELDS:
        return "unknown field"
    try:
        msgspec.convert(value, _FIELDS[name].type)
    except REJECTED:
        return f"invalid {name}"
    return "unknown model" if name == "model" and value not in (OTHER, model_family(str(value))) else None
