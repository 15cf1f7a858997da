import json

import pytest
from builders.forecasts import chain
from hypothesis import given
from hypothesis import strategies as st

from paceline.facts.plans import MAX_SORTS, MAX_TASKS, Work
from paceline.problems import Refused
from paceline.sources.plan import PLAN_KEYS, TASK_KEYS, parse_plan, plan_of


def one(**fields):
    return {"tasks": [{"id": "a", "kind": "feature", **fields}]}


def test_tasks_inherit_override_and_clear_the_plans_keys():
    tasks = [
        {"id": 1, "kind": "Bug-fix", "title": "ignored"},
        {"id": "b", "kind": "docs", "model": None, "effort": None, "depends_on": ["1"]},
        {"id": "c", "agent_type": "kit:reviewer", "model": "own", "harness": "Claude Code", "depends_on": 1},
    ]
    plan = plan_of({"model": "m", "effort": "HIGH", "tasks": tasks}, "plan")
    assert [task.work for task in plan.tasks] == [
        Work("subagent", "bugfix", "normal", "m", "high"),
        Work("subagent", "docs", "normal", None, ""),
        Work("subagent", "review", "low", "own", "high", "claude-code", "kit:reviewer"),
    ]
    assert ([task.depends_on for task in plan.tasks], plan.agent_cap) == ([(), (0,), (0,)], 1)


@pytest.mark.parametrize(
    ("fields", "progress"),
    [
        ({}, (False, None)),
        ({"done": True}, (True, None)),
        ({"status": "completed", "actual": "2m"}, (True, 120)),
        ({"actual_s": 5}, (True, 5)),
        ({"status": "in_progress"}, (False, 0)),
        ({"elapsed": "1h 30m"}, (False, 5400)),
        ({"status": "running", "elapsed_s": 9.5}, (False, 9.5)),
    ],
)
def test_progress_is_read(fields, progress):
    (task,) = plan_of(one(**fields), "plan").tasks
    assert (task.done, task.elapsed_s) == progress


def test_size_needs_its_flag():
    ignored, used = (plan_of(one(size="xl"), "plan", flag) for flag in (False, True))
    assert (ignored.tasks[0].work.size, used.tasks[0].work.size) == (None, "XL")
    assert "--use-size" in ignored.warnings[0]
    assert not used.warnings


@pytest.mark.parametrize(
    ("plan", "cause"),
    [
        (one(**{"depends-on": []}), "task 1 ('a'): unknown key 'depends-on'; did you mean `depends_on`"),
        (one(dependencies=[]), "`depends_on`"),
        (one(dependOn=[]), "`depends_on`"),
        (one(rsik="low"), "`risk`"),
        (one(Model="m"), "`model`"),
        (one() | {"agentcap": 2}, "`agent_cap`"),
        (one(agent_cap=2), "belong to the plan"),
        (one(kind="chore"), "unknown kind 'chore'; use one of feature"),
        (one(unit=3), "unknown unit"),
        (one(model=4), "`model` must be text"),
        (one(id=True), "`id` must be"),
        (one(depends_on=["z"]), "depends on 'z', which is not in the plan"),
        (one(depends_on=["a"]), "a cycle of dependencies: 'a' -> 'a'"),
        (
            [{"id": 0, "depends_on": [1]}, {"id": 1, "depends_on": [2]}, {"id": 2, "depends_on": [1]}],
            ": '1' -> '2' -> '1'",
        ),
        ([{"id": 1}, {"id": "1"}], "task 1 has the same id"),
        (one(elapsed=-1), "`elapsed` must be"),
        (one(elapsed="soon"), "not a length of time"),
        (one(status="dnoe"), "`status` must be"),
        (one(status="running", done=True), "both"),
        (one() | {"agent_cap": 0}, "`agent_cap` must be"),
        (one() | {"agent_cap": 1.5}, "`agent_cap` must be"),
        ({"tasks": []}, "at least one task"),
        ([{}] * (MAX_TASKS + 1), "at most 20,000"),
        ([{"id": n, "model": str(n)} for n in range(MAX_SORTS + 1)], "different combinations"),
    ],
)
def test_a_plan_that_would_mislead_is_refused_with_its_cause(plan, cause):
    with pytest.raises(Refused) as refusal:
        plan_of(plan, "plan.json")
    assert str(refusal.value).startswith("plan.json: ")
    assert cause in str(refusal.value)


@pytest.mark.parametrize(
    "key", ["title", "name", "notes", "description", "owner", "files", "tags", "priority", "$schema"]
)
def test_other_keys_are_ignored(key):
    assert plan_of(one(**{key: "x"}) | {key: "x"}, "plan") == plan_of(one(), "plan")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b" \n", "empty"),
        (b'{"tasks": [\n{"id": 1},]}', "plan:2:"),
        (b'{"tasks": [{"id": 1, "kind": "docs", "kind": "tests"}]}', "`kind` is given twice"),
        (b"[" * 100_000, "nested too deeply"),
        (b'{"tasks": "\xff"}', "not UTF-8"),
        (b'{"agent_cap": NaN, "tasks": [{"id": 1}]}', "`agent_cap` must be"),
    ],
    ids=range(6),
)
def test_text_that_is_no_plan_is_refused(content, cause):
    with pytest.raises(Refused, match=cause):
        parse_plan(content, "plan")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_plan_saved_on_windows_is_the_same(encoding):
    text = json.dumps(one(id="café"), indent=1, ensure_ascii=False).replace("\n", "\r\n")
    assert parse_plan(text.encode(encoding), "plan") == plan_of(one(id="café"), "plan")


def test_the_longest_chain_needs_no_recursion():
    assert len(plan_of(chain(MAX_TASKS), "plan").tasks) == MAX_TASKS


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4), st.lists, max_leaves=3
)


@given(st.dictionaries(st.sampled_from(TASK_KEYS), values), st.dictionaries(st.sampled_from(PLAN_KEYS), values))
def test_any_values_give_a_plan_or_one_line(task, plan):
    try:
        outcome = plan_of({"tasks": [{"id": 1, **task}], **plan}, "plan", use_size=True).tasks[0].id
    except Refused as refusal:
        outcome = str(refusal)
    assert outcome
