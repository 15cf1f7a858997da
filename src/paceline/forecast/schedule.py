"""Runs a plan in many draws at once. Every array has a row for each task and a column for each draw."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain

import numpy as np

from paceline.forecast.effects import Codes
from paceline.tables import Floats

Needs = Sequence[Sequence[int]]
"""For each task, the earlier rows that it depends on."""


def earliest_starts(needs: Needs, holds: Floats) -> Floats:
    """With agents to spare. A task `holds` up its followers for its own length and the gap after it."""
    starts, releases = np.zeros_like(holds), holds.copy()
    for task, earlier in enumerate(needs):
        if earlier:
            starts[task] = releases[list(earlier)].max(axis=0)
            releases[task] += starts[task]
    return starts


def capped_starts(needs: Needs, holds: Floats, cap: int, under_way: int = 0) -> Floats:
    """A free agent takes the task that has been ready longest, and of those the one in the first row.

    The first `under_way` tasks have begun, even if they are more than the cap.
    """
    tasks, draws = holds.shape
    lanes = min(max(cap, under_way), tasks)
    every = np.arange(draws)
    needed = np.fromiter(chain.from_iterable(needs), np.intp)
    need_counts = np.array([len(earlier) for earlier in needs])
    followers = np.repeat(np.arange(tasks), need_counts)[np.argsort(needed, kind="stable")]
    follower_counts = np.bincount(needed, minlength=tasks)
    first_follower = np.cumsum(follower_counts) - follower_counts

    # State is kept flat, at `row * draws + draw`, since NumPy gathers by one index much faster than by two.
    waiting = np.repeat(need_counts.astype(np.int32), draws)
    roots = np.flatnonzero(need_counts == 0)
    queue = np.empty(tasks * draws, np.int32)
    queue[: len(roots) * draws] = np.repeat(roots, draws)
    taken, queued = np.zeros(draws, np.intp), np.full(draws, len(roots))
    # Lanes are at `draw * lanes + lane`. Each draw has a stack of its idle ones.
    first_lane = every * lanes
    idle, idle_count = np.arange(draws * lanes), np.full(draws, lanes)
    release, holder = np.full(draws * lanes, np.inf), np.zeros(draws * lanes, np.intp)
    starts, flat_holds, now = np.zeros(tasks * draws), holds.ravel(), np.zeros(draws)

    for ended in range(tasks):
        counts = np.minimum(queued - taken, idle_count - (lanes - cap if ended and lanes > cap else 0)).clip(0)
        draw, nth = _spread(counts)
        task = queue[(taken[draw] + nth) * draws + draw]
        lane = idle[(first_lane + idle_count - 1)[draw] - nth]
        cell = task * draws + draw
        starts[cell] = began = now[draw]
        release[lane], holder[lane] = began + flat_holds[cell], task
        taken += counts
        idle_count -= counts
        if taken.min() == tasks:
            break

        lane = first_lane + release.reshape(draws, lanes).argmin(axis=1)
        now, done = release[lane], holder[lane]
        release[lane] = np.inf
        idle[first_lane + idle_count] = lane
        idle_count += 1
        if len(followers):
            draw, nth = _spread(follower_counts[done])
            follower = followers[first_follower[done][draw] + nth]
            cell = follower * draws + draw
            waiting[cell] = left = waiting[cell] - 1
            ready = np.flatnonzero(left == 0)
            counts = np.bincount(draw[ready], minlength=draws)
            draw, nth = _spread(counts)
            queue[(queued[draw] + nth) * draws + draw] = follower[ready]
            queued += counts
    return starts.reshape(tasks, draws)


def longest_chains(needs: Needs, starts: Floats, lengths: Floats, holds: Floats) -> tuple[Floats, list[int]]:
    """From `earliest_starts`: how often each task is on the longest chain, and the chain that is most often longest."""
    tasks, draws = starts.shape
    last = (starts + lengths).argmax(axis=0)
    critical = np.zeros((tasks, draws), np.bool_)
    critical[last, np.arange(draws)] = True
    for task in reversed(range(tasks)):
        if needs[task] and len(where := np.flatnonzero(critical[task])):
            earlier = np.array(needs[task])
            rows = np.ix_(earlier, where)
            critical[earlier[(starts[rows] + holds[rows]).argmax(axis=0)], where] = True
    commonest, _ = Counter(map(bytes, np.packbits(critical, axis=0).T)).most_common(1)[0]
    return critical.mean(axis=1), np.flatnonzero(np.unpackbits(np.frombuffer(commonest, np.uint8))).tolist()


def _spread(counts: Codes) -> tuple[Codes, Codes]:
    """Counts of 2, 0, 1 give the owners 0, 0, 2 and their numbers 0, 1, 0."""
    if counts.max() <= 1:
        owners = np.flatnonzero(counts)
        return owners, np.zeros(len(owners), np.intp)
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]
