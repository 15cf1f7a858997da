"""Forecasts for some pieces of work, which sharpen as runs of their sessions end."""

from collections.abc import Iterable

import numpy as np

from paceline.facts.plans import Work
from paceline.forecast.curve import CHANCES, Curve
from paceline.forecast.effects import Effects, as_measurements, coded, design
from paceline.forecast.habits import completions
from paceline.forecast.model import Model
from paceline.forecast.terms import RUN, SESSION, SESSION_CELL, Key, cell_of, levels_of, log_of
from paceline.tables import Floats

MAX_COMPLETIONS = 32
MAX_SLOTS = 1_500
"""About how many completions all the works may have together."""

Slot = tuple[Key, str | None]
"""A key within a session."""

_CHANCES = np.array(CHANCES)


class Outlook:
    """A joint normal belief about the typical logarithm of each of `works`, session effects included."""

    def __init__(self, model: Model, works: Iterable[Work]) -> None:
        distinct = list(dict.fromkeys(works))
        most = min(MAX_COMPLETIONS, max(1, MAX_SLOTS // len(distinct)))
        sessions = {work.session for work in distinct}
        past = [seen for seen in model.held_back if seen.session in sessions]
        slots: dict[Slot, int] = {}
        self._chances: dict[Work, dict[int, float]] = {}
        for work in distinct:
            keys = completions(model, work, most)
            self._chances[work] = {slots.setdefault((key, work.session), len(slots)): keys[key] for key in keys}
        past_slots = [slots.setdefault((seen.key, seen.session), len(slots)) for seen in past]
        self._mean, self._covariance = _joint(model.effects, list(slots))
        self._noise = model.effects.variances[RUN]
        self._shape = np.array(model.shape)
        for slot, seen in zip(past_slots, past, strict=True):
            self._update(slot, seen.log, seen.cut_short)

    def observe(self, work: Work, seconds: float, cut_short: bool = False, runs: int = 1) -> None:
        """Learn from a run, or from the geometric mean of several.

        Where `work` leaves things out, each completion learns its share.
        """
        for slot, chance in self._chances[work].items():
            self._update(slot, log_of(seconds), cut_short, chance * runs)

    def curve(self, work: Work) -> Curve:
        chances = self._chances[work]
        tables = [
            self._mean[slot] + (self._covariance[slot, slot] + self._noise) ** 0.5 * self._shape for slot in chances
        ]
        if len(tables) == 1:
            return Curve(tables[0].tolist())
        points = np.sort(tables, axis=None)
        below = sum(
            chance * np.interp(points, table, _CHANCES) for table, chance in zip(tables, chances.values(), strict=True)
        )
        return Curve(np.interp(_CHANCES, below, points).tolist())

    def dependence(self, works: list[Work]) -> tuple[Floats, Floats]:
        """How runs of these works move together: each run's normal score is `loadings @ shared + alone * own`."""
        mix = np.zeros((len(works), len(self._mean)))
        for row, work in enumerate(works):
            mix[row, list(self._chances[work])] = list(self._chances[work].values())
        shared = mix @ self._covariance @ mix.T
        variance = mix @ (np.diag(self._covariance) + self._mean**2) - (mix @ self._mean) ** 2 + self._noise
        # What was left out is taken to be the same for every run of one description, whatever it is.
        np.fill_diagonal(shared, variance - self._noise + 1e-9)
        spread = np.sqrt(variance)
        return np.linalg.cholesky(shared) / spread[:, None], self._noise**0.5 / spread

    def _update(self, slot: int, log: float, cut_short: bool, weight: float = 1.0) -> None:
        column = self._covariance[slot].copy()
        variance = column[slot] + self._noise / weight
        if cut_short:
            values, weights = as_measurements(np.array([log]), np.array([True]), self._mean[[slot]], variance)
            log, variance = values[0], variance / weights[0]
        self._mean += column * ((log - self._mean[slot]) / variance)
        self._covariance -= column[:, None] * (column / variance)


def _joint(effects: Effects, slots: list[Slot]) -> tuple[Floats, Floats]:
    keys = [key for key, _ in slots]
    unseen = sorted({level for key in keys for level in levels_of(key)}.difference(effects.levels))
    known, new = design(keys, effects.levels), design(keys, unseen)
    covariance = known @ effects.covariance @ known.T + new * [effects.variances[level[0]] for level in unseen] @ new.T
    _, sessions = coded(session for _, session in slots)
    _, cells = coded((session, cell_of(key)) for key, session in slots)
    for name, codes in ((SESSION, sessions), (SESSION_CELL, cells)):
        covariance += effects.variances[name] * (codes[:, None] == codes)
    return known @ effects.mean, covariance
