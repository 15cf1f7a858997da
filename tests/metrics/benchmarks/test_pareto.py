from hypothesis import given
from hypothesis import strategies as st

from paceline.metrics.benchmarks.pareto import frontier, throughput_at

_POINTS = st.lists(st.tuples(st.integers(1, 8), st.integers(1, 8)), min_size=1, max_size=12)


@given(_POINTS, st.sampled_from([("intvty", 1), ("ttft", -1)]))
def test_the_frontier_is_each_undominated_point_once(points, axis):
    name, sign = axis
    plane = {str(number): point for number, point in enumerate(points)}
    kept = {p for p in points if not any(q != p and sign * q[0] >= sign * p[0] and q[1] >= p[1] for q in points)}
    assert [plane[winner] for winner in frontier({name: plane}, name, "per-axis")] == sorted(kept)


@given(_POINTS, st.floats(0, 9), st.sampled_from(["cubic", "linear"]))
def test_a_reading_lies_between_its_neighbours_and_never_beyond_the_ends(points, x, curve):
    plane = {str(number): point for number, point in enumerate(points)}
    line = [plane[name] for name in frontier({"intvty": plane}, "intvty", "per-axis")]
    before, after = [y for at, y in line if at <= x], [y for at, y in line if at >= x]
    if before and after:
        assert after[0] - 1e-9 <= throughput_at(line, x, curve) <= before[-1] + 1e-9
    else:
        assert throughput_at(line, x, curve) is None
