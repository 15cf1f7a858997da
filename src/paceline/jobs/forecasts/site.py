"""Build, or check, the static page of run-time ranges."""

import os
from collections.abc import Sequence
from pathlib import Path

from paceline.files import StrPath, write_whole
from paceline.forecast.model import learn
from paceline.forecast.site import Site, unit_ranges
from paceline.jobs.forecasts.backtest import UNITS, own_runs
from paceline.jobs.forecasts.learning import given_runs, shipped_prior
from paceline.jobs.page_file import SUFFIXES, is_replaceable
from paceline.problems import Refused, Skipped
from paceline.render.pages.document import without_library
from paceline.render.pages.site import site_page


def site(data: StrPath | Sequence[StrPath] = (), *, out: StrPath = "site", check: bool = False) -> Site:
    """Ranges by model and kind, from `data` alone or else from the shipped prior and this user's history.

    The page is `index.html` in the folder `out`, or `out` itself if that ends in `.html`. With `check`
    nothing is written, and `up_to_date` says whether the page that is there would stay the same.
    """
    page = _page_in(out)
    if not check and page.is_file() and not is_replaceable(page):
        raise Refused(f"{page}: paceline did not write this, so will not replace it; choose another --out")
    skipped = Skipped()
    given = given_runs(data, skipped)
    runs = given.runs if given else own_runs(skipped)
    models = {unit: learn(runs, unit, None if given else shipped_prior().models[unit]) for unit in UNITS}
    units = {unit: unit_ranges(runs, unit, model) for unit, model in models.items() if model}
    if given and not units:
        causes = "".join(f" ({place}: {reason})" for reason, place in list(skipped.first_at.items())[:1])
        raise Refused(f"{given.place}: no completed run to learn from{causes}")
    result = Site(units, str(page), True, skipped.counts, skipped.first_at)
    content = site_page(result)
    if check:
        found = page.read_text("utf-8", "replace") if page.is_file() else ""
        result.up_to_date = without_library(found) == without_library(content)
    else:
        write_whole(page, content)
    return result


def _page_in(out: StrPath) -> Path:
    path = Path(os.path.expanduser(out))
    page = path if path.suffix.lower() in SUFFIXES else path / "index.html"
    if page.is_dir() or page.parent.is_file():
        raise Refused(f"--out {out}: give a folder, or a file whose name ends in .html")
    return page
