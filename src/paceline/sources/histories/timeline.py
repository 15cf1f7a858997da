"""The shared timeline: one conversation's events in, its turns or its sub-agent run out.

It is plain data, so that reading can stop at the end of a growing file and carry on later.
"""

from bisect import bisect_left, bisect_right
from operator import sub

from msgspec import Struct

from paceline.records import IDLE_CAP_S
from paceline.sources.histories.rows import UNKNOWN, RequestRow, Rows, RunRow, key_of

CAP_MS = int(IDLE_CAP_S * 1000)
MAX_LATENCY_MS = 3_600_000
"""No response takes longer; the machine slept."""
_CUT_SHORT = ("failed", "interrupted")
_SIZES, _MOST_EDITS = ("na", "S", "M", "L", "XL"), (0, 3, 10, 30)


class Stretch(Struct, gc=False):
    """A run whose events are still coming in."""

    key: int
    prompt_chars: int
    times: list[int]
    answered: bool = False
    model: str | None = None
    effort: str | None = None
    outcome: str | None = None
    quiet_after: int = 0
    """The number of events at which the reply looked finished, though nothing said so."""
    tool_calls: int = 0
    tool_errors: int = 0
    edits: int = 0
    updates: int = 0
    questions: dict[str, int] = {}
    """When each call that waits for the person was made."""
    asked: list[tuple[int, int]] = []


class Timeline(Struct, gc=False):
    harness: str
    session: str | None = None
    project: str | None = None
    unit: str = "turn"
    agent_type: str | None = None
    link: int = UNKNOWN
    upkeep: bool = False
    """The agent's own housekeeping: its requests count, but it is no run."""
    run: Stretch | None = None
    cue_ms: int = UNKNOWN
    """When the model was last given something that it has not begun to answer."""
    output_ms: int = UNKNOWN
    reply_ms: tuple[int, bool] | None = None
    """When the reply that no request has claimed yet began, and whether it is all the model's time."""

    def prompt(self, identity: str, ms: int, chars: int, rows: Rows) -> None:
        self.cue_ms, self.reply_ms = ms, None
        if self.run and self.unit == "subagent":
            self.run.outcome = None
            self.run.times += [ms] if ms >= 0 else []
            return
        self.flush(rows, next_prompt_ms=ms)
        self.run = Stretch(key_of(f"{self.harness} {self.unit} {identity}"), chars, [ms] if ms >= 0 else [])

    def output(self, ms: int, model: str | None, effort: str | None = None) -> None:
        if self.reply_ms is None:
            self.reply_ms = (self.output_ms if 0 <= self.cue_ms < self.output_ms else self.cue_ms, True)
        elif self.cue_ms >= 0:
            self.reply_ms = (self.reply_ms[0], False)
        self.cue_ms, self.output_ms = UNKNOWN, ms
        self.spoke(ms, model, effort)

    def spoke(self, ms: int, model: str | None, effort: str | None = None) -> None:
        """Model output that is part of a request which has already been timed."""
        if run := self.run:
            if ms >= 0:
                run.times.append(ms)
            if run.model is None:
                run.model, run.effort = model, effort
            if run.outcome is not None or not run.answered:  # to read a field costs a tenth of setting it
                run.answered, run.outcome = True, None

    def call(self, edit: bool = False) -> None:
        if run := self.run:
            run.tool_calls += 1
            run.updates += 1
            if edit:
                run.edits += 1

    def ask(self, question: str, ms: int) -> None:
        """From `ms` until the result of this call, the agent waits for the person."""
        if self.run and ms >= 0:
            self.run.questions[question] = ms

    def answer(self, question: str, ms: int) -> None:
        if (run := self.run) and question in run.questions:
            run.asked.append((run.questions.pop(question), ms))

    def result(self, ms: int, call: str = "") -> None:
        if ms > self.cue_ms:
            self.cue_ms = ms
        if run := self.run:
            if ms >= 0:
                run.times.append(ms)
            if run.questions:
                self.answer(call, ms)

    def tally(self, *, errors: int = 0, edits: int = 0) -> None:
        if run := self.run:
            run.tool_errors += errors
            run.edits += edits
            run.updates += 1

    def end(self, outcome: str) -> None:
        """The first end since the model last spoke stands, unless it only said that the reply was over."""
        if (run := self.run) and (run.outcome is None or (run.outcome == "completed" and outcome in _CUT_SHORT)):
            run.outcome = outcome
            run.updates += 1

    def request(self, identity: str, model: str | None, ms: int) -> RequestRow:
        """The request behind the output since the last one, or else a request that ended at `ms`."""
        run = self.run.key if self.run and not self.upkeep else UNKNOWN
        row = RequestRow(key_of(f"{self.harness} {identity}"), self.harness, self.session, self.project, run, model)
        row.end_ms = ms
        if self.reply_ms:
            row.start_ms, unbroken = self.reply_ms
            row.end_ms, self.reply_ms = self.output_ms, None
            if unbroken:
                row.latency_ms = latency_ms(row.start_ms, row.end_ms)
        return row

    def flush(self, rows: Rows, next_prompt_ms: int = UNKNOWN) -> None:
        """Add the open run as it stands. A later sighting with more events replaces it."""
        if self.run and self.run.answered and (row := self._row(rows.gaps)):
            if next_prompt_ms >= 0:
                row.wait_ms = max(next_prompt_ms - row.end_ms, 0)
            rows.runs.append(row)

    def unfinished(self) -> tuple[RunRow, list[int]] | None:
        """The open run and its gaps, answered yet or not, unless it seems to have ended."""
        gaps: list[int] = []
        going = self.run and self.run.outcome is None and self.run.quiet_after != len(self.run.times)
        return (row, gaps) if going and (row := self._row(gaps)) else None

    def _row(self, all_gaps: list[int]) -> RunRow | None:
        if not (run := self.run) or not run.times or self.upkeep:
            return None
        times = sorted(run.times)
        gaps = list(map(sub, times[1:], times))
        row = RunRow(run.key, self.unit, self.harness, self.session, self.project, run.model, run.effort)
        row.agent_type, row.link, row.prompt_chars = self.agent_type, self.link, run.prompt_chars
        row.start_ms, row.end_ms, row.gap_count = times[0], times[-1], len(gaps)
        span = row.end_ms - row.start_ms
        row.active_ms = span if span <= CAP_MS else sum(min(gap, CAP_MS) for gap in gaps)
        row.outcome, row.updates = run.outcome, run.updates
        row.tool_calls, row.tool_errors = run.tool_calls, run.tool_errors
        row.size = _SIZES[bisect_left(_MOST_EDITS, run.edits)]
        if run.asked:
            _mark_waits(gaps, times, run.asked)
            row.asked_ms = sum(min(-gap, CAP_MS) for gap in gaps if gap < 0)
        all_gaps += gaps
        return row


def latency_ms(start_ms: int, end_ms: int) -> int:
    return end_ms - start_ms if start_ms >= 0 and 0 < end_ms - start_ms <= MAX_LATENCY_MS else UNKNOWN


def _mark_waits(gaps: list[int], times: list[int], asked: list[tuple[int, int]]) -> None:
    for began, ended in asked:
        for place in range(bisect_left(times, began), bisect_right(times, ended) - 1):
            gaps[place] = -abs(gaps[place])
