"""Corrects a stored run's kind or risk, for good."""

import re

import numpy as np

from paceline.jobs.histories.catch_up import read_into
from paceline.jobs.histories.history import RUN_TOKENS, RunColumns, run_records, stored_tables, taken
from paceline.jobs.histories.run_choices import one_of
from paceline.problems import Refused, Skipped
from paceline.records import Run
from paceline.sources.histories.locations import files_in, own_places
from paceline.store.choices import set_label
from paceline.store.database import open_store
from paceline.words.agent_types import KINDS, RISKS


def label(ref: str, *, kind: str | None = None, risk: str | None = None) -> Run:
    """Label the run whose id begins with `ref`, or with `last` the one that began last, and return it."""
    if kind is None and risk is None:
        raise Refused("nothing to change; give --kind, --risk or both")
    kind, risk = (
        None if kind is None else one_of(kind, KINDS, "kind"),
        None if risk is None else one_of(risk, RISKS, "risk"),
    )
    with open_store() as db:
        read_into(db, files_in(own_places(), Skipped()), Skipped())
        key = _key_named(ref, stored_tables(db, ()).runs)
        set_label(db, key, kind, risk)
        runs = stored_tables(db, [RUN_TOKENS]).runs
    return run_records(taken(runs, np.asarray(runs["key"]) == key))[0]


def _key_named(ref: str, runs: RunColumns) -> int:
    keys, typed = np.asarray(runs["key"]), ref.strip().lower()
    if not len(keys):
        raise Refused("the store has no runs yet")
    if typed == "last":
        return int(keys[-1])
    if not re.fullmatch("[0-9a-f]{4,16}", typed):
        raise Refused(f"{ref[:40]!r} is not `last` or at least four digits of a run's id; see `paceline runs`")
    named = keys[keys >> 4 * (16 - len(typed)) == int(typed, 16)]
    if len(named) != 1:
        raise Refused(f"{len(named) or 'no'} runs have an id that begins with {typed}; see `paceline runs`")
    return int(named[0])
