"""Tells retries from repeated samples. docs/retries.md states the rule."""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from paceline.facts.calls import Rule
from paceline.tables import Ints, Mask, RequestTable

RESTART_SHARE = 0.99
COMMON_ENOUGH = 0.25
_NOT_RETRIED_BY_SDKS = (400, 401, 403, 404, 413, 422)


class Verdict(NamedTuple):
    retry: Mask
    lowest: int
    """The fewest samples that the calls allow, whatever the rule; `highest` is the most."""
    highest: int


class ByKey:
    """Some rows, gathered by key and in the order of `rank` within each."""

    def __init__(self, chosen: Mask, keys: Ints, rank: Ints) -> None:
        rows = np.flatnonzero(chosen)
        rows = rows[np.argsort(rank[rows], kind="stable")]  # quick, since a journal is nearly in that order
        order = np.argsort(ordered := keys[rows])
        ordered = ordered[order]
        first = np.ones(len(rows), np.bool_)
        first[1:] = ordered[1:] != ordered[:-1]
        self.group = np.cumsum(first) - 1
        self.starts = np.flatnonzero(first)
        self.sizes = np.diff(self.starts, append=len(rows))
        self.rows: Ints = rows[np.sort(self.group << 32 | order) & 0xFFFFFFFF]

    def all_but_last(self, kept: Ints | int) -> Ints:
        early: Mask = np.arange(len(self.rows)) < (self.starts + self.sizes - kept)[self.group]
        return self.rows[early]

    def earlier(self, marked: Mask) -> Ints:
        """For each of `rows`, how many marked rows of its key come before it."""
        before: Ints = np.cumsum(marked[self.rows]) - marked[self.rows]
        return np.asarray(before - before[self.starts][self.group], np.int64)


def judge(calls: RequestTable, allocation: Ints, job_of: Ints, rule: Rule, rank: Ints) -> Verdict:
    """`job_of` is indexed by allocation, and `rank` says which of two calls is the later."""
    good, keys, names = calls.labels("error").among(None), calls.ints("key"), calls.ints("sample")
    named, plain = names != 0, (keys != 0) & (names == 0)
    retry = _never_got(calls, plain, good, keys + job_of[allocation])
    retry[ByKey(good & named, keys ^ names, rank).all_but_last(1)] = True
    lowest = highest = int((good & ~retry).sum())
    live, resent = good & plain & ~retry, np.zeros(len(calls), np.bool_)
    for job in np.flatnonzero(np.bincount(job_of[np.bincount(allocation, minlength=len(job_of)) > 0]) > 1):
        of_job = plain & (job_of[allocation] == job)
        successes = ByKey(live & of_job, keys, rank)
        if len(successes.rows):
            most, samples = _samples(successes, allocation)
            lowest -= len(successes.rows) - int(most.sum())
            resent[successes.all_but_last(samples)] = True
            usual = int(np.bincount(samples).argmax())
            resent[_failed_in_vain(of_job, good, keys, rank, usual, allocation)] = True
    if rule.dedupe == "off":
        retry[:] = False
    elif rule.dedupe == "content":
        every = ByKey(keys != 0, keys, calls.ints("end_ns"))
        retry[:] = False
        retry[every.rows[every.earlier(good) > 0]] = True
    else:
        retry[_failed_in_vain(named, good, keys ^ names, rank, 1)] = True
        if rule.repeats:
            retry[ByKey(live, keys, rank).all_but_last(rule.repeats)] = True
            retry[_failed_in_vain(plain, good, keys, rank, rule.repeats)] = True
        else:
            retry |= resent
    return Verdict(retry, lowest, highest)


def _samples(successes: ByKey, allocation: Ints) -> tuple[Ints, Ints]:
    """For each key of one job, its most successes in any one allocation, and its number of samples."""
    width, totals = int(allocation.max()) + 1, successes.sizes
    pairs, counts = np.unique(successes.group * width + allocation[successes.rows], return_counts=True)
    group, where = np.divmod(pairs, width)
    most, in_last = np.zeros_like(totals), np.zeros_like(totals)
    np.maximum.at(most, group, counts)
    last = where == where.max()
    in_last[group[last]] = counts[last]
    if np.bincount(in_last[in_last == most], minlength=1).max() >= RESTART_SHARE * len(totals):
        return most, most
    keys_with_total = np.bincount(totals)
    ranges, range_of = np.unique(most * len(keys_with_total) + totals, return_inverse=True)
    chosen = []
    for low, high in zip(*np.divmod(ranges, len(keys_with_total)), strict=True):
        within = keys_with_total[low : high + 1]
        chosen.append(low + np.argmax(within >= COMMON_ENOUGH * within.max()))
    return most, np.array(chosen, np.int64)[range_of]


def _failed_in_vain(
    chosen: Mask, good: Mask, keys: Ints, rank: Ints, samples: int, allocation: Ints | None = None
) -> Ints:
    """Failures, never tried again, of a request that already had all its samples (in an earlier allocation)."""
    every = ByKey(chosen & _akin(keys, chosen & ~good), keys, rank)
    lasts = every.starts + every.sizes - 1
    counted = good
    if allocation is not None:
        counted = good.copy()
        counted[every.rows] &= allocation[every.rows] < allocation[every.rows[lasts]][every.group]
    return every.rows[lasts[~good[every.rows[lasts]] & (every.earlier(counted)[lasts] >= samples)]]


def _akin(keys: Ints, marked: Mask) -> Mask:
    """Every row with the key of a marked one, and all rows of a few more keys: to be exact would take a sort."""
    endings = keys & 0xFFFFF
    return np.isin(endings, endings[marked], kind="table")


def _never_got(calls: RequestTable, plain: Mask, good: Mask, keys: Ints) -> Mask:
    """Successes that did not reach the client, and that a later success replaced."""
    replaced = np.zeros(len(calls), np.bool_)
    doubtful = plain & ((calls.ints("attempt") > 0) | (calls.ints("undelivered") > 0))
    if not doubtful.any():
        return replaced
    every = ByKey(plain & _akin(keys, doubtful), keys, calls.ints("start_ns"))
    columns = [calls.ints(name)[every.rows] for name in ("process", "attempt", "undelivered", "status")]
    rows = zip(*(c.tolist() for c in (every.rows, every.group, good[every.rows], *columns)), strict=True)
    current = -1
    for row, group, succeeded, process, attempt, undelivered, status in rows:
        if group != current:
            current, lost, failures = group, [], Counter[int]()
            answered: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
        if attempt and failures[attempt - 1]:
            failures[attempt - 1] -= 1
        elif attempt and answered[process, attempt - 1]:
            lost.append(answered[process, attempt - 1].pop())
        if not succeeded:
            failures[attempt] += status not in _NOT_RETRIED_BY_SDKS
            continue
        if lost:
            replaced[lost.pop()] = True
        if undelivered:
            lost.append(row)
            failures[attempt] += 1
        else:
            answered[process, attempt].append(row)
    return replaced
