"""Plans as people and agents write them. What could change the answer unseen is refused."""

import json
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, get_args

from paceline.facts.plans import MAX_DEPENDENCIES, MAX_SORTS, MAX_TASKS, Plan, Task, Work, dependency_order
from paceline.problems import Refused
from paceline.records import Size, Unit
from paceline.words.agent_types import KINDS, RISKS, kind_and_risk
from paceline.words.durations import MAX_SECONDS, parse_duration
from paceline.words.texts import as_text

MAX_BYTES = 64 << 20
MAX_NAME_CHARS = 1_000
INHERITED = ("unit", "model", "effort", "harness", "agent_type", "project", "session")
PLAN_KEYS = ("tasks", "agent_cap", *INHERITED)
_PROGRESS_KEYS = ("status", "done", "elapsed", "elapsed_s", "actual", "actual_s")
TASK_KEYS = ("id", "kind", "risk", "size", "depends_on", *INHERITED, *_PROGRESS_KEYS)
_OTHER_NAMES = {
    "depends_on": "deps depends dependency dependencies after needs requires blockedby prerequisites predecessors",
    "agent_cap": "cap agents maxagents concurrency parallelism parallelagents",
    "kind": "taskkind",
    "agent_type": "subagenttype",
    "effort": "reasoningeffort",
    "done": "completed finished",
    "elapsed": "running runningfor runnings",
}
_STATUSES = {
    word: status
    for status, words in {
        "todo": "todo pending planned open new notstarted blocked waiting ready queued backlog",
        "running": "running inprogress started doing active",
        "done": "done completed complete finished closed",
    }.items()
    for word in words.split()
}


