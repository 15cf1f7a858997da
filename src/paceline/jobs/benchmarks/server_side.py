"""The server's side of an AIPerf run, from the export and the logs that lie by its records."""

from pathlib import Path
from typing import Any

from paceline.facts.benchmark import Definitions
from paceline.facts.server_readings import ServerMetrics
from paceline.metrics.benchmarks.server_metrics import server_metrics
from paceline.problems import Refused, Skipped
from paceline.sources.benchmarks.aiperf_summary import server_export_beside
from paceline.sources.benchmarks.layout import result_folder
from paceline.sources.benchmarks.server_export import read_server_export
from paceline.sources.benchmarks.server_logs import find_server_logs, read_server_log
from paceline.tables import RequestTable


def server_side(
    records_file: Path,
    profiled: RequestTable,
    skipped: Skipped,
    *,
    framework: str = "",
    definitions: Definitions = "corrected",
    log_files: list[Path] | None = None,
) -> dict[str, Any]:
    """A compact result's `server_metrics`, unrounded. Damage is counted in `skipped` and never raised."""
    if log_files is None:
        log_files = find_server_logs(result_folder(records_file), parents=0)
    logs = [read_server_log(path, skipped) for path in log_files]
    metrics = _metrics(records_file, skipped)
    return server_metrics(metrics, logs, profiled, skipped, framework=framework, definitions=definitions)


def _metrics(records_file: Path, skipped: Skipped) -> ServerMetrics:
    if path := server_export_beside(records_file):
        try:
            return read_server_export(path)
        except Refused as refusal:
            skipped.add(f"damaged server metrics ({str(refusal).removeprefix(f'{path}: ')})", str(path))
        except OSError as error:
            skipped.add(f"unreadable server metrics ({error.strerror})", str(path))
    return {}
