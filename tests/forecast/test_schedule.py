import heapq

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from paceline.forecast.schedule import capped_starts, earliest_starts, longest_chains

graphs = st.integers(1, 14).flatmap(
    lambda size: st.tuples(
        *(st.lists(st.integers(0, n - 1), max_size=3, unique=True) if n else st.just([]) for n in range(size))
    )
)


def one_draw(needs, holds, cap):
    """An ordinary event loop."""
    starts, ended, running, now = {}, set(), [], 0.0
    queue = [task for task, earlier in enumerate(needs) if not earlier]
    while len(starts) < len(needs):
        while queue and len(running) < cap:
            starts[task := queue.pop(0)] = now
            heapq.heappush(running, (now + holds[task], task))
        now, done = heapq.heappop(running)
        ended.add(done)
        queue += [task for task, earlier in enumerate(needs) if done in earlier and ended.issuperset(earlier)]
    return [starts[task] for task in range(len(needs))]


@given(graphs, st.integers(1, 15), st.integers(0, 99))
def test_all_draws_at_once_equal_an_event_loop(needs, cap, seed):
    holds = np.random.default_rng(seed).lognormal(size=(len(needs), 6))
    expected = np.array([one_draw(needs, draw, cap) for draw in holds.T]).T
    assert capped_starts(needs, holds, cap) == pytest.approx(expected)
    if cap >= len(needs):
        assert earliest_starts(needs, holds) == pytest.approx(expected)


def test_tasks_under_way_beyond_the_cap_keep_running_and_hold_the_rest_back():
    holds = np.array([[1.0], [2.0], [3.0], [1.0]])
    assert capped_starts([[]] * 4, holds, cap=1, under_way=3).ravel().tolist() == [0, 0, 0, 3]


def test_criticality_counts_the_draws_in_which_a_task_is_on_the_longest_chain():
    needs = [[], [0], [0], [1, 2], []]
    lengths = np.array([[1.0] * 4, [5, 5, 1, 1], [2, 2, 3, 1], [1] * 4, [1, 1, 1, 99]])
    shares, path = longest_chains(needs, earliest_starts(needs, lengths), lengths, lengths)
    assert (shares.tolist(), path) == ([0.75, 0.5, 0.25, 0.75, 0.25], [0, 1, 3])
