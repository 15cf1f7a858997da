"""How long a user's turns would take if their requests took other times.

A turn is a row of stages. Its own requests are one stage; each stretch in which it waits for
sub-agents is another. A stage has strands that run side by side, and ends with the last of them.
"""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from paceline.forecast.whatif_load import Demand, demand_of, timed, with_lengths_estimated
from paceline.problems import Refused, Skipped
from paceline.records import IDLE_CAP_S, NS_PER_S, Run
from paceline.tables import UNKNOWN, Floats, History, Ints, RequestTable

WEEK_S = 7 * 86400
_LATE_S = 1.0
"""A sub-agent's last line may be written just after its parent's."""


class Work(NamedTuple):
    """Turns, and the timed requests that they and their sub-agents made."""

    turn_s: Floats
    weeks: float
    demand: Demand
    request_s: Floats
    estimated: int
    """How many of them have an output length that comes from their time."""
    untimed: int
    """Their other requests, whose time stays among the tool time."""
    strand_of_request: Ints
    slack_s: Floats
    """For each strand, how much sooner than its stage it ended."""
    stage_of_strand: Ints
    turn_of_stage: Ints

    def by_strand(self, per_request: Floats) -> Floats:
        return np.bincount(self.strand_of_request, per_request, len(self.slack_s)).astype(np.float64)

    def changed(self, strand_change_s: Floats) -> Floats:
        """Each turn's time, if each strand's requests took this much longer. Tool time stays."""
        stages = np.full(len(self.turn_of_stage), -np.inf)
        np.maximum.at(stages, self.stage_of_strand, strand_change_s - self.slack_s)
        return np.maximum(self.turn_s + np.bincount(self.turn_of_stage, stages, len(self.turn_s)), 0)


class _Span(NamedTuple):
    run: Run
    start: float
    end: float


class _Wait(NamedTuple):
    """Sub-agents of one turn that overlap."""

    turn: int
    agents: list[_Span]

    @property
    def start(self) -> float:
        return self.agents[0].start

    @property
    def end(self) -> float:
        return max(agent.end for agent in self.agents)


def work_of(history: History, skipped: Skipped, since_ns: int | None = None) -> Work:
    """Raises `Refused` if no turn has a request whose time is known."""
    requests = with_lengths_estimated(history.requests)
    usable = timed(requests) & (requests.ints("start_ns") >= 0)
    codes, names = requests.labels("run")
    with_time = {names[code] for code in np.unique(codes[usable]).tolist()}
    spans = [
        _Span(run, run.start_ns / NS_PER_S, run.end_ns / NS_PER_S)
        for run in history.runs
        if run.start_ns is not None and run.end_ns is not None and run.start_ns >= (since_ns or 0)
    ]
    spans.sort(key=lambda span: span.start)
    all_turns = [span for span in spans if span.run.before.unit == "turn"]
    turns = [turn for turn in all_turns if turn.run.id in with_time and turn.run.after.outcome != "running"]
    if not turns:
        raise Refused("no finished turn has a request whose time is known, so there is nothing to re-time")
    skipped.add("turn that is still running or has no timed request", count=len(all_turns) - len(turns))
    waits = _waits(turns, [span for span in spans if span.run.before.unit == "subagent"], skipped)

    # Strands: each turn's own requests, then those that it made during each wait, then each sub-agent's.
    parents = _parents(waits, requests)
    agents = [(n, agent) for n, wait in enumerate(waits) for agent in wait.agents if agent.run.id not in parents]
    stages = len(turns) + len(waits)
    strand_of_run = {turn.run.id: number for number, turn in enumerate(turns)}
    strand_of_run |= {agent.run.id: stages + number for number, (_, agent) in enumerate(agents)}
    for child, parent in parents.items():
        strand_of_run[child] = strand_of_run[parent]
    strands = np.array([strand_of_run.get(name or "", UNKNOWN) for name in names], np.int64)[codes]
    untimed = int(((strands >= 0) & ~usable).sum())
    estimated = int(((strands >= 0) & usable & ~timed(history.requests)).sum())
    requests, strands = requests.take(usable), strands[usable]
    demand = demand_of(requests, requests.labels("conversation").codes)
    kept = strands >= 0
    strands, latency = strands[kept], requests.floats("latency_s")[kept]
    starts = requests.ints("start_ns")[kept] / NS_PER_S

    wait_ends = np.array([wait.end for wait in waits])
    own_ends = np.full(len(waits), -np.inf)
    during = _wait_during(waits, strands, starts, len(turns))
    inside = during >= 0
    np.maximum.at(own_ends, during[inside], (starts + latency)[inside])
    turn_s = np.maximum(_turn_times(turns, waits), np.bincount(strands, latency, len(turns))[: len(turns)])
    strands[inside] = len(turns) + during[inside]
    agent_slack = [wait_ends[number] - agent.end for number, agent in agents]
    return Work(
        turn_s=turn_s,
        weeks=_weeks(turns),
        demand=demand.take(kept),
        request_s=latency,
        estimated=estimated,
        untimed=untimed,
        strand_of_request=strands,
        slack_s=np.concatenate([np.zeros(len(turns)), np.maximum(wait_ends - own_ends, 0), agent_slack]),
        stage_of_strand=np.array([*range(stages), *(len(turns) + number for number, _ in agents)], np.int64),
        turn_of_stage=np.array([*range(len(turns)), *(wait.turn for wait in waits)], np.int64),
    )


