"""The models that forecasts use: from given rows alone, or from the shipped prior and the store."""

import os
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import get_args

import numpy as np
from msgspec import Struct

from paceline import __version__
from paceline.facts.plans import Work
from paceline.files import StrPath, one_or_many, paceline_home
from paceline.forecast import saving
from paceline.forecast.curve import PERCENTS, Range
from paceline.forecast.model import MICRODOLLARS, Model, learn
from paceline.problems import Refused, Skipped
from paceline.records import Run, Unit
from paceline.stats import percentiles

UNITS: tuple[Unit, ...] = get_args(Unit)
PRIOR_FILE = Path(saving.__file__).with_name("prior.json")
MIN_AMOUNTS = 5
"""The runs with tokens, or with a cost, that a range for them needs."""


class Learned(Struct):
    """About one unit."""

    seconds: Model | None
    tokens: Model | None = None
    microdollars: Model | None = None
    waits: Range | None = None
    """The person's wait after a turn."""


class Given(Struct):
    """Runs that the user has named, to be used alone."""

    runs: list[Run]
    place: str


@cache
def shipped_prior() -> saving.Prior:
    return saving.prior_from_json(PRIOR_FILE.read_bytes(), str(PRIOR_FILE))


def learned_from(
    runs: Sequence[Run],
    unit: Unit,
    prior: Model | None = None,
    *,
    sessions: Collection[str] = (),
    sized: bool = False,
    usd: Mapping[str, float] | None = None,
) -> Learned:
    """`usd` is the cost of runs by id. With `None`, neither tokens nor cost are learned."""
    learned = Learned(learn(runs, unit, prior, sessions=sessions, sized=sized))
    if waits := [run.after.wait_s for run in runs if run.before.unit == "turn" and run.after.wait_s is not None]:
        learned.waits = Range(*percentiles(np.array(waits), PERCENTS).tolist())
    if usd is not None:
        ended = [run for run in runs if run.before.unit == unit and run.after.outcome == "completed"]
        tokens = {run.id: run.after.tokens for run in ended if run.after.tokens}
        cost = {run.id: usd[run.id] * MICRODOLLARS for run in ended if usd.get(run.id)}
        learned.tokens, learned.microdollars = (
            learn(ended, unit, sessions=sessions, sized=sized, amounts=amounts) if len(amounts) >= MIN_AMOUNTS else None
            for amounts in (tokens, cost)
        )
    return learned


def learned_for(
    works: Collection[Work], given: Given | None, skipped: Skipped, *, amounts: bool = False
) -> dict[Unit, Learned]:
    """What these works need, from the `given` runs alone or, with `None`, from the prior and this user's history."""
    units = sorted({work.unit for work in works})
    sessions, sized = {work.session for work in works if work.session}, any(work.size for work in works)
    if given is None:
        return own_learning(units, skipped, sessions=sessions, sized=sized, amounts=amounts)
    usd: dict[str, float] | None = {} if amounts else None
    learned = {unit: learned_from(given.runs, unit, sessions=sessions, sized=sized, usd=usd) for unit in units}
    for unit in (unit for unit in units if learned[unit].seconds is None):
        others = {run.before.unit for run in given.runs if run.after.outcome == "completed"} - {unit}
        causes = [f'it has completed runs of "unit": "{other}" only' for other in others]
        causes += [f"{place}: {reason}" for reason, place in skipped.first_at.items()]
        cause = f" ({causes[0]})" if causes else ""
        raise Refused(f"{given.place}: no completed {unit} run to learn from{cause}")
    return learned


def given_runs(data: StrPath | Sequence[StrPath], skipped: Skipped) -> Given | None:
    """`None` if no path is given."""
    if not (paths := one_or_many(data)):
        return None
    from paceline.jobs.forecasts.run_data import read_data

    return Given(read_data(paths, skipped), ", ".join(map(str, paths)))


def models_of(learned: Mapping[Unit, Learned], measure: str = "seconds") -> dict[Unit, Model]:
    """None at all unless every unit has one, since a part of a sum would pass for the whole."""
    models = {unit: getattr(known, measure) for unit, known in learned.items()}
    return models if all(models.values()) else {}


def own_learning(
    units: Collection[Unit],
    skipped: Skipped,
    *,
    sessions: Collection[str] = (),
    sized: bool = False,
    amounts: bool = False,
) -> dict[Unit, Learned]:
    """The shipped prior, then this user's history, brought up to date. Kept until the history changes.

    Name in `sessions` those to be forecast. With `amounts`, tokens and cost are learned as well.
    """
    from paceline.sources.histories.locations import own_places
    from paceline.store import database

    if not os.path.exists(database.store_path()) and not any(os.path.exists(place) for _, place in own_places()):
        return {unit: Learned(shipped_prior().models[unit]) for unit in units}
    from paceline.jobs.histories.catch_up import up_to_date

    with up_to_date(skipped) as db:
        stamp = repr((database.revision(db), sorted(sessions), sized, _edition())).encode()
        names = {unit: f"learned {unit} {amounts} {bool(sessions)}" for unit in units}
        learned = {}
        for unit, name in names.items():
            kept = database.cached(db, name) or b""
            if kept.startswith(stamp) and (known := saving.unpacked(kept[len(stamp) :], Learned)):
                learned[unit] = known
        if stale := [unit for unit in units if unit not in learned]:
            from paceline.jobs.forecasts.recent_runs import recent_runs

            runs, usd = recent_runs(db, sessions, priced=amounts)
            for unit in stale:
                prior = shipped_prior().models[unit]
                learned[unit] = learned_from(runs, unit, prior, sessions=sessions, sized=sized, usd=usd)
                database.cache(db, names[unit], stamp + saving.packed(learned[unit]))
    return learned


def _edition() -> list[object]:
    """Changes with what a model depends on outside the store: this release, its prior and the user's prices."""
    files = [PRIOR_FILE, *sorted(paceline_home().glob("prices.*"))]
    return [__version__, *(file.stat().st_mtime_ns for file in files if file.exists())]
