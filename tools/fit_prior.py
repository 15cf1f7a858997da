"""Fit the shipped prior from public runs: python tools/fit_prior.py DATA... [--out FILE]"""

import argparse

from paceline.facts.plans import Work
from paceline.files import write_whole
from paceline.forecast.model import as_prior, learn
from paceline.forecast.outlook import Outlook
from paceline.forecast.saving import PRIOR_VERSION, Prior, prior_as_json
from paceline.jobs.forecasts.learning import PRIOR_FILE, UNITS
from paceline.jobs.forecasts.run_data import read_data
from paceline.problems import Skipped

CREDIT = (
    "Fitted from agentpace's published runs (CC0 1.0) and from agent transcripts in ten MIT-licensed "
    "public repositories. docs/model.md names them."
)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", nargs="+")
parser.add_argument("--out", default=PRIOR_FILE)
args = parser.parse_args()
runs = read_data(args.data, Skipped())
models = {unit: as_prior(model) for unit in UNITS if (model := learn(runs, unit))}
curves = {unit: Outlook(model, [Work(unit)]).curve(Work(unit)) for unit, model in models.items()}
write_whole(args.out, prior_as_json(Prior(PRIOR_VERSION, CREDIT, curves, models)))
