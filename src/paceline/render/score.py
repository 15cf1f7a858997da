"""The ledger for the terminal."""

import time

from paceline.facts.scores import QUANTILES, Forecast, Score, Scored
from paceline.records import NS_PER_S
from paceline.render.ranges import range_text, rough
from paceline.render.remarks import short
from paceline.render.terminal import ABSENT, counted, duration, paragraphs, shown, skipped_block, table

MOST_LISTED = 15
FEW_SCORED = 20


def recorded_text(forecast: Forecast) -> str:
    lines = [f"Recorded as {forecast.id}" + (f", with the quote {_quote(forecast)}." if forecast.quoted else ".")]
    lines.append(f"When the work is done: paceline score {forecast.id} --session last   (or --actual 2h)")
    return "\n".join(lines)


def score_text(score: Score) -> str:
    if not score.recorded:
        blocks = ["No forecast is recorded. Add --record to `paceline estimate`."]
    elif score.forecast:
        blocks = [_one(score.forecast), "\n".join(score.notes), _so_far(score)]
    else:
        blocks = [_so_far(score), _listed(score.forecasts)]
    return paragraphs(*blocks, skipped_block(score.skipped, score.skipped_first_at))


def _one(forecast: Scored) -> str:
    actual = "not scored yet" if forecast.actual_s is None else f"{duration(forecast.actual_s)}, {_place(forecast)}"
    rows = [("Actual", actual), ("Forecast", f"{range_text(forecast)}   ({forecast.id}, {_made(forecast)})")]
    if forecast.quoted:
        verdict = {"quote": "; it was nearer than the P50", "p50": "; the P50 was nearer", None: ""}[forecast.nearer]
        rows.append(("Quote", _quote(forecast) + verdict))
    if forecast.session:
        rows.append(("Session", forecast.session))
    return table(rows, left=2, indent="")


def _so_far(score: Score) -> str:
    head = f"{score.scored:,} of {counted(score.recorded, 'forecast')} scored"
    if not score.coverage:
        return f"{head}. Score one with `paceline score ID --session REF`, or `--actual 2h`."
    shares = ", ".join(f"{name.upper()} {share:.0%}" for name, share in score.coverage.items())
    lines = [f"{head}. Actual within {shares}" + (" (too few to judge by)." if score.scored < FEW_SCORED else ".")]
    if score.quotes_compared:
        lines.append(f"The quote was nearer than the P50 in {score.quote_nearer:,} of {score.quotes_compared:,}.")
    return "\n".join(lines)


def _listed(forecasts: list[Scored]) -> str:
    rows = [["Id", "Made", "Quote", "P50", "P80", "Actual", "Was", "Nearer"]]
    for forecast in forecasts[-MOST_LISTED:]:
        times = [ABSENT if s is None else rough(s) for s in (forecast.p50, forecast.p80, forecast.actual_s)]
        nearer = {"quote": "quote", "p50": "P50", None: ABSENT}[forecast.nearer]
        quote = short(forecast.quoted or ABSENT, 18)
        rows.append([forecast.id, _made(forecast), quote, *times, _place(forecast), nearer])
    earlier = len(forecasts) - MOST_LISTED
    return table(rows, left=3) + f"\n  and {earlier:,} earlier; --json lists all" * (earlier > 0)


def _place(forecast: Scored) -> str:
    if not forecast.covered:
        return ABSENT
    return next((f"within {name.upper()}" for name in QUANTILES if forecast.covered[name]), "over P90")


def _quote(forecast: Forecast) -> str:
    reading = " to ".join(dict.fromkeys(map(_quoted_length, forecast.quoted_s or ())))
    return f'"{short(shown(forecast.quoted), 24)}" ({reading or "not a length, so not compared"})'


def _quoted_length(seconds: float) -> str:
    return f"{seconds / 86400:,.4g} days" if seconds >= 2 * 86400 else rough(seconds)


def _made(forecast: Forecast) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(forecast.created_ns // NS_PER_S))
