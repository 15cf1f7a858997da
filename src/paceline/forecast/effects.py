"""Crossed random effects on a logarithm: their posterior, and the variance of each term.

Sessions are many and nested, so their effects are integrated out in closed form. What is solved
for is the few effects of kinds, models and people.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from paceline import transposing
from paceline.forecast.normal import beyond
from paceline.forecast.terms import INTERCEPT, RUN, SESSION, SESSION_CELL, TERMS, Key, Level, cell_of, levels_of
from paceline.tables import Floats, Mask

Codes = NDArray[np.intp]
H = TypeVar("H", bound=Hashable)

ROUNDS = 10
SETTLED = 0.01
"""The fit ends sooner once no variance moves by more than this share of the run's."""
MAX_LEVELS = 200
"""New effects for each term. Rarer ones are forecast as if never seen."""
VAGUE = {**dict.fromkeys(TERMS, 0.1), SESSION: 0.25, SESSION_CELL: 0.25, RUN: 1.0}
"""Round figures to start from where there is no prior."""
GUESS_WEIGHT, PRIOR_WEIGHT = 2.0, 10.0
"""How many observed effects a variance from `VAGUE`, or from a prior, is worth."""


class Effects(Struct):
    """A joint normal belief about `levels`. Any other level has mean 0 and its term's variance."""

    levels: list[Level]
    mean: Floats
    covariance: Floats
    variances: dict[str, float]


class Sample(NamedTuple):
    """One entry for each run."""

    keys: Sequence[Key]
    sessions: Sequence[Hashable]
    logs: Floats
    cut_short: Mask
    """The logarithm is only a lower bound."""


class Fit(NamedTuple):
    effects: Effects
    residuals: Floats
    """Of the runs that were not cut short, with their sessions' effects left in."""


def coded(values: Iterable[H]) -> tuple[list[H], Codes]:
    """The distinct values in order of appearance, and each value's place among them."""
    codes, distinct = transposing.coded(list(values))
    return distinct, np.array(codes, dtype=np.intp)


def design(keys: Sequence[Key], levels: Sequence[Level]) -> Floats:
    """A row for each key, with 1 under each of its levels."""
    places = {level: place for place, level in enumerate(levels)}
    matrix = np.zeros((len(keys), len(levels)))
    for row, key in enumerate(keys):
        matrix[row, [places[level] for level in levels_of(key) if level in places]] = 1
    return matrix


def fit(sample: Sample, prior: Effects | None = None, held_back: Mask | None = None) -> Fit:
    """Runs that are `held_back` inform the variances alone, so that the caller may learn from them later."""
    layout = _Layout(sample, prior)
    start = prior.variances if prior else VAGUE
    weight = PRIOR_WEIGHT if prior else GUESS_WEIGHT
    variances, cut = dict(start), sample.cut_short
    fitted = np.full(len(cut), sample.logs.mean())
    for _ in range(ROUNDS):
        values, weights = as_measurements(sample.logs, cut, fitted, variances[RUN])
        solution = _Solution(layout, variances, values, weights)
        fitted = solution.fitted
        squares, freedom, explained = solution.evidence()
        _, weights_now = as_measurements(sample.logs, cut, fitted, variances[RUN])
        squares[RUN] = float(weights @ np.where(cut, weights_now * (values - fitted) ** 2, (values - fitted) ** 2))
        freedom[RUN] = max(float(weights.sum()) - explained, 0.0)
        # A steady worker's sessions are steady too, so their starting variances follow the run's.
        steadiness = min(1.0, variances[RUN] / start[RUN])
        before = dict(variances)
        for name in variances:
            guess = start[name] * (steadiness if name in (SESSION, SESSION_CELL) else 1)
            variances[name] = (squares[name] + weight * guess) / (freedom[name] + weight)
        if all(abs(variances[name] - before[name]) < SETTLED * variances[RUN] for name in variances):
            break
    values, weights = as_measurements(sample.logs, cut, fitted, variances[RUN])
    residuals = (sample.logs - solution.typical[layout.run_group])[~cut]
    solution = _Solution(layout, variances, values, weights if held_back is None else weights * ~held_back)
    return Fit(Effects(layout.levels, solution.mean, solution.covariance, variances), residuals)


def as_measurements(logs: Floats, cut_short: Mask, expected: Floats, variance: float) -> tuple[Floats, Floats]:
    """Turn lower bounds into the values and weights that say as much, near what is `expected`.

    A bound far below what was expected says nothing; one far above it counts as a finished run.
    """
    values, weights = logs.copy(), np.ones(len(logs))
    if cut_short.any():
        spread = variance**0.5
        shift, lost = beyond((logs[cut_short] - expected[cut_short]) / spread)
        values[cut_short], weights[cut_short] = expected[cut_short] + spread * shift / lost, lost
    return values, weights


