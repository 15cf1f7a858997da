"""Loads a home folder's history both ways, and holds the two to be equal."""

from paceline.jobs.histories.history import load_history
from paceline.problems import Skipped
from paceline.sources.registry import find


class Loaded:
    def __init__(self, found, **options):
        skipped = Skipped()
        history = load_history(found, skipped, **options)
        self.requests = sorted(history.requests.records(), key=lambda request: (request.end_ns or 0, request.id))
        self.runs = sorted(history.runs, key=lambda run: (run.start_ns or 0, run.id))
        self.limits, self.skipped = history.limits, skipped.counts

    @property
    def outputs(self):
        return [request.output_tokens for request in self.requests]

    @property
    def spans(self):
        return [(run.before.unit, run.after.active_s) for run in self.runs]

    @property
    def outcomes(self):
        return [run.after.outcome for run in self.runs]


def stored(**options):
    return Loaded(None, **options)


def read(path, **options):
    return Loaded(find([path], Skipped())["histories"], **options)


def loaded(home, **options):
    direct, kept = read(home, **options), stored(**options)
    assert (direct.requests, direct.runs, direct.skipped) == (kept.requests, kept.runs, kept.skipped)
    return direct
