"""Checks what users say about runs."""

import re
from collections.abc import Mapping, Sequence
from typing import TypeVar

from paceline.problems import Refused
from paceline.records import Kind
from paceline.sources.histories import FORMATS
from paceline.sources.histories.locations import HARNESS_OF
from paceline.words.agent_types import KINDS
from paceline.words.durations import MAX_SECONDS
from paceline.words.texts import as_text

Word = TypeVar("Word", bound=str)


def one_of(typed: str, words: Sequence[Word], noun: str) -> Word:
    for word in words:
        if typed.strip().lower() == word:
            return word
    raise Refused(f"{typed[:40]!r} is not a known {noun}; use one of {', '.join(words)}")


def checked_kind_map(kind_map: Mapping[str, str] | None) -> dict[str, Kind]:
    return {as_text(name.strip().lower()): one_of(kind, KINDS, "kind") for name, kind in (kind_map or {}).items()}


def checked_idle_cap(idle_cap_s: float | None) -> float | None:
    if idle_cap_s is not None and not 0 < idle_cap_s <= MAX_SECONDS:
        raise Refused("--idle-cap must be more than zero, such as 900s or 15m")
    return idle_cap_s


def source_named(typed: str) -> str:
    """`claude`, `Claude Code` and `claude-code` are one agent."""
    names = list(dict.fromkeys(HARNESS_OF.get(format.name, format.name) for format in FORMATS))
    first_word = re.split("[-_ ]", typed.strip().lower())[0]
    return one_of(next((name for name in names if name.split("-")[0] == first_word), typed), names, "source")