class _Layout:
    """Runs gathered into groups (one key in one session), groups into cells, and cells into sessions."""

    def __init__(self, sample: Sample, prior: Effects | None) -> None:
        keys, run_keys = coded(sample.keys)
        _, run_sessions = coded(sample.sessions)
        groups, self.run_group = np.unique(run_sessions * len(keys) + run_keys, return_inverse=True)
        self.session, self.key = np.divmod(groups, len(keys))
        _, key_cells = coded(map(cell_of, keys))
        cells, self.cell = np.unique(self.session * len(keys) + key_cells[self.key], return_inverse=True)
        self.cell_session = cells // len(keys)

        # Every ordered pair of groups that share a session.
        sizes = np.bincount(self.session)
        partners = sizes[self.session]
        self.left = np.repeat(np.arange(len(groups)), partners)
        first_partner = (np.cumsum(sizes) - sizes)[self.session]
        self.right = np.arange(len(self.left)) + (first_partner - (np.cumsum(partners) - partners))[self.left]
        self.same_cell = self.cell[self.left] == self.cell[self.right]
        self.key_pair = self.key[self.left] * len(keys) + self.key[self.right]

        self.known = prior or Effects([INTERCEPT], np.array([sample.logs.mean()]), np.array([[100.0]]), {})
        self.known_precision = np.linalg.inv(self.known.covariance)
        self.levels = self.known.levels + _commonest_new(keys, np.bincount(self.key).tolist(), self.known.levels)
        self.new_terms = np.array([TERMS.index(level[0]) for level in self.levels[len(self.known.levels) :]], np.intp)
        self.design = design(keys, self.levels)


def _commonest_new(keys: Sequence[Key], counts: Sequence[int], known: Sequence[Level]) -> list[Level]:
    uses: Counter[Level] = Counter()
    for key, count in zip(keys, counts, strict=True):
        uses.update(dict.fromkeys(levels_of(key), count))
    ranked = sorted(uses.keys() - set(known), key=lambda level: (-uses[level], level))
    return [level for term in TERMS for level in [level for level in ranked if level[0] == term][:MAX_LEVELS]]


class _Solution:
    """The posterior for given variances."""

    def __init__(self, layout: _Layout, variances: Mapping[str, float], values: Floats, weights: Floats) -> None:
        self.layout, self.variances = layout, variances
        left, right, cell, session = layout.left, layout.right, layout.cell, layout.session
        counts = np.bincount(layout.run_group, weights) + 1e-12
        means = np.bincount(layout.run_group, weights * values) / counts

        # The inverse covariance of the groups' means, by two steps of Sherman and Morrison's formula.
        precision = counts / variances[RUN]
        cell_keeps = 1 / (1 + variances[SESSION_CELL] * np.bincount(cell, precision))
        damped = precision * cell_keeps[cell]
        self.cell_precision = np.bincount(cell, damped)
        self.session_precision = np.bincount(session, damped)
        self.session_keeps = 1 / (1 + variances[SESSION] * self.session_precision)
        self.damped_pairs = damped[left] * damped[right]
        inverse = precision[left] * ((left == right) - variances[SESSION_CELL] * layout.same_cell * damped[right])
        inverse -= variances[SESSION] * self.session_keeps[session][left] * self.damped_pairs

        known, keys = len(layout.known.levels), len(layout.design)
        self.term_variances = np.array([variances[term] for term in TERMS])[layout.new_terms]
        self.prior_precision = np.diag(np.concatenate([np.zeros(known), 1 / self.term_variances]))
        self.prior_precision[:known, :known] = layout.known_precision
        by_key = np.bincount(layout.key_pair, inverse, keys * keys).reshape(keys, keys)
        self.covariance = np.linalg.inv(layout.design.T @ by_key @ layout.design + self.prior_precision)
        pull = np.bincount(layout.key[left], inverse * means[right], keys) @ layout.design
        pull[:known] += layout.known_precision @ layout.known.mean
        self.mean = self.covariance @ pull

        self.typical = (layout.design @ self.mean)[layout.key]
        self.scaled = np.bincount(left, inverse * (means - self.typical)[right])
        expected = self.typical + (
            variances[SESSION] * np.bincount(session, self.scaled)[session]
            + variances[SESSION_CELL] * np.bincount(cell, self.scaled)[cell]
        )
        self.fitted = expected[layout.run_group]

    def evidence(self) -> tuple[dict[str, float], dict[str, float], float]:
        """For each term, the sum of its squared effects and how many the data has settled; and how many in all.

        The first over the second is MacKay's update, which has EM's fixed point and reaches it in far fewer rounds.
        """
        layout, variances = self.layout, self.variances
        left, right, known = layout.left, layout.right, len(layout.known.levels)
        settled = 1 - np.diag(self.covariance)[known:] / self.term_variances
        squares, freedom = (
            dict(zip(TERMS, np.bincount(layout.new_terms, amounts, len(TERMS)).tolist(), strict=True))
            for amounts in (self.mean[known:] ** 2, settled)
        )
        for name, codes in ((SESSION, layout.session), (SESSION_CELL, layout.cell)):
            squares[name] = float(np.square(variances[name] * np.bincount(codes, self.scaled)).sum())

        doubt = (layout.design @ self.covariance @ layout.design.T).ravel()[layout.key_pair] * self.damped_pairs
        pair_session = layout.session[left]
        freedom[SESSION] = variances[SESSION] * float(
            self.session_keeps @ self.session_precision - np.square(self.session_keeps)[pair_session] @ doubt
        )
        ceded = variances[SESSION] * self.session_keeps[layout.cell_session] * self.cell_precision
        overlap = layout.same_cell - ceded[layout.cell][left] - ceded[layout.cell][right]
        overlap += np.bincount(layout.cell_session, ceded**2)[pair_session]
        freedom[SESSION_CELL] = variances[SESSION_CELL] * float(self.cell_precision @ (1 - ceded) - overlap @ doubt)
        solved = len(self.mean) - float((self.covariance * self.prior_precision).sum())
        return squares, freedom, solved + freedom[SESSION] + freedom[SESSION_CELL]
