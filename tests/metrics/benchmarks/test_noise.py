import numpy as np
import pytest

from paceline.metrics.benchmarks.noise import between_runs, change, within_run
from paceline.metrics.request_metrics import latency_metrics
from paceline.tables import Labels, RequestTable


def run_of(seed, conversations, turns):
    """Latency depends mostly on the conversation."""
    rng = np.random.default_rng(seed)
    latency = np.repeat(rng.lognormal(0, 0.4, conversations), turns) * rng.lognormal(0, 0.1, conversations * turns)
    names = [f"c{number}::sa:{turn}" for number in range(conversations) for turn in range(turns)]
    columns = {"latency_s": latency, "output_tokens": np.full(len(names), 50), "conversation": Labels.of(names)}
    return RequestTable(len(names), columns)


@pytest.mark.parametrize(("conversations", "turns", "stat"), [(60, 10, "p90"), (20, 5, "mean"), (600, 1, "p75")])
def test_runs_of_one_system_seldom_differ_beyond_noise(conversations, turns, stat):
    def figure(seed):
        run = run_of(seed, conversations, turns)
        return latency_metrics(run)["e2e_norm_intvty"][stat], within_run(run, "e2e_norm_intvty", stat, "total").x

    alarms = sum(change(*figure(2 * n), *figure(2 * n + 1)).beyond_noise for n in range(40))
    assert alarms <= 5


def test_the_error_of_a_mean_and_of_throughput_is_the_textbook_one():
    run = run_of(1, 5000, 1)
    latency = run.floats("latency_s")
    noise = within_run(run, "e2el", "mean", "total")
    expected = latency.std() / latency.mean() / 5000**0.5
    assert (noise.x.standard, noise.throughput.standard) == pytest.approx((expected, expected), rel=0.15)


def test_the_error_of_a_median_is_the_textbook_one():
    expected = 1.2533 * np.hypot(0.4, 0.1) / 20_000**0.5
    errors = [within_run(run_of(seed, 20_000, 1), "e2el", "p50", "total").x.standard for seed in range(4)]
    assert np.mean(errors) == pytest.approx(expected, rel=0.2)


def test_two_conversations_give_no_interval():
    assert within_run(run_of(1, 2, 100), "e2el", "p90", "total") == (None, None, "conversations", 2)


def test_repeats_give_a_t_interval():
    low, high = between_runs(np.exp([-0.1, 0, 0.1]).tolist()).around(1)
    assert np.log([low, high]) == pytest.approx([-4.3027 * 0.1 / 3**0.5, 4.3027 * 0.1 / 3**0.5])


def test_a_figure_too_large_for_64_bits_still_has_an_error():
    assert between_runs([10**33, 10**33]) == (0, 1)


def test_throughput_is_seldom_beyond_noise_where_a_few_conversations_hold_most_turns(monkeypatch):
    monkeypatch.setattr("paceline.metrics.benchmarks.noise.DRAWS", 40)
    rng, names = np.random.default_rng(0), [f"c{number}" for number in range(10)]

    def figure():
        codes = np.repeat(np.arange(10, dtype=np.int32), np.ceil(rng.lognormal(2, 1.5, 10)).astype(int))
        latency = rng.lognormal(0, 0.4, 10)[codes]
        columns = {"latency_s": latency, "output_tokens": np.full(len(codes), 50), "conversation": Labels(codes, names)}
        return 50 / latency.mean(), within_run(RequestTable(len(codes), columns), "ttft", "mean", "total").throughput

    assert sum(change(*figure(), *figure()).beyond_noise for _ in range(400)) <= 30
