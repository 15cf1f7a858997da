"""Tables of runs: paceline's export, agentpace's rows, and durations as CSV."""

from paceline.sources.formats import Format

FORMATS: tuple[Format, ...] = (
    Format("paceline-export", "paceline.sources.histories.exported", (".jsonl", ".csv", ".tsv", ".parquet")),
    Format("run rows", "paceline.sources.runs.row_table", (".jsonl",)),
    Format("durations CSV", "paceline.sources.runs.table", (".csv", ".tsv")),
)
