"""Fills in what a description of work leaves out, from how runs were started before."""

from collections.abc import Sequence
from typing import NamedTuple

from paceline.facts.plans import Work
from paceline.forecast.model import Habit, Model
from paceline.forecast.terms import Key
from paceline.words.agent_types import plain_type
from paceline.words.model_names import model_key

_NARROWED_BY = ("harness", "model", "agent_type", "effort", "kind", "risk", "size")
_LIKE_FEATURES = ("bugfix", "refactor", "migration", "tests")
"""Work that changes code goes to the models that build features, not to those that search."""


class Evidence(NamedTuple):
    """Completed runs that agree with all that is given."""

    own: int
    prior: int


def given_fields(work: Work) -> dict[str, str]:
    """The fields of a `Key` that `work` fixes, spelt as keys spell them."""
    fields = {name: value for name in _NARROWED_BY if (value := getattr(work, name)) is not None}
    if work.model:
        fields["model"] = model_key(work.model)
    if work.agent_type:
        fields["agent_type"] = plain_type(work.agent_type)
    return fields


def completions(model: Model, work: Work, most: int) -> dict[Key, float]:
    """The `most` likeliest keys that the work may turn out to have, with chances that add up to 1."""
    given = {**given_fields(work), "person": work.contributor or ""}
    if not model.sized:
        given["size"] = ""
    if len(given) == len(Key._fields):
        return {Key(**given): 1.0}
    habits = _matching(model.habits, {"person": given["person"]}) or model.habits
    # Someone who has only delegated searches, to a small model, would not have a feature built that way.
    if not _matching(habits, {"risk": work.risk} if work.risk else {}):
        habits = [*habits, *model.prior_habits]
    # Each filter that would leave nothing is passed over, so the nearest habits stand in for unseen work.
    for name in _NARROWED_BY:
        if name in given:
            alike = _matching(habits, {name: given[name]})
            if not alike and name == "kind" and work.kind in _LIKE_FEATURES:
                alike = _matching(habits, {"kind": "feature"})
            habits = alike or habits
    habits = [habit for habit in habits if habit.project == work.project] or habits
    weights: dict[Key, float] = {}
    for habit in habits:
        key = habit.key._replace(**given)
        weights[key] = weights.get(key, 0.0) + habit.weight
    likeliest = sorted(weights, key=weights.__getitem__, reverse=True)[:most]
    total = sum(weights[key] for key in likeliest)
    return {key: weights[key] / total for key in likeliest}


def evidence(model: Model, fields: dict[str, str]) -> Evidence:
    return Evidence(*(sum(h.runs for h in _matching(habits, fields)) for habits in (model.habits, model.prior_habits)))


def _matching(habits: Sequence[Habit], fields: dict[str, str]) -> Sequence[Habit]:
    for name, value in fields.items():
        place = Key._fields.index(name)
        habits = [habit for habit in habits if habit.key[place] == value]
    return habits
