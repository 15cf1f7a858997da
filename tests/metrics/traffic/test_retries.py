"""The rule, through `report` on hand-made journals."""

from collections import Counter

import pytest
from builders.traffic import Journal, digest
from hypothesis import given
from hypothesis import strategies as st

from paceline.jobs.report import report


def by_prompt(prompts, repeats):
    return [prompt for prompt in range(prompts) for _ in range(repeats)]


def by_pass(prompts, repeats):
    return list(range(prompts)) * repeats


def killed(work, stops, again):
    """The allocations of a harness that loses its last `again` answers at each kill."""
    return [work[max(start - again, 0) : stop] for start, stop in zip([0, *stops], [*stops, None], strict=True)]


def figures(folder, allocations, finished=False, **options):
    journal = Journal(folder)
    for calls in allocations:
        journal.run(calls, finished)
    (section,) = report(folder, **options).traffic
    return section.response_stats | section.paceline


ONCE, PASSES = by_pass(12_032, 1), by_pass(454, 8)
TABLE = {
    "607 sent again": (killed(ONCE, [5000], 607), 12_639, 12_032),
    "all from the start": ([ONCE[:6000], ONCE], 18_032, 12_032),
    "twice in the data set": ([by_pass(12_000, 1) + by_pass(32, 1)], 12_032, 12_032),
    "64 samples": ([by_prompt(30, 64)], 1920, 1920),
    **{
        f"64 samples from the start, {order.__name__}": ([order(30, 64)[:900], order(30, 64)], 2820, 1920)
        for order in (by_prompt, by_pass)
    },
    **{
        f"8 samples {order.__name__}, killed after {stop}": (killed(order(454, 8), [stop], 100), 3732, 3632)
        for order in (by_prompt, by_pass)
        for stop in (300, 700, 2000)
    },
    "killed twice": (killed(PASSES, [1200, 2400], 50), 3732, 3632),
    "a stray prompt first": (killed(["stray", *PASSES], [2001], 100), 3733, 3633),
    "single-sample prompts last": (killed(PASSES + list(range(1000, 1100)), [2000], 100), 3832, 3732),
    "most of a small set again": (killed(by_pass(30, 1), [25], 20), 50, 30),
    "one prompt in two allocations": ([[0], [0]], 2, 1),
    "40 and then 24": ([[0] * 40, [0] * 24], 64, 64),
    "20 and then 44": ([[0] * 20, [0] * 44], 64, 44),
}


@pytest.mark.parametrize(("allocations", "calls", "samples"), TABLE.values(), ids=TABLE)
def test_retries_are_told_from_samples(tmp_path, allocations, calls, samples):
    got = figures(tmp_path, allocations)
    assert (got["count"], got["successful_count"], got["retry_count"]) == (calls, samples, calls - samples)
    assert (got["total_prompt_tokens"], got["retry_prompt_tokens"]) == (10 * samples, 10 * (calls - samples))


def test_nothing_is_a_retry_of_work_that_finished(tmp_path):
    assert figures(tmp_path, [by_pass(454, 1)] * 8, finished=True)["successful_count"] == 3632


def test_a_requeue_that_had_nothing_left_to_ask_finishes_the_work(tmp_path):
    journal = Journal(tmp_path)
    journal.run([0, 1])
    journal.run([], finished=True)
    journal.run([0, 1])
    assert report(tmp_path).totals.requests == 4


def test_an_open_case_states_its_bounds_and_yields_to_repeats(tmp_path, cli):
    got = figures(tmp_path, [[0] * 20, [0] * 44])
    assert (got["successful_count_lowest"], got["successful_count_highest"]) == (44, 64)
    text = cli("report", tmp_path).out
    assert "44 to 64 samples" in text
    assert "--repeats" in text
    assert cli("report", tmp_path, "--repeats", 64, "--json").json["totals"]["requests"] == 64


@pytest.mark.parametrize(
    ("options", "tokens"), [({}, 6), ({"repeats": 1}, 4), ({"dedupe": "content"}, 1), ({"dedupe": "off"}, 7)]
)
def test_each_rule_keeps_its_own_successes(tmp_path, options, tokens):
    first, second, third = ({"prompt": 0, "output_tokens": made} for made in (1, 2, 4))
    assert figures(tmp_path, [[first], [second, third]], **options)["total_completion_tokens"] == tokens


