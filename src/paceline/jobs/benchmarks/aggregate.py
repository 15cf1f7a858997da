"""AgentX's compact result, from AIPerf's artifacts and the variables that describe the run."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from paceline.facts.benchmark import profiled
from paceline.files import StrPath, write_whole
from paceline.jobs.benchmarks.agentx_variables import VARIABLES, Settings, run_metadata
from paceline.jobs.benchmarks.server_side import server_side
from paceline.metrics.benchmarks.aggregated import Aggregated
from paceline.metrics.request_metrics import request_accounting, request_metrics, rounded
from paceline.problems import Refused, Skipped
from paceline.sources.benchmarks import traces
from paceline.sources.benchmarks.aiperf import EXTRAS, read_records
from paceline.sources.benchmarks.aiperf_summary import summary_of
from paceline.sources.benchmarks.artifacts import ARTIFACTS, RECORDS, run_files
from paceline.sources.benchmarks.server_logs import find_server_logs

NO_SERVER_METRICS = "server_metrics_export.json missing or empty"
_PASSED_IN_SILENCE = re.compile(
    r"traces: (?!.*unexpected shape)"
    r"|NaN or Infinity in (?!metadata\.request_)"
    r"|invalid value in (?!metadata\.request_|metrics\.(in|out)put_sequence_length)"
)
"""What AgentX also passes over. It stays out of `warnings`, so that the file is the same.

`true` for a latency and an infinite token count, on which AgentX fails, have reasons of their own.
"""


def aggregate(*, env: Mapping[str, str] | None = None, **variables: StrPath | int | bool | None) -> Aggregated:
    """Write AgentX's compact result, and return it.

    The settings are AgentX's variables, from `env` (by default the process's own). A keyword
    argument, named as the variable in lower case, overrides one: `aggregate(result_filename="run", tp=8)`.
    """
    if unknown := [name for name in variables if name.upper() not in VARIABLES]:
        raise Refused(f"{unknown[0]} is not one of AgentX's variables")
    given = {name.upper(): value for name, value in variables.items() if value is not None}
    values = {**(os.environ if env is None else env), **given}
    settings = Settings({name: _as_text(value) for name, value in values.items() if value is not None})
    target = Path(settings.text("AGENTIC_OUTPUT_DIR"), f"{settings.required('RESULT_FILENAME')}.json")
    try:
        aggregated = _aggregated(settings, target)
        write_whole(target, aggregated.text())
    except OSError as error:
        raise Refused(f"{error.filename or target}: {error.strerror}") from None
    return aggregated


def _as_text(value: object) -> str:
    return json.dumps(value) if isinstance(value, bool | dict) else str(value)


def _aggregated(settings: Settings, target: Path) -> Aggregated:
    head, layout = run_metadata(settings)
    result_dir = Path(settings.text("RESULT_DIR"))
    if not (exports := run_files(result_dir / ARTIFACTS, RECORDS)):
        raise Refused(f"{result_dir / ARTIFACTS}: no {RECORDS} here or in a direct sub-folder (check RESULT_DIR)")
    skipped = Skipped()
    summary = summary_of(exports[0], skipped)
    dataset = (summary.dataset or {}).get("hf_dataset_name")
    cache = traces.hub_cache(settings.values)
    trace_files = traces.trace_files(cache, dataset if isinstance(dataset, str) else None, skipped)
    requests = read_records(exports[0].absolute(), skipped, EXTRAS if trace_files else ())
    accounting = request_accounting(requests, "agentx")
    requests = profiled(requests)
    figures = request_metrics(
        requests,
        gpus=head["num_gpus"],
        output_expected=traces.asked_lengths(trace_files, requests, skipped) if trace_files else None,
        theoretical_cache_hit_rate=summary.theoretical_cache_hit_rate,
    )
    logs = find_server_logs(result_dir, parents=3)
    server = server_side(
        exports[0], requests, skipped, framework=head["framework"], definitions="agentx", log_files=logs
    )
    warnings = _warnings(server["present"], skipped)
    result: dict[str, Any] = {
        **head,
        "num_requests_total": accounting["records_total"],
        "num_requests_successful": accounting["records_profiled"],
        "request_accounting": accounting,
        **layout,
        **({} if summary.dataset is None else {"dataset": summary.dataset}),
        "request_metrics": figures,
        "server_metrics": server,
        "kv_cache_pool_tokens": server["kv_cache"]["gpu_total_tokens"],
        **({"warnings": warnings} if warnings else {}),
    }
    notes = {
        f"{len(exports)} runs lie in {result_dir / ARTIFACTS}; read only {exports[0].parent.name}": len(exports) > 1,
        f"{exports[0]}: no profiled request, so there are no request figures": not len(requests),
        "the settings give no GPUs, so there is no throughput per GPU": not head["num_gpus"],
        "AIPerf marked this run as not valid for submission": summary.submission_valid is False,
        NO_SERVER_METRICS: not server["present"],
    }
    return Aggregated(
        target, rounded(result), [n for n, holds in notes.items() if holds], skipped.counts, skipped.first_at
    )


def _warnings(has_server_metrics: bool, skipped: Skipped) -> list[str]:
    """They name files without their folders, since the result is published."""
    warnings = [] if has_server_metrics else [NO_SERVER_METRICS]
    for reason, count in skipped.counts.items():
        if not _PASSED_IN_SILENCE.match(reason):
            place = os.path.basename(skipped.first_at.get(reason, ""))
            warnings.append(f"skipped {count} x {reason}" + (f" (first at {place})" if place else ""))
    return warnings
