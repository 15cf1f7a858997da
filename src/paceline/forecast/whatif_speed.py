"""An endpoint's mean time for a request, fitted to a benchmark.

The first token takes a + b x fresh tokens + c x cached tokens, after a queue that grows with what is
in flight. Each further token takes d + e x prompt tokens. These are fits of means, so totals add up.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from paceline import stats
from paceline.forecast.whatif_load import Demand, Observed
from paceline.tables import Floats

DRAWS = 200
BLOCKS = 40
"""The bootstrap draws stretches of the run, since neighbours share a queue."""
LEAST_SPREAD = 1.25
"""Lengths that differ by less than this factor give no slope."""
QUEUE = slice(0, 2)
"""The terms that are queueing. The rest are service."""


class Speed(NamedTuple):
    seconds: Floats
    """For each of `terms`."""
    draws: Floats
    """The same for each bootstrap draw."""
    covered: Demand
    """The least and the most of each."""
    most_fresh: float
    reuses_prompts: bool
    """Whether its times are known to include hits in a prefix cache."""
    others: float
    others_tokens: float
    """What the benchmark's other clients had in flight, on average."""

    @property
    def knows_cache(self) -> bool:
        return bool(self.covered.cached[1] > 0)

    def under_load(self, own: Demand) -> Demand:
        """One client's demand, were it to take the place of one of the benchmark's."""
        return own._replace(ahead=own.ahead + self.others, ahead_tokens=own.ahead_tokens + self.others_tokens)

    def terms(self, demand: Demand) -> list[Floats]:
        """What time is linear in. Where the benchmark shows no cache use, all of a prompt is fresh."""
        cached = demand.cached * self.knows_cache
        tokens = np.maximum(demand.output - 1, 0)
        beyond = np.maximum(demand.prompt - self.covered.prompt[1], 0)
        spared = beyond if self.reuses_prompts else np.maximum(beyond, demand.cached)
        return [
            *(demand.ahead, demand.ahead_tokens),
            *(np.ones(len(tokens)), demand.prompt - cached, cached),
            *(tokens, tokens * demand.prompt),
            *(spared, tokens * beyond, beyond),
        ]


def fit(observed: Observed, reuses_prompts: bool = False) -> Speed:
    """Recorded cache reads show `reuses_prompts` too."""
    # Each array of coefficients has a row for the whole run, and then one for each draw.
    demand, rows = observed.demand, len(observed.ttft_s)
    blocks = min(BLOCKS, rows)
    picks = np.array([np.ones(blocks), *stats.resamples(blocks, DRAWS, seed=0)])
    edges = np.arange(blocks) * rows // blocks

    def totals(*columns: Floats) -> Floats:
        return np.asarray(picks @ np.array([np.add.reduceat(column, edges) for column in columns]).T)

    def regress(features: list[Floats], target: Floats, weights: Floats) -> Floats:
        columns = [*features, target]
        best = _least_squares(np.stack([totals(*(weights * a * b for b in columns)) for a in columns], axis=1))
        sums = totals(*(weights * column for column in columns))
        fitted = (best * sums[:, :-1]).sum(axis=1)
        return np.asarray(best * np.divide(sums[:, -1], fitted, out=np.ones(len(best)), where=fitted > 0)[:, None])

    ones, tokens = np.ones(rows), np.maximum(demand.output - 1, 0)
    lengths = [_varying(demand.prompt - demand.cached), _varying(demand.cached)]
    # The backlog's coefficient is near 1 on a server that serves in turn, and near 0 on one that serves all at once.
    prefill, waited = np.hsplit(regress([ones, *lengths, observed.backlog_s], observed.ttft_s, ones), [3])
    queue = waited * regress([demand.ahead, demand.ahead_tokens], observed.backlog_s, ones)
    decode = regress([ones, _varying(demand.prompt)], observed.decode_s / np.maximum(tokens, 1), tokens)
    covered = Demand(*(np.array([column.min(), column.max()]) for column in demand))

    # Nothing was measured past the longest prompt, or of a cache that went unused. In half of the draws
    # those tokens are free; in the others, the time to first token grows in proportion to the prompt.
    ttft, backlog, prompt = totals(observed.ttft_s, observed.backlog_s, demand.prompt).T
    slope = prefill[:, 1:].min(axis=1) if covered.cached[1] else prefill[:, 1]
    unmeasured = np.zeros((len(picks), 3))
    unmeasured[1::2, :2] = -np.column_stack([slope, decode[:, 1]])[1::2]
    unmeasured[2::2, 2] = np.maximum((ttft - waited[:, 0] * backlog) / np.maximum(prompt, 1) - slope, 0)[2::2]
    seconds = np.hstack([queue, prefill, decode, unmeasured])
    return Speed(
        seconds=seconds[0],
        draws=seconds[1:],
        covered=covered,
        most_fresh=float((demand.prompt - demand.cached).max()),
        reuses_prompts=reuses_prompts or bool(covered.cached[1]),
        others=stats.mean(observed.others),
        others_tokens=stats.mean(observed.others_tokens),
    )


def _varying(lengths: Floats) -> Floats:
    return lengths if lengths.max() > LEAST_SPREAD * lengths.min() else np.zeros(len(lengths))


def _least_squares(products: Floats) -> Floats:
    """Coefficients of 0 or more, for each matrix of the summed products of (features…, target).

    There are few features, so it tries every subset and keeps the best with no negative coefficient.
    """
    size = products.shape[-1] - 1
    scale = np.sqrt(np.maximum(np.diagonal(products, axis1=1, axis2=2)[:, :size], 1e-300))
    gram = products[:, :size, :size] / scale[:, :, None] / scale[:, None, :]
    cross = products[:, :size, size] / scale
    best, gain = np.zeros_like(cross), np.zeros(len(cross))
    for chosen in (list(subset) for n in range(size) for subset in combinations(range(size), n + 1)):
        trial = np.zeros_like(cross)
        system = gram[:, chosen][:, :, chosen] + 1e-12 * np.eye(len(chosen))
        trial[:, chosen] = np.linalg.solve(system, cross[:, chosen, None])[..., 0]
        explained = (trial * cross).sum(axis=1)
        better = (trial >= 0).all(axis=1) & (explained > gain * (1 + 1e-9))
        best[better], gain[better] = trial[better], explained[better]
    return np.asarray(best / scale)
