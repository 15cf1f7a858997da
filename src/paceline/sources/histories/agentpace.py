"""agentpace's `runs.jsonl`, and the rows that people share."""

from paceline.sources.histories import reader
from paceline.sources.histories.ready_made import add_records
from paceline.sources.histories.rows import Rows
from paceline.sources.runs.rows import read_runs
from paceline.sources.runs.rows import recognises as recognises


class Reader(reader.Reader):
    def read(self, source: reader.Source, rows: Rows) -> None:
        add_records(read_runs([source.path], source.skipped), rows)
