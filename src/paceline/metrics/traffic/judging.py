"""A recording's model calls, each judged a sample, a retry or a failure."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from paceline.facts.benchmark import prompt_tokens
from paceline.facts.calls import Call, Rule, Tally
from paceline.facts.recordings import Recording, call_table
from paceline.metrics.traffic.allocations import Allocation, allocation_of_each, allocations_of, call_spans
from paceline.metrics.traffic.retries import judge
from paceline.stats import known_sum
from paceline.tables import Ints, Labels, Mask, RequestTable


class Traffic(NamedTuple):
    recording: Recording
    rule: Rule
    calls: RequestTable
    """Those to a model, NeMo's included, with their `allocation`."""
    sample: Mask
    retry: Mask
    lowest: int
    """With `highest`, the bounds on the number of samples."""
    highest: int
    spans: dict[int, tuple[int, int]]
    """By process."""
    allocations: list[Allocation]

    @property
    def carried(self) -> Tally:
        """What has to be added to the figures of `calls`."""
        return self.recording.nemo.tally if self.recording.nemo else Tally()


def judged(recording: Recording, rule: Rule | None = None) -> Traffic:
    """Without a rule, by the one that the latest process was started with."""
    processes, nemo = recording.processes, recording.nemo
    rule = rule or (processes[-1].started.rule if processes else Rule())
    other = recording.calls.labels("api").among("other")
    calls = recording.calls.take(~other) if other.any() else recording.calls
    # A key that NeMo had finished, but whose row is unknown, stands in for that row and cannot be replaced.
    stand_ins = [Call(key=key, end_ns=0) for key in nemo.finished_keys] if nemo else []
    if nemo and (stand_ins or nemo.calls):
        old = call_table(stand_ins + nemo.calls)
        calls = RequestTable.concat([old, _under_old_keys(calls, old.ints("key"))])
    spans = call_spans(calls, len(processes))
    allocations = allocations_of(spans, processes)
    allocation = allocation_of_each(calls, allocations, len(processes))
    rank = calls.ints("end_ns")
    if stand_ins:
        rank = np.append(np.full(len(stand_ins), np.iinfo(np.int64).max), rank[len(stand_ins) :])
    retry, lowest, highest = judge(calls, allocation, np.array([0, *(a.job for a in allocations)]), rule, rank)
    good = calls.labels("error").among(None)
    if "superseded" in calls.columns:
        superseded = good & (calls.ints("superseded") > 0)
        lowest = highest = int((good & ~superseded).sum())
        retry = retry if rule.dedupe == "off" else superseded
    calls = RequestTable(len(calls), {**calls.columns, "allocation": allocation})
    if stand_ins:
        real = np.arange(len(stand_ins), len(calls))
        calls, good, retry = calls.take(real), good[real], retry[real]
    more = (nemo.tally.successes if nemo else 0) - len(stand_ins)
    return Traffic(recording, rule, calls, good & ~retry, retry, lowest + more, highest + more, spans, allocations)


def tally_of(traffic: Traffic) -> Tally:
    calls, sample, old = traffic.calls, traffic.sample, traffic.carried
    tally = Tally(len(calls) + old.count, int(sample.sum()) + old.successes, int(traffic.retry.sum()) + old.retries)
    for kind, column in token_columns(calls).items():
        counts = column[sample & (column >= 0)]
        tally.tokens[kind] = (known_sum(counts) or 0) + old.tokens.get(kind, 0)
        tally.tokens_known[kind] = len(counts) + old.tokens_known.get(kind, 0)
        if len(counts) or kind in old.max_tokens:
            tally.max_tokens[kind] = int(counts.max(initial=old.max_tokens.get(kind, 0)))
    # An error or a hang-up after a 200 says nothing of how long an answer takes.
    timed = (calls.ints("start_ns") >= 0) & (calls.labels("error").among(None) | (calls.ints("status") != 200))
    latencies = np.where(timed, calls.ints("end_ns") - calls.ints("start_ns"), -1)
    tally.latency_ns = (known_sum(latencies) or 0) + old.latency_ns
    tally.latency_known = int((latencies >= 0).sum()) + old.latency_known
    tally.max_latency_ns = max(int(latencies.max(initial=0)), old.max_latency_ns)
    tally.tool_calls = int(calls.ints("tool_calls")[sample].sum()) + old.tool_calls
    tally.function_calls = int(calls.ints("function_calls")[sample].sum()) + old.function_calls
    reasons = Counter(old.finish_reasons)
    for joined, number in label_counts(calls.labels("finish_reason"), sample).items():
        for reason in joined.split(","):
            reasons[reason] += number
    tally.finish_reasons = dict(reasons.most_common())
    codes, numbers = np.unique(calls.ints("status"), return_counts=True)
    statuses = Counter({str(max(code, 0)): n for code, n in zip(codes.tolist(), numbers.tolist(), strict=True)})
    tally.status_codes = dict(sorted((statuses + Counter(old.status_codes)).items()))
    return tally


def token_columns(calls: RequestTable) -> dict[str, Ints]:
    """As OpenAI counts them, with -1 for unknown."""
    prompt, completion, stated = prompt_tokens(calls), calls.ints("output_tokens"), calls.ints("stated_total_tokens")
    total = np.where((stated < 0) & (prompt >= 0) & (completion >= 0), prompt + completion, stated)
    return {"prompt": prompt, "completion": completion, "total": total}


def label_counts(labels: Labels, rows: Mask) -> dict[str, int]:
    """The commonest first."""
    counts = np.bincount(labels.codes[rows], minlength=len(labels.names)).tolist()
    return dict(Counter({name: n for name, n in zip(labels.names, counts, strict=True) if name and n}).most_common())


def _under_old_keys(calls: RequestTable, old_keys: Ints) -> RequestTable:
    theirs = calls.ints("nemo_key")
    known = (theirs != 0) & np.isin(theirs, old_keys)
    return RequestTable(len(calls), {**calls.columns, "key": np.where(known, theirs, calls.ints("key"))})
