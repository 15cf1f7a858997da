"""A store that a release wrote must open, whole, in every later one. Never write these files again."""

import gzip
from pathlib import Path

from builders.loading import stored
from builders.transcripts import every_agent

from paceline.store.database import store_path

STORED = Path(__file__).parents[1] / "stored"


def test_a_store_of_version_1_opens_with_its_records_labels_and_settings(home):
    store_path().parent.mkdir()
    store_path().write_bytes(gzip.decompress((STORED / "store-1.sqlite.gz").read_bytes()))
    history = stored()
    assert (len(history.requests), sum(history.outputs)) == (18, 250)
    assert [run.after.active_s for run in history.runs] == [9] * 7 + [10 + 600 + 5, 4]
    assert stored(idle_cap_s=3600).runs[-2].after.active_s == 2015
    reviewer, tester = (run for run in history.runs if run.before.unit == "subagent")
    assert (reviewer.before.kind, tester.before.kind, tester.before.risk) == ("docs", "tests", "high")
    assert (tester.after.outcome, [limit.used_fraction for limit in history.limits]) == ("completed", [0.12])
    every_agent(home)  # the same work must still get the same ids
    assert (stored().requests, stored().runs) == (history.requests, history.runs)
