"""Recorded live traffic."""

from paceline.sources.formats import Format

EXPORT = Format("paceline-export", "paceline.sources.traffic.exported", (".parquet", ".csv", ".tsv", ".jsonl"))
JOURNAL = Format("paceline journal", "paceline.sources.traffic.journal", (".jsonl",))
CARRIED = Format("carried-over NeMo state", "paceline.sources.traffic.carried", (".json",))
NEMO_STATE = Format("NeMo 0.2 state", "paceline.sources.traffic.nemo_state", (".db", ".json"))
NEMO_TRAFFIC = Format("NeMo 0.3 traffic", "paceline.sources.traffic.is_nemo_traffic", (".jsonl",))

FORMATS: tuple[Format, ...] = (EXPORT, JOURNAL, CARRIED, NEMO_STATE, NEMO_TRAFFIC)

AGGREGATE_KEY = "interceptor_state"
"""Of the entry in NeMo 0.2's database that is no response."""