def parse_plan(content: bytes, place: str, use_size: bool = False) -> Plan:
    if len(content) > MAX_BYTES:
        raise Refused(f"{place}: a plan may be at most {MAX_BYTES >> 20} MiB")
    if not content.strip():
        raise Refused(f"{place}: the plan is empty")
    try:
        tree = json.loads(content, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise Refused(f"{place}:{error.lineno}:{error.colno}: not valid JSON ({error.msg})") from None
    except UnicodeError:
        raise Refused(f"{place}: not UTF-8 text") from None
    except (RecursionError, ValueError):
        raise Refused(f"{place}: JSON nested too deeply, or with a number of thousands of digits") from None
    except Refused as refusal:
        raise Refused(f"{place}: {refusal}") from None
    return plan_of(tree, place, use_size)


def plan_of(tree: object, place: str, use_size: bool = False) -> Plan:
    """Check a decoded plan. Raises `Refused`, naming the task and the cause."""
    try:
        return _plan({"tasks": tree} if isinstance(tree, list) else tree, use_size)
    except Refused as refusal:
        raise Refused(f"{place}: {refusal}") from None


def task_of(entry: Mapping[str, Any], inherited: Mapping[str, Any], use_size: bool) -> Task:
    """A task without its dependencies."""
    _check_keys(entry, TASK_KEYS)
    if "agent_cap" in entry or "tasks" in entry:
        raise Refused("`agent_cap` and `tasks` belong to the plan, not to a task")
    fields = {**inherited, **_inherited(entry)}
    kind, risk = _word(entry, "kind", KINDS), _word(entry, "risk", RISKS)
    if kind is None and fields.get("agent_type"):
        kind, implied_risk = kind_and_risk(fields["agent_type"])
        risk = risk or implied_risk
    size = _word(entry, "size", get_args(Size)) if use_size else None
    work = Work(kind=kind, risk=risk or ("normal" if kind else None), size=size, **fields)
    return Task(_id(entry.get("id"), "`id`"), work, (), *_progress(entry))


def _plan(tree: object, use_size: bool) -> Plan:
    if not isinstance(tree, Mapping):
        raise Refused('a plan is an object such as {"tasks": [{"id": "a", "kind": "feature"}]}')
    _check_keys(tree, PLAN_KEYS)
    entries, cap = tree.get("tasks"), tree.get("agent_cap", 1)
    if not isinstance(entries, list | tuple) or not entries:
        raise Refused("`tasks` must be a list of at least one task")
    if len(entries) > MAX_TASKS:
        raise Refused(f"{len(entries):,} tasks; a plan may have at most {MAX_TASKS:,}")
    if isinstance(cap, str) and re.fullmatch("[0-9]{1,10}", cap):
        cap = int(cap)
    if type(cap) not in (int, float) or not 1 <= cap <= 10**9 or cap % 1:
        raise Refused("`agent_cap` must be a whole number from 1 to 1,000,000,000")
    inherited, tasks, places = _inherited(tree), [], dict[str, int]()
    for place, entry in enumerate(entries):
        try:
            if not isinstance(entry, Mapping):
                raise Refused('a task is an object such as {"id": "a", "kind": "feature"}')
            tasks.append(task := task_of(entry, inherited, use_size))
            if places.setdefault(task.id, place) != place:
                raise Refused(f"task {places[task.id] + 1} has the same id")
        except Refused as refusal:
            raise Refused(f"{_named(place, entry)}: {refusal}") from None
    _link(tasks, entries, places)
    if len({task.work for task in tasks}) > MAX_SORTS:
        raise Refused(f"over {MAX_SORTS:,} different combinations of kind, model, project, session and the like")
    warnings = [f"`{key}` on the plan is ignored; give it on each task" for key in TASK_KEYS[1:5] if key in tree]
    if not use_size and any(entry.get("size") is not None for entry in entries):
        warnings.append("`size` is ignored without --use-size, since recorded sizes are measured after a run")
    return Plan(tasks, int(cap), warnings)


def _link(tasks: list[Task], entries: Sequence[Mapping[str, Any]], places: Mapping[str, int]) -> None:
    count = 0
    for place, (task, entry) in enumerate(zip(tasks, entries, strict=True)):
        listed = entry.get("depends_on")
        names = [] if listed is None else listed if isinstance(listed, list | tuple) else [listed]
        if (count := count + len(names)) > MAX_DEPENDENCIES:
            raise Refused(f"a plan may have at most {MAX_DEPENDENCIES:,} dependencies")
        try:
            task.depends_on = tuple({places[_id(name, "each of `depends_on`")] for name in names})
        except KeyError as error:
            raise Refused(
                f"{_named(place, entry)}: depends on {error.args[0][:40]!r}, which is not in the plan"
            ) from None
        except Refused as refusal:
            raise Refused(f"{_named(place, entry)}: {refusal}") from None
    if stuck := set(range(len(tasks))).difference(dependency_order(tasks)):
        walked: dict[int, None] = {}
        place = min(stuck)
        while place not in walked:
            walked[place] = None
            place = min(stuck.intersection(tasks[place].depends_on))
        cycle = [repr(tasks[step].id[:40]) for step in list(walked)[list(walked).index(place) :]]
        raise Refused(f"a cycle of dependencies: {' -> '.join([*cycle[:6], *['...'] * (len(cycle) > 6), cycle[0]])}")


def _inherited(entry: Mapping[str, Any]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key in entry.keys() & INHERITED[1:]:
        value = entry[key]
        if value is not None and (not isinstance(value, str) or len(value) > MAX_NAME_CHARS):
            raise Refused(f"`{key}` must be text of at most {MAX_NAME_CHARS:,} characters, or null")
        text = _plain(value or "")
        if key in ("effort", "harness"):
            text = "-".join(text.lower().replace("_", " ").split())
        fields[key] = text or ("" if key == "effort" else None)
    if unit := _word(entry, "unit", get_args(Unit)):
        fields["unit"] = unit
    return fields


def _progress(entry: Mapping[str, Any]) -> tuple[bool, float | None]:
    status, done = entry.get("status"), entry.get("done")
    if status is not None and not (status := isinstance(status, str) and _STATUSES.get(_squeezed(status))):
        raise Refused("`status` must be todo, running or done")
    if not isinstance(done, bool | None):
        raise Refused("`done` must be true or false")
    elapsed_s, actual_s = _seconds(entry, "elapsed"), _seconds(entry, "actual")
    if done or status == "done" or actual_s is not None:
        if done is False or status not in (None, "done"):
            raise Refused("marked both as done and as not done")
        return True, elapsed_s if actual_s is None else actual_s
    if status == "todo" and elapsed_s:
        raise Refused("has an `elapsed` time, but its `status` says that it has not begun")
    return False, elapsed_s or (0.0 if status == "running" else None)


def _seconds(entry: Mapping[str, Any], key: str) -> float | None:
    value = entry.get(key, entry.get(f"{key}_s"))
    if key in entry and f"{key}_s" in entry:
        raise Refused(f"give `{key}` or `{key}_s`, not both")
    if value is None or isinstance(value, str):
        return None if value is None else parse_duration(value)
    if type(value) not in (int, float) or not 0 <= value <= MAX_SECONDS:
        raise Refused(f'`{key}` must be seconds, or a length of time such as "5m", from 0 to 100 years')
    return float(value)


def _word(entry: Mapping[str, Any], key: str, words: Sequence[str]) -> Any:
    if (value := entry.get(key)) is None:
        return None
    for word in words if isinstance(value, str) else ():
        if value == word or _squeezed(value) == word.lower():
            return word
    given = repr(value[:40]) if isinstance(value, str) else "that is not text"
    raise Refused(f"unknown {key} {given}; use one of {', '.join(words)}")


def _id(value: object, what: str) -> str:
    if type(value) is int and abs(value) < 10**100:
        return str(value)
    if isinstance(value, str) and len(value) <= MAX_NAME_CHARS and (text := _plain(value)):
        return text
    raise Refused(f"{what} must be an integer, or text of 1 to {MAX_NAME_CHARS:,} characters")


def _plain(text: str) -> str:
    """JSON can hold half of a surrogate pair, which nothing can print."""
    return as_text(text.strip())


def _named(place: int, entry: object) -> str:
    name = entry.get("id") if isinstance(entry, Mapping) else None
    return f"task {place + 1}" + (f" ({name[:40]!r})" if isinstance(name, str) else "")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entry = dict(pairs)
    if len(entry) < len(pairs):
        keys = [key for key, _ in pairs]
        if twice := next((key for key in PLAN_KEYS + TASK_KEYS if keys.count(key) > 1), None):
            raise Refused(f"`{twice}` is given twice in one object")
    return entry


def _check_keys(entry: Mapping[str, Any], known: tuple[str, ...]) -> None:
    for key in entry:
        if key not in known and (meant := _near_miss(str(key)[:100], known)):
            raise Refused(f"unknown key {key[:40]!r}; did you mean `{meant}`?")


@lru_cache(maxsize=1024)
def _near_miss(key: str, known: tuple[str, ...]) -> str | None:
    typed = _squeezed(key)
    for name in known:
        target = _squeezed(name)
        slips = 0 if len(target) < 4 else 1 if len(target) < 8 else 2
        if typed in _OTHER_NAMES.get(name, "").split() or _within(typed, target, slips):
            return name
    return None


def _within(typed: str, target: str, slips: int) -> bool:
    """Whether so many added, missing, wrong or swapped letters turn one into the other."""
    while typed and target and typed[0] == target[0]:
        typed, target = typed[1:], target[1:]
    if typed == target or not slips or abs(len(typed) - len(target)) > slips:
        return typed == target
    rests = [(typed[1:], target), (typed, target[1:]), (typed[1:], target[1:])]
    if typed[:2] == target[1::-1]:
        rests.append((typed[2:], target[2:]))
    return any(_within(*rest, slips - 1) for rest in rests)


def _squeezed(text: str) -> str:
    return re.sub(r"[\W_]", "", text.lower())
