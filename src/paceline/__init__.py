"""What LLM and agent work really took, and how long the next piece will take.

Each command is a function of the same name, imported when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from paceline.problems import Refused as Refused

__version__ = "0.1.0"

_MODULES = {
    "Aggregated": "metrics.benchmarks.aggregated",
    "Backtest": "forecast.backtest.results",
    "Comparison": "metrics.benchmarks.comparison",
    "Estimate": "forecast.estimate",
    "Eta": "jobs.forecasts.eta",
    "Export": "jobs.export",
    "Ingested": "metrics.histories.stored_runs",
    "Installation": "jobs.histories.install",
    "Proxy": "jobs.traffic.proxy",
    "Report": "metrics.report",
    "Request": "records",
    "Run": "records",
    "RunList": "metrics.histories.stored_runs",
    "Score": "facts.scores",
    "Sharing": "jobs.histories.share",
    "Site": "forecast.site",
    "Turns": "metrics.histories.stored_runs",
    "Validation": "jobs.histories.validate",
    "Verdict": "metrics.benchmarks.figure_limits",
    "WhatIf": "forecast.whatif",
    "aggregate": "jobs.benchmarks.aggregate",
    "backtest": "jobs.forecasts.backtest",
    "cluster": "jobs.cluster",
    "compare": "jobs.benchmarks.compare",
    "estimate": "jobs.forecasts.estimate",
    "eta": "jobs.forecasts.eta",
    "export": "jobs.export",
    "gate": "jobs.benchmarks.gate",
    "ingest": "jobs.histories.ingest",
    "install": "jobs.histories.install",
    "label": "jobs.histories.label",
    "reading_on": "sources.parallel",
    "rebuild": "jobs.traffic.proxy",
    "record": "jobs.traffic.proxy",
    "record_forecast": "jobs.forecasts.record_forecast",
    "report": "jobs.report",
    "runs": "jobs.histories.runs",
    "score": "jobs.forecasts.score",
    "share": "jobs.histories.share",
    "site": "jobs.forecasts.site",
    "statusline": "jobs.forecasts.statusline",
    "turns": "jobs.histories.turns",
    "validate": "jobs.histories.validate",
    "whatif": "jobs.forecasts.whatif",
}

if TYPE_CHECKING:
    from paceline.facts.scores import Score as Score
    from paceline.forecast.backtest.results import Backtest as Backtest
    from paceline.forecast.estimate import Estimate as Estimate
    from paceline.forecast.site import Site as Site
    from paceline.forecast.whatif import WhatIf as WhatIf
    from paceline.jobs.benchmarks.aggregate import aggregate as aggregate
    from paceline.jobs.benchmarks.compare import compare as compare
    from paceline.jobs.benchmarks.gate import gate as gate
    from paceline.jobs.cluster import cluster as cluster
    from paceline.jobs.export import Export as Export
    from paceline.jobs.export import export as export
    from paceline.jobs.forecasts.backtest import backtest as backtest
    from paceline.jobs.forecasts.estimate import estimate as estimate
    from paceline.jobs.forecasts.eta import Eta as Eta
    from paceline.jobs.forecasts.eta import eta as eta
    from paceline.jobs.forecasts.record_forecast import record_forecast as record_forecast
    from paceline.jobs.forecasts.score import score as score
    from paceline.jobs.forecasts.site import site as site
    from paceline.jobs.forecasts.statusline import statusline as statusline
    from paceline.jobs.forecasts.whatif import whatif as whatif
    from paceline.jobs.histories.ingest import ingest as ingest
    from paceline.jobs.histories.install import Installation as Installation
    from paceline.jobs.histories.install import install as install
    from paceline.jobs.histories.label import label as label
    from paceline.jobs.histories.runs import runs as runs
    from paceline.jobs.histories.share import Sharing as Sharing
    from paceline.jobs.histories.share import share as share
    from paceline.jobs.histories.turns import turns as turns
    from paceline.jobs.histories.validate import Validation as Validation
    from paceline.jobs.histories.validate import validate as validate
    from paceline.jobs.report import report as report
    from paceline.jobs.traffic.proxy import Proxy as Proxy
    from paceline.jobs.traffic.proxy import rebuild as rebuild
    from paceline.jobs.traffic.proxy import record as record
    from paceline.metrics.benchmarks.aggregated import Aggregated as Aggregated
    from paceline.metrics.benchmarks.comparison import Comparison as Comparison
    from paceline.metrics.benchmarks.figure_limits import Verdict as Verdict
    from paceline.metrics.histories.stored_runs import Ingested as Ingested
    from paceline.metrics.histories.stored_runs import RunList as RunList
    from paceline.metrics.histories.stored_runs import Turns as Turns
    from paceline.metrics.report import Report as Report
    from paceline.records import Request as Request
    from paceline.records import Run as Run
    from paceline.sources.parallel import reading_on as reading_on
else:
    __all__ = ["Refused", *_MODULES]

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'paceline' has no attribute {name!r}")
        return getattr(import_module(f"paceline.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
