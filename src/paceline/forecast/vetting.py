"""Holds a plan's descriptions against what was recorded, and says where the evidence is thin."""

import re
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from paceline.facts.plans import Work
from paceline.forecast.habits import evidence, given_fields
from paceline.forecast.model import Model
from paceline.problems import Refused
from paceline.records import Unit
from paceline.words.model_names import OTHER, model_family, model_key

FEW_RUNS, FEW_IN_ALL = 10, 30
"""More runs of one sort than the first would hardly narrow its range."""
MOST_NAMED = 5
EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max", "ultra")
_HARNESSES: dict[str | None, str] = {"claude": "claude-code", "codex-cli": "codex", "gemini": "gemini-cli"}
_WORDS = {"risk": "{} risk", "effort": "{} effort", "size": "size {}"}


def as_recorded(work: Work, model: Model) -> Work:
    """The description under which such work would have been recorded.

    Turns carry no kind unless they were labelled, and a risk follows from the agent's role, so a
    pairing that was never recorded names no new sort of work.
    """
    if work.effort and work.effort not in EFFORTS and not _seen(model, effort=work.effort):
        raise Refused(f"unknown effort {work.effort[:40]!r}; use one of {', '.join(EFFORTS)}, or null")
    work = replace(work, model=_model_meant(work.model, model), harness=_HARNESSES.get(work.harness, work.harness))
    if work.kind and work.unit == "turn" and not _seen(model, kind=work.kind):
        work = replace(work, kind=None, risk=None)
    role = {"kind": work.kind} if work.kind else {}
    if work.risk and _seen(model, **role) and not _seen(model, **role, risk=work.risk):
        work = replace(work, risk=None)
    if not model.sized:
        work = replace(work, size=None)
    person = next((seen.key.person for seen in model.held_back if seen.session == work.session), "")
    return replace(work, contributor=person or None)


def cell_name(work: Work) -> str:
    names = ["turn"] * (work.unit == "turn") + [value for value in _cell(work).values() if value]
    return " x ".join(names) or "all"


def in_words(work: Work) -> str:
    """Such as `review, low risk, opus-5-5`."""
    cell = {name: value for name, value in _cell(work).items() if value and (name, value) != ("risk", "normal")}
    if "model" in cell:
        cell["model"] = cell["model"].removeprefix("claude-")
    words = [_WORDS.get(name, "{}").format(value) for name, value in cell.items()]
    return ", ".join(["turn"] * (work.unit == "turn") + words) or "any sub-agent run"


def runs_like(work: Work, model: Model) -> tuple[int, int]:
    return evidence(model, _cell(work))


def warnings_for(recorded: Mapping[Work, Work], models: Mapping[Unit, Model]) -> list[str]:
    """`recorded` maps each description, as written, to `as_recorded`'s."""
    found: dict[str, dict[str, None]] = {}

    def warn(template: str, name: str) -> None:
        found.setdefault(template, {})[name[:60]] = None

    for written, work in recorded.items():
        model = models[work.unit]
        unseen = [
            f"{name} {value or 'null'}" for name, value in _cell(work).items() if not _seen(model, **{name: value})
        ]
        for name in unseen:
            warn("never seen, so the range is wider: {}", name)
        runs = sum(runs_like(work, model))
        if not unseen and (runs < FEW_RUNS or sum(evidence(model, {})) < FEW_IN_ALL):
            warn("few past runs like this, so the range is rough: {}", f"{in_words(work)[:50]} ({runs})")
        if written.kind and not work.kind:
            warn("no turn is labelled with this kind, so all turns stand in: {}", written.kind)
        elif written.risk not in (work.risk, "normal"):
            warn("no run has this risk, so the kind's other runs stand in: {}", in_words(written))
        if not written.kind and work.unit == "subagent":
            warn("{}", "a task with no `kind` is averaged over all kinds")
        if written.size and not work.size:
            warn("{}", "`size` is ignored, since no past run records one")
        if work.session and all(seen.session != work.session for seen in model.held_back):
            warn("no finished run in this session, so it counts as new: {}", work.session)
        if work.project and all(habit.project != work.project for habit in model.habits):
            warn("no run in this project, so all projects stand in: {}", work.project)
    if left_out := sum(model.left_out for model in models.values()):
        warn(
            "{} runs were left out: only the commonest combinations of person, model and kind are fitted",
            f"{left_out:,}",
        )
    return [template.format(_listed(list(names))) for template, names in found.items()]


def unpriced_models(works: Iterable[Work], costs: Mapping[Unit, Model]) -> str:
    """Prices differ many times over, so one model's runs say little about the cost of another's."""
    named = [(work.unit, given_fields(work)["model"]) for work in works if work.model]
    return _listed(sorted({name[:60] for unit, name in named if not _seen(costs[unit], model=name)}))


def _model_meant(typed: str | None, model: Model) -> str | None:
    """`Opus 4.5` is Claude's. A bare `opus` is the newest that this person, or else anyone, has run."""
    if not typed or model_family(typed) != OTHER or _seen(model, model=model_key(typed)):
        return typed
    if (family := model_family(f"claude-{typed}")) != OTHER:
        return family
    line = re.compile(rf"claude-{re.escape(model_key(typed).removeprefix('claude-'))}-\d")
    for habits in (model.habits, model.prior_habits):
        if names := {habit.key.model for habit in habits if line.match(habit.key.model)}:
            return max(names, key=lambda name: list(map(int, re.findall(r"\d+", name))))
    return typed


def _cell(work: Work) -> dict[str, str]:
    given = given_fields(work)
    order = ("kind", "risk", "model", "effort", "harness", "agent_type", "size")
    return {name: given[name] for name in order if name in given}


def _seen(model: Model, /, **fields: str) -> bool:
    return any(evidence(model, fields))


def _listed(names: list[str]) -> str:
    return "; ".join(names[:MOST_NAMED]) + (f" and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else "")
