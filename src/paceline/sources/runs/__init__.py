"""Tables of runs: agentpace's rows, and durations as CSV or as paceline exports them."""

from paceline.sources.formats import Format

FORMATS: tuple[Format, ...] = (Format("run rows", "paceline.sources.runs.rows", (".jsonl",)),)