def _waits(turns: Sequence[_Span], agents: Sequence[_Span], skipped: Skipped) -> list[_Wait]:
    """By turn and then by start. A turn waits for those sub-agents of its session that lie within it."""
    sessions: dict[tuple[str | None, str | None], list[int]] = {}
    for number, turn in enumerate(turns):
        sessions.setdefault((turn.run.before.harness, turn.run.before.session), []).append(number)
    waits: dict[int, list[_Wait]] = {}
    ends: dict[int, float] = {}
    for agent in agents:
        own = sessions.get((agent.run.before.harness, agent.run.before.session), [])
        place = bisect_right(own, agent.start, key=lambda number: turns[number].start)
        if not place or agent.end > turns[own[place - 1]].end + _LATE_S:
            skipped.add("sub-agent run that no turn waited for")
            continue
        parent = own[place - 1]
        if agent.start < ends.get(parent, -np.inf):
            waits[parent][-1].agents.append(agent)
        else:
            waits.setdefault(parent, []).append(_Wait(parent, [agent]))
        ends[parent] = max(agent.end, ends.get(parent, -np.inf))
    return [wait for parent in sorted(waits) for wait in waits[parent]]


def _parents(waits: Sequence[_Wait], requests: RequestTable) -> dict[str, str]:
    """Which sub-agent waited for which, outermost first.

    Runs do not name their parents. But a parent asks nothing while its child works, and asks again when that ends.
    """
    (codes, names), starts = requests.labels("run"), requests.ints("start_ns") / NS_PER_S
    crowded = [wait.agents for wait in waits if len(wait.agents) > 1]
    asked: dict[str | None, list[float]] = {agent.run.id: [] for agents in crowded for agent in agents}
    rows = np.flatnonzero(np.array([name in asked for name in names], bool)[codes] & (starts >= 0))
    for start, code in sorted(zip(starts[rows].tolist(), codes[rows].tolist(), strict=True)):
        asked[names[code]].append(start)
    parents: dict[str, str] = {}
    for agents in crowded:
        pauses = sorted(
            (until, since, agent.run.id) for agent in agents for since, until in pairwise(asked[agent.run.id])
        )
        began, taken, found = {agent.run.id: agent.start for agent in agents}, set(), {}
        for child in sorted(agents, key=lambda agent: -agent.end):
            first, last = (bisect_right(pauses, (child.end + late,)) for late in (-_LATE_S, _LATE_S))
            if fitting := [
                pause
                for pause in pauses[first:last]
                if began[pause[2]] < child.start and pause[1] < child.start and pause not in taken
            ]:
                pause = max(fitting, key=lambda pause: pause[1])
                taken.add(pause)
                found[child.run.id] = pause[2]
        parents |= {agent.run.id: found[agent.run.id] for agent in agents if agent.run.id in found}
    return parents


def _wait_during(waits: Sequence[_Wait], strands: Ints, starts: Floats, turns: int) -> Ints:
    """For each of a turn's own requests, the wait during which it began, if any."""
    if not waits:
        return np.full(len(strands), UNKNOWN)
    owners = np.array([wait.turn for wait in waits])
    # Complex numbers sort by their real part and then their imaginary: by turn, then by time.
    last = np.searchsorted(owners + 1j * np.array([wait.start for wait in waits]), strands + 1j * starts, "right") - 1
    unfinished = starts < np.array([wait.end for wait in waits])[last]
    return np.where((last >= 0) & (strands < turns) & (owners[last] == strands) & unfinished, last, UNKNOWN)


def _turn_times(turns: Sequence[_Span], waits: Sequence[_Wait]) -> Floats:
    """Active time caps every gap, but a long wait for sub-agents at work is not idle."""
    active = np.array([turn.run.after.active_s for turn in turns])
    whole = active.copy()
    for wait in waits:
        busy = min(wait.end - wait.start, sum(agent.run.after.active_s for agent in wait.agents))
        whole[wait.turn] += max(busy - IDLE_CAP_S, 0)
    return np.asarray(np.maximum(active, np.minimum(whole, [turn.end - turn.start for turn in turns])))


def _weeks(turns: Sequence[_Span]) -> float:
    """From the first turn to the last, less the weeks with none; at least one."""
    offsets = (np.array([turn.start for turn in turns]) - turns[0].start) / WEEK_S
    idle = int(offsets[-1]) + 1 - len(np.unique(offsets.astype(np.int64)))
    return max(float(offsets[-1]) - idle, 1.0)
