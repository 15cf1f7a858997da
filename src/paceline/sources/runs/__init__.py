"""Tables of runs: agentpace's rows, and durations as CSV."""

from paceline.sources.formats import Format

FORMATS: tuple[Format, ...] = (
    Format("run rows", "paceline.sources.runs.rows", (".jsonl",)),
    Format("durations CSV", "paceline.sources.runs.table", (".csv", ".tsv")),
)
