"""What a forecast may depend on, and the effects into which it is split."""

import math
from collections.abc import Callable
from functools import lru_cache
from operator import attrgetter, itemgetter
from typing import NamedTuple

from paceline.records import Run
from paceline.words.agent_types import plain_type
from paceline.words.model_names import model_key


class Key(NamedTuple):
    """Runs with one key are alike to the model, but for their sessions. Empty text is "not recorded"."""

    person: str
    """Empty for this user."""
    harness: str
    model: str
    effort: str
    kind: str
    risk: str
    agent_type: str
    size: str
    """Empty unless hindsight was asked for."""


SHARED_TERMS = ("kind", "kind risk", "model", "harness", "effort", "size")
"""Effects that carry over from one person to another, and so are in the shipped prior."""
PERSONAL_TERMS = (
    "person",
    "person kind risk agent_type",
    "person kind risk agent_type model size",
    "person kind risk agent_type model size effort",
)
TERMS = SHARED_TERMS + PERSONAL_TERMS
SESSION, SESSION_CELL, RUN = "session", "session cell", "run"
"""The other sources of variance: a session, a cell within a session, and the run itself."""
INTERCEPT = ("",)

Level = tuple[str, ...]
"""One effect: a term's name, then the values of its fields."""


def _getter(fields: str) -> Callable[[Key], tuple[str, ...]]:
    places = [Key._fields.index(field) for field in fields.split()]
    return itemgetter(*places) if len(places) > 1 else itemgetter(slice(places[0], places[0] + 1))


cell_of = _getter("kind risk agent_type model size")
_recorded = attrgetter("contributor", *Key._fields[1:-1])
_GETTERS = {term: _getter(term) for term in TERMS}


def levels_of(key: Key) -> list[Level]:
    return [INTERCEPT, *((term, *values(key)) for term, values in _GETTERS.items())]


def log_of(amount: float) -> float:
    """Rows hold whole seconds, so nothing counts as less than one."""
    return math.log(max(amount, 1.0))


def key_of(run: Run, sized: bool = False) -> Key:
    return _key(_recorded(run.before), run.after.size if sized else None)


@lru_cache(maxsize=4096)
def _key(recorded: tuple[str | None, ...], size: str | None) -> Key:
    key = Key(*(text or "" for text in (*recorded, size)))
    return key._replace(model=key.model and model_key(key.model), agent_type=plain_type(key.agent_type))
