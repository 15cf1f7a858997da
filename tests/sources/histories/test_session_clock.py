import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from paceline.sources.histories.session_clock import offsets_ms, peak_overlaps

RUNS = st.lists(st.tuples(st.integers(0, 60), st.integers(1, 20), st.integers(0, 2)), min_size=1, max_size=12).map(
    sorted
)


def columns(runs):
    start, length, session = np.array(runs, np.int64).T
    return session, start, length


@given(RUNS)
def test_the_peak_is_the_most_under_way_at_any_tick(runs):
    def under_way(tick, session):
        return sum(start <= tick < start + length and own == session for start, length, own in runs)

    session, start, length = columns(runs)
    expected = [max(under_way(tick, own) for tick in range(first, first + span)) for first, span, own in runs]
    assert peak_overlaps(session, start, start + length).tolist() == expected


@given(RUNS, st.integers(1, 10))
def test_the_session_clock_stops_once_it_has_been_idle_for_the_cap(runs, cap):
    def clock(until, session):
        own = [(start, start + length) for start, length, other in runs if other == session]
        return sum(any(start <= tick < end + cap for start, end in own) for tick in range(until))

    assert offsets_ms(*columns(runs), cap).tolist() == [clock(start, session) for start, _, session in runs]
