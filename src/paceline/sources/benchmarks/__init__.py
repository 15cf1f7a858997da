"""Load generators' results.

But for AIPerf's, a format's module has `read_benchmarks(path, skipped) -> list[Benchmark]`, and
`runs.py` gives those their names.
"""

from paceline.sources.formats import Format

FORMATS: tuple[Format, ...] = (
    Format("paceline-export", "paceline.sources.benchmarks.exported", (".parquet", ".csv", ".tsv", ".jsonl")),
    Format("guidellm", "paceline.sources.benchmarks.guidellm", (".json",)),
    Format("vllm-bench", "paceline.sources.benchmarks.vllm_bench", (".json",)),
    Format("compact", "paceline.sources.benchmarks.compact", (".json",)),
    Format("aiperf-other", "paceline.sources.benchmarks.aiperf_other", (".jsonl", "_aiperf.json")),
    Format("aiperf", "paceline.sources.benchmarks.aiperf", (".jsonl",)),
)
