"""A state folder's figures, kept up with its journal, and written to `eval_factory_metrics.json`."""

import json
import time
from pathlib import Path
from typing import Any

from paceline.facts.calls import JOURNAL_FOLDER, Progress, Rule
from paceline.files import write_whole
from paceline.metrics.traffic.judging import Traffic, judged, tally_of
from paceline.metrics.traffic.response_stats import provenance, response_stats
from paceline.problems import Skipped
from paceline.sources.traffic.carried import carried_in
from paceline.sources.traffic.segments import Tail, recording_of

WRITER_GRACE_S = 0.2
"""Other tools write the file in place, so it can be caught half written."""


class LiveFigures:
    def __init__(self, state: Path, metrics_file: Path, rule: Rule | None) -> None:
        self._state, self._file, self._rule = state, metrics_file, rule
        self._tail = Tail(state)
        self._nemo = carried_in(state)
        self._traffic: Traffic | None = None
        self.skipped = Skipped()

    def catch_up(self) -> bool:
        """Says whether the journal has changed."""
        changed = self._tail.catch_up()
        if changed:
            self._traffic = None
        return changed

    def traffic(self, lost_calls: int = 0) -> Traffic:
        """`lost_calls` is what this process knows that it could not write."""
        if self._traffic is None or lost_calls > self._traffic.recording.lost_calls:
            self.skipped = Skipped()
            recording = recording_of(self._state, self._tail.pieces, self._nemo, self.skipped)
            if lost_calls > recording.lost_calls:
                recording = recording._replace(lost_calls=lost_calls, incomplete=True)
            self._traffic = judged(recording, self._rule)
        return self._traffic

    def write(self, lost_calls: int = 0) -> Progress:
        traffic = self.traffic(lost_calls)
        tally, incomplete = tally_of(traffic), traffic.recording.incomplete
        if tally.count or incomplete:
            ours = {"response_stats": response_stats(traffic, tally), "paceline": provenance(traffic, tally)}
            write_whole(self._file, json.dumps(self._others() | ours, indent=2) + "\n")
        prompt, completion = tally.tokens["prompt"], tally.tokens["completion"]
        return Progress(tally.count, tally.successes, tally.retries, tally.failures, prompt, completion, incomplete)

    def write_last(self, lost_calls: int = 0) -> None:
        """Another node may be ending too: whoever writes last must have seen the other's calls."""
        self.catch_up()
        for _ in range(3):
            self.write(lost_calls)
            if not self.catch_up():
                break

    def _others(self) -> dict[str, Any]:
        """What the file holds now. A copy is kept of a damaged file, and of NeMo's own."""
        if not self._file.is_file():
            return {}
        if (document := _object_in(text := self._file.read_bytes())) is None:
            time.sleep(WRITER_GRACE_S)
            document = _object_in(text := self._file.read_bytes())
        if document is None and text.strip():
            write_whole(f"{self._file}.damaged-{time.strftime('%Y%m%dT%H%M%S')}", text)
        original = self._state / JOURNAL_FOLDER / f"{self._file.name}.nemo"
        if document and "response_stats" in document and "paceline" not in document and not original.exists():
            write_whole(original, text)
        return document or {}


def _object_in(text: bytes) -> dict[str, Any] | None:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return document if isinstance(document, dict) else None
