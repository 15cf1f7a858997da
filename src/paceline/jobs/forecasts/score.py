"""How recorded forecasts held up."""

import os
from collections.abc import Sequence

from msgspec.structs import replace

from paceline.facts.scores import QUANTILES, Forecast, Score, judged
from paceline.jobs.references import id_named
from paceline.problems import Refused, Skipped
from paceline.store.database import open_store, store_path
from paceline.store.ledger import load_forecasts, save_forecast
from paceline.words.durations import MAX_SECONDS, parse_duration


def score(id: str | None = None, *, session: str | None = None, actual: str | float | None = None) -> Score:
    """The ledger so far. With `id` and either `session` or `actual`, that forecast is scored first.

    `id` and `session` are an id, its beginning, or `last`. `actual` is seconds, or text such as `2h`.
    """
    scoring = session is not None or actual is not None
    if session is not None and actual is not None:
        raise Refused("give --session or --actual, not both")
    if scoring and id is None:
        raise Refused("name the forecast to score, by its id or as `last`; `paceline score` lists them")
    skipped, ledger, notes = Skipped(), {}, []
    if os.path.exists(store_path()):
        with open_store(or_copy=True) as db:
            ledger = load_forecasts(db, skipped)
    named = None if id is None else _named(id, ledger)
    if named and scoring:
        if named.actual_s is not None:
            notes.append(f"This replaces an earlier actual of {named.actual_s:,.0f} s.")
        if actual is not None:
            named = replace(named, actual_s=_typed_seconds(actual), session=None)
        else:
            from paceline.jobs.forecasts.session_length import session_length

            measured_in, seconds, how = session_length(session or "", named, skipped)
            named, notes = replace(named, actual_s=seconds, session=measured_in), how + notes
        ledger[named.id] = named
        with open_store() as db:
            save_forecast(db, named)
    forecasts = [judged(forecast) for forecast in ledger.values() if forecast]
    covered = [forecast.covered for forecast in forecasts if forecast.covered]
    return Score(
        forecast=judged(named) if named else None,
        notes=notes,
        recorded=len(forecasts),
        scored=len(covered),
        coverage=_shares(covered) if covered else None,
        quotes_compared=sum(forecast.nearer is not None for forecast in forecasts),
        quote_nearer=sum(forecast.nearer == "quote" for forecast in forecasts),
        forecasts=forecasts,
        skipped=skipped.counts,
        skipped_first_at=skipped.first_at,
    )


def _named(ref: str, ledger: dict[str, Forecast | None]) -> Forecast:
    id = id_named(ref, ledger, "forecast", "score")
    if (forecast := ledger[id]) is None:
        raise Refused(f"{store_path()}: the ledger's entry for forecast {id[:40]} is damaged")
    return forecast


def _typed_seconds(actual: str | float) -> float:
    seconds = parse_duration(actual) if isinstance(actual, str) else float(actual)
    if not 0.001 <= seconds <= MAX_SECONDS:
        raise Refused("--actual must be more than zero and at most 100 years")
    return seconds


def _shares(covered: Sequence[dict[str, bool]]) -> dict[str, float]:
    return {name: sum(flags[name] for flags in covered) / len(covered) for name in QUANTILES}