def test_processes_that_overlap_are_one_allocation(tmp_path):
    journal = Journal(tmp_path)
    for _ in range(2):
        begun = journal.clock_ns
        journal.run(by_pass(10, 1))
        journal.clock_ns = begun + 5
        journal.run(by_pass(10, 1))
    (section,) = report(tmp_path).traffic
    assert [(a.processes, a.samples, a.retries) for a in section.allocations] == [(2, 0, 20), (2, 20, 0)]
    assert section.response_stats["inference_time"] == pytest.approx(20)


GOOD, BAD = (
    {"prompt": 0},
    {"prompt": 0, "status": 503, "error": "HTTP 503", "input_tokens": None, "output_tokens": None},
)

KEY, NEARLY_THAT_KEY = {"key": "abcdefabcdefab01"}, {"key": "abcdefabcdefab02"}


def named(name, **more):
    return GOOD | {"sample": digest(name), **more}


@pytest.mark.parametrize(
    ("allocations", "options", "expected"),
    [
        ([[GOOD, GOOD | {"attempt": 1}]], {}, (1, 1, 0)),
        ([[GOOD, BAD, GOOD | {"attempt": 1}]], {}, (2, 0, 1)),
        ([[GOOD, BAD | {"attempt": 1}, GOOD | {"attempt": 2}]], {}, (1, 1, 1)),
        ([[GOOD, BAD, BAD | {"attempt": 1}, GOOD | {"attempt": 2}]], {}, (2, 0, 2)),
        ([[GOOD | {"attempt": 1}] * 3], {}, (3, 0, 0)),
        ([[GOOD | {"undelivered": True}, GOOD, GOOD]], {}, (2, 1, 0)),
        ([[GOOD, GOOD | {"undelivered": True}, GOOD | {"attempt": 1}]], {}, (2, 1, 0)),
        ([[GOOD | {"undelivered": True}]], {}, (1, 0, 0)),
        ([[GOOD, GOOD, BAD]], {}, (2, 0, 1)),
        ([[GOOD], [BAD, GOOD]], {}, (1, 1, 1)),
        ([[GOOD], [BAD]], {}, (1, 1, 0)),
        ([[BAD, GOOD, BAD, GOOD]], {"dedupe": "content"}, (1, 2, 1)),
        ([[named("a"), named("b"), named("a")]], {}, (2, 1, 0)),
        ([[named("a")], [named("b")]], {"repeats": 1}, (2, 0, 0)),
        ([[named("a"), named("a", prompt=1)]], {}, (2, 0, 0)),
        ([[BAD]], {}, (0, 0, 1)),
        ([[GOOD | KEY], [BAD | NEARLY_THAT_KEY]], {}, (1, 0, 1)),
        ([[GOOD | KEY, GOOD | KEY, GOOD | NEARLY_THAT_KEY | {"attempt": 1}]], {}, (3, 0, 0)),
    ],
)
def test_failures_sdk_retries_and_named_samples(tmp_path, allocations, options, expected):
    got = figures(tmp_path, allocations, **options)
    assert (got["successful_count"], got["retry_count"], got["failed_count"]) == expected


def plainly(allocations):
    """The rule across allocations, key by key."""
    counts = [Counter(calls) for calls in allocations]
    total = sum(counts, Counter())
    most = {key: max(count[key] for count in counts) for key in total}
    equally = Counter(most[key] for key in total if counts[-1][key] == most[key])
    if max(equally.values(), default=0) >= 0.99 * len(total):
        return most
    common, samples = Counter(total.values()), {}
    for key in total:
        span = range(most[key], total[key] + 1)
        samples[key] = next(t for t in span if 4 * common[t] >= max(common[u] for u in span))
    return samples


@given(st.lists(st.lists(st.integers(0, 6), min_size=1, max_size=25), min_size=1, max_size=4))
def test_the_latest_successes_are_the_samples(tmp_path_factory, allocations):
    order = [prompt for calls in allocations for prompt in calls]
    left, tokens = plainly(allocations), 0
    for place in reversed(range(len(order))):
        left[order[place]] -= 1
        tokens += place**2 * (left[order[place]] >= 0)
    places = iter(range(len(order)))
    numbered = [[{"prompt": prompt, "output_tokens": next(places) ** 2} for prompt in calls] for calls in allocations]
    assert figures(tmp_path_factory.mktemp("state"), numbered)["total_completion_tokens"] == tokens
