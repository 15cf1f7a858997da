"""agentpace's `runs.jsonl`, and the rows that people share. They have no events, so a transcript's own row wins."""

from typing import ClassVar

from paceline.sources.histories import reader
from paceline.sources.histories.ready_made import chunk_of
from paceline.sources.histories.rows import Rows
from paceline.sources.runs.row_table import read_table
from paceline.sources.runs.rows import recognises as recognises


class Reader(reader.Reader):
    DIVISIBLE: ClassVar[bool] = True

    def read(self, source: reader.Source, rows: Rows, on_all_cores: bool = False) -> None:
        if len(runs := read_table(source.path, source.skipped, on_all_cores)):
            rows.chunks.append(("runs", chunk_of("runs", runs)))

    def read_on_all_cores(self, source: reader.Source, rows: Rows) -> None:
        self.read(source, rows, on_all_cores=True)
