"""What LLM and agent work really took, and how long the next piece will take.

Each command is a function of the same name, imported when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from paceline.problems import Refused as Refused

__version__ = "0.1.0"

_MODULES = {
    "Aggregated": "metrics.aggregated",
    "Backtest": "forecast.backtest.results",
    "Comparison": "metrics.comparison",
    "Estimate": "forecast.estimate",
    "Eta": "jobs.eta",
    "Export": "jobs.export",
    "Ingested": "metrics.stored_runs",
    "Installation": "jobs.install",
    "Proxy": "jobs.proxy",
    "Report": "metrics.report",
    "Request": "records",
    "Run": "records",
    "RunList": "metrics.stored_runs",
    "Score": "scores",
    "Sharing": "jobs.share",
    "Site": "forecast.site",
    "Turns": "metrics.stored_runs",
    "Validation": "jobs.validate",
    "Verdict": "metrics.figure_limits",
    "WhatIf": "forecast.whatif",
    "aggregate": "jobs.aggregate",
    "backtest": "jobs.backtest",
    "cluster": "jobs.cluster",
    "compare": "jobs.compare",
    "estimate": "jobs.estimate",
    "eta": "jobs.eta",
    "export": "jobs.export",
    "gate": "jobs.gate",
    "ingest": "jobs.ingest",
    "install": "jobs.install",
    "label": "jobs.label",
    "reading_on": "sources.parallel",
    "rebuild": "jobs.proxy",
    "record": "jobs.proxy",
    "record_forecast": "jobs.record_forecast",
    "report": "jobs.report",
    "runs": "jobs.runs",
    "score": "jobs.score",
    "share": "jobs.share",
    "site": "jobs.site",
    "statusline": "jobs.statusline",
    "turns": "jobs.turns",
    "validate": "jobs.validate",
    "whatif": "jobs.whatif",
}

if TYPE_CHECKING:
    from paceline.forecast.backtest.results import Backtest as Backtest
    from paceline.forecast.estimate import Estimate as Estimate
    from paceline.forecast.site import Site as Site
    from paceline.forecast.whatif import WhatIf as WhatIf
    from paceline.jobs.aggregate import aggregate as aggregate
    from paceline.jobs.backtest import backtest as backtest
    from paceline.jobs.cluster import cluster as cluster
    from paceline.jobs.compare import compare as compare
    from paceline.jobs.estimate import estimate as estimate
    from paceline.jobs.eta import Eta as Eta
    from paceline.jobs.eta import eta as eta
    from paceline.jobs.export import Export as Export
    from paceline.jobs.export import export as export
    from paceline.jobs.gate import gate as gate
    from paceline.jobs.ingest import ingest as ingest
    from paceline.jobs.install import Installation as Installation
    from paceline.jobs.install import install as install
    from paceline.jobs.label import label as label
    from paceline.jobs.proxy import Proxy as Proxy
    from paceline.jobs.proxy import rebuild as rebuild
    from paceline.jobs.proxy import record as record
    from paceline.jobs.record_forecast import record_forecast as record_forecast
    from paceline.jobs.report import report as report
    from paceline.jobs.runs import runs as runs
    from paceline.jobs.score import score as score
    from paceline.jobs.share import Sharing as Sharing
    from paceline.jobs.share import share as share
    from paceline.jobs.site import site as site
    from paceline.jobs.statusline import statusline as statusline
    from paceline.jobs.turns import turns as turns
    from paceline.jobs.validate import Validation as Validation
    from paceline.jobs.validate import validate as validate
    from paceline.jobs.whatif import whatif as whatif
    from paceline.metrics.aggregated import Aggregated as Aggregated
    from paceline.metrics.comparison import Comparison as Comparison
    from paceline.metrics.figure_limits import Verdict as Verdict
    from paceline.metrics.report import Report as Report
    from paceline.metrics.stored_runs import Ingested as Ingested
    from paceline.metrics.stored_runs import RunList as RunList
    from paceline.metrics.stored_runs import Turns as Turns
    from paceline.records import Request as Request
    from paceline.records import Run as Run
    from paceline.scores import Score as Score
    from paceline.sources.parallel import reading_on as reading_on
else:
    __all__ = ["Refused", *_MODULES]

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'paceline' has no attribute {name!r}")
        return getattr(import_module(f"paceline.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
