"""Score the forecaster on runs that it has not seen."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import msgspec

from paceline.files import StrPath, write_whole
from paceline.forecast.backtest.folds import completed
from paceline.forecast.backtest.protocol import backtest_unit
from paceline.forecast.backtest.results import Backtest
from paceline.forecast.model import METHOD
from paceline.forecast.saving import with_floats
from paceline.jobs.forecasts.learning import given_runs
from paceline.problems import Refused, Skipped
from paceline.records import Run, Unit
from paceline.render.backtest_page import backtest_charts, backtest_page
from paceline.render.charts import svg
from paceline.sources.runs.table import week_of

UNITS: tuple[Unit, ...] = ("subagent", "turn")
FIGURES = 4


def backtest(
    data: StrPath | Sequence[StrPath] = (),
    *,
    out: StrPath | None = None,
    forecasts: StrPath | None = None,
    lock_after: str | None = None,
) -> Backtest:
    """Backtest on `data` or, with none, on this user's history. Figures have four significant digits.

    `out` is a folder for the page, its JSON and its charts. `forecasts` is a file for every forecast
    of the time split. Weeks after `lock_after`, such as `2026-W45`, take no part in selection.
    """
    week = None if lock_after is None else _week(lock_after)
    if forecasts is not None and os.path.exists(forecasts):
        _check_replaceable(forecasts)
    skipped = Skipped()
    given = given_runs(data, skipped)
    runs = given.runs if given else own_runs(skipped)
    units = {unit: backtest_unit(runs, unit, week) for unit in UNITS if completed(runs, unit)}
    if not units:
        where = given.place if given else "your agents' histories"
        raise Refused(f"{where}: no completed run to test on" + "; give some with --data" * (not given))
    exact = Backtest(METHOD, {unit: found for unit, (found, _) in units.items()}, skipped.counts)
    result = msgspec.convert(with_floats(msgspec.to_builtins(exact), _rounded), Backtest)
    if forecasts is not None:
        write_whole(
            forecasts, msgspec.json.Encoder().encode_lines([line for _, lines in units.values() for line in lines])
        )
    if out is not None:
        charts = {name: svg(spec) + "\n" for name, spec in backtest_charts(result).items()}
        for name, content in (_texts(result) | charts).items():
            write_whole(Path(out, name), content)
    return result


def stale_files(result: Backtest, out: StrPath) -> list[Path]:
    """The files in `out` that are missing or say something else. Charts differ with fonts, so need only exist."""
    texts = {Path(out, name): text for name, text in _texts(result).items()}
    stale = [path for path, text in texts.items() if not path.is_file() or path.read_text("utf-8", "replace") != text]
    return stale + [path for name in backtest_charts(result) if not (path := Path(out, name)).is_file()]


def _texts(result: Backtest) -> dict[str, str]:
    lines = msgspec.json.format(msgspec.json.encode(result), indent=1).decode()
    # One line for each method's score keeps the file short, and its changes easy to read.
    short = re.sub(r"\n {9,}|\n {8}(?=})", "", lines)
    return {"backtest.json": short + "\n", "backtest.md": backtest_page(result)}


def own_runs(skipped: Skipped) -> list[Run]:
    from paceline.jobs.forecasts.recent_runs import recent_runs
    from paceline.jobs.histories.catch_up import up_to_date

    with up_to_date(skipped) as db:
        return recent_runs(db, (), priced=False)[0]


def _check_replaceable(path: StrPath) -> None:
    """`--forecasts` is easily taken for an input."""
    if os.path.isfile(path):
        with open(path, "rb") as file:
            if b"duration_s" in file.read(4096).lower():
                raise Refused(f"{path}: holds runs, and --forecasts would write over it; did you mean --data?")


def _week(typed: str) -> str:
    try:
        return week_of(typed.strip())
    except ValueError:
        raise Refused(f"--lock-after: {typed[:40]!r} is not a week; write it as 2026-W45") from None


def _rounded(number: float) -> float:
    # Machines differ in the last bits, which must not decide which way an exact half is rounded.
    return float(f"{float(f'{round(number, 9):.9g}'):.{FIGURES}g}")
