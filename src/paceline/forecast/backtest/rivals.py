"""Other ways to forecast one run. Each takes completed runs, and gives P50, P80 and P90 for each test run."""

from collections.abc import Callable, Sequence

import numpy as np

from paceline.forecast.backtest.folds import session_of
from paceline.forecast.curve import PERCENTS
from paceline.forecast.effects import coded
from paceline.forecast.terms import key_of, log_of
from paceline.records import Run
from paceline.stats import percentiles
from paceline.tables import Floats

Cell = tuple[str, ...]
Rival = Callable[[Sequence[Run], Sequence[Run], bool], Floats]
"""The third argument allows the use of `size`."""

ROUND_S = 180
ROUNDS = {"bugfix": 4, "docs": 2, "feature": 8, "migration": 12, "other": 3, "refactor": 8, "review": 2, "tests": 4}
HOURS = {"bugfix": 4, "docs": 2, "feature": 8, "migration": 16, "other": 2, "refactor": 6, "review": 1, "tests": 3}
POOLED_RUNS = 30
SESSION_RUNS = 5
DRAWS = 20_000


def seconds_of(runs: Sequence[Run]) -> Floats:
    return np.array([run.after.active_s for run in runs], dtype=np.float64)


def pooled(train: Sequence[Run], test: Sequence[Run], sized: bool) -> Floats:
    return np.tile(percentiles(seconds_of(train), PERCENTS), (len(test), 1))


def by_kind(train: Sequence[Run], test: Sequence[Run], sized: bool) -> Floats:
    kinds: dict[Cell, list[Run]] = {}
    for run in train:
        kinds.setdefault(_cells(run, sized)[1], []).append(run)
    wanted, codes = coded(_cells(run, sized)[1] for run in test)
    return np.array([percentiles(seconds_of(kinds.get(kind, train)), PERCENTS) for kind in wanted])[codes]


def shrunk(train: Sequence[Run], test: Sequence[Run], sized: bool) -> Floats:
    method, generator = Shrunk(train, sized), np.random.default_rng(0)
    paths, codes = coded(_cells(run, sized) for run in test)
    return np.array([percentiles(method.draw([path], DRAWS, generator)[0], PERCENTS) for path in paths])[codes]


class Shrunk:
    """agentpace's default, written from its description.

    Mean logarithms are shrunk along kind, risk and model. To one is added a normal doubt about that
    mean, a resampled session effect and a resampled residual.
    """

    def __init__(self, train: Sequence[Run], sized: bool = False) -> None:
        logs = np.array([log_of(run.after.active_s) for run in train])
        paths, path_codes = coded(_cells(run, sized) for run in train)
        self._sized = sized
        self._means: dict[Cell, tuple[float, float]] = {(): (logs.mean(), logs.var() / len(logs))}
        """A cell's shrunk mean, and the variance of that."""
        self._between = [0.0]
        self._members = {(): np.arange(len(logs))} | dict[Cell, np.ndarray]()
        fitted = np.full(len(logs), logs.mean())
        for depth in (1, 2, 3):
            cells, codes = coded(path[depth] for path in paths)
            codes = codes[path_codes]
            counts = np.bincount(codes)
            means, parents = np.bincount(codes, logs) / counts, np.bincount(codes, fitted) / counts
            within = np.square(logs - means[codes]).sum() / max(len(logs) - len(cells), 1)
            between = max(0.0, float(np.mean(np.square(means - parents) - within / counts)))
            trust = counts * between / (counts * between + within + 1e-12)
            centres = parents + trust * (means - parents)
            above = {path[depth]: path[depth - 1] for path in paths}
            for code, cell in enumerate(cells):
                doubt = (1 - trust[code]) * between + (1 - trust[code]) ** 2 * self._means[above[cell]][1]
                self._means[cell], self._members[cell] = (centres[code], doubt), np.flatnonzero(codes == code)
            self._between.append(between)
            fitted = centres[codes]
        _, sessions = coded(map(session_of, train))
        effects = np.bincount(sessions, logs - fitted) / np.bincount(sessions)
        self._residuals = logs - fitted - effects[sessions]
        long = effects[np.bincount(sessions) >= SESSION_RUNS]
        self._sessions = long if len(long) else effects

    def draw_runs(self, runs: Sequence[Run], draws: int, generator: np.random.Generator) -> Floats:
        return self.draw([_cells(run, self._sized) for run in runs], draws, generator)

    def draw(self, paths: Sequence[tuple[Cell, ...]], draws: int, generator: np.random.Generator) -> Floats:
        """Seconds for runs of one session, a row each."""
        session = generator.choice(self._sessions, draws)
        centres, pools = {}, {}
        for path in dict.fromkeys(paths):
            seen = [cell for cell in path if cell in self._means]
            mean, doubt = self._means[seen[-1]]
            doubt += sum(self._between[len(seen) :])
            centres[path] = mean + session + doubt**0.5 * generator.standard_normal(draws)
            pool = [(), *(cell for cell in seen if len(self._members[cell]) >= POOLED_RUNS)][-1]
            pools[path] = self._residuals[self._members[pool]]
        return np.asarray(np.exp([centres[path] + generator.choice(pools[path], draws) for path in paths]))


def _cells(run: Run, sized: bool) -> tuple[Cell, ...]:
    """From the broadest to the narrowest."""
    key = key_of(run, sized)
    return (), (key.size, key.kind), (key.size, key.kind, key.risk), (key.size, key.kind, key.risk, key.model)


def _one_number(seconds: Callable[[Run], float]) -> Rival:
    return lambda train, test, sized: np.array([[float(seconds(run))] * 3 for run in test])


RIVALS: dict[str, Rival] = {"global": pooled, "kind": by_kind, "shrunk": shrunk}
"""Simplest first."""
BASELINES: dict[str, Rival] = {
    "global-median": lambda train, test, sized: pooled(train, test, sized)[:, [0, 0, 0]],
    "fixed-rounds": _one_number(lambda run: ROUND_S * ROUNDS[run.before.kind]),
    "rounds-oracle": _one_number(lambda run: ROUND_S * max(run.after.tool_calls or 0, 1)),
    "human-guess": _one_number(lambda run: 3600 * HOURS[run.before.kind]),
}
