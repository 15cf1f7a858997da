"""A backtest in full, as Markdown with its charts."""

import re
from collections.abc import Iterable, Iterator, Sequence

from paceline.forecast.backtest.folds import MAX_FOLDS, MIN_PROJECT_RUNS, MIN_TRAINING_RUNS
from paceline.forecast.backtest.protocol import HOLDOUT, POOLED, SESSIONS, TIME, WITHOUT_LARGEST
from paceline.forecast.backtest.results import Backtest, Slice, Split, UnitBacktest
from paceline.forecast.backtest.scores import BOOTSTRAPS, Interval, Score, Track
from paceline.forecast.backtest.tracks import CANDIDATES, ELAPSED_S, IN_SESSION, ORACLE_SIZE, PRE_RUN
from paceline.forecast.model import METHOD
from paceline.render.backtest import UNIT_NAMES, data_sentence, headline_rows, verdict
from paceline.render.backtest_charts import coverage_chart, range_chart
from paceline.render.charts import Spec
from paceline.render.terminal import counted, figure, paragraphs, percent, shown

_SPLITS = {
    TIME: f"Sessions are dated by their first run. Each week with {MIN_TRAINING_RUNS} completed runs before "
    "it is forecast from the earlier sessions of every harness.",
    POOLED: "The same folds, with the runs of every harness scored.",
    WITHOUT_LARGEST: "The time split's forecasts, less those of the largest project.",
    SESSIONS: "Each session of the time split with five or more completed runs is a plan with no dependencies, capped "
    "at its peak of parallel agents. The actual runs from the first start to the last end, without gaps in which the "
    "person began a turn. Half-way, the rest is forecast when half the runs have ended. No dependencies were "
    "recorded, though real runs waited for one another, so these two tracks show a plan that leaves its dependencies "
    "out: it comes out short. Oracle-order gives each run the runs that had ended before it as dependencies. That is "
    "hindsight, and holds more than a plan would list, so a real plan should lie between the two. The forecast counts "
    "a gap for 900 s at most; the actual counts all of it.",
    HOLDOUT: "Weeks after the lock take no part in selection. Every harness is scored.",
    "project": f"Each project with {MIN_PROJECT_RUNS} or more completed runs is left out in turn, "
    f"up to the {MAX_FOLDS} largest.",
    "contributor": "Each person is left out in turn. Pre-run knows only the others. In-session learns as the product "
    "does: the others as a prior, then this person's earlier weeks, then the session.",
    "harness": "Each harness is left out in turn.",
}
_METRICS = {"pinball": "pinball", "mape": "MAPE", "mdape": "MdAPE", "male": "MALE", "coverage80": "P80 coverage"}
_KEY = f"""\
## How to read this

| Term | Meaning |
|---|---|
| Pinball | Loss in seconds, summed over the quantiles 0.5, 0.8 and 0.9. Lower is better. |
| Covers | The share of runs that ended within that quantile. |
| MAPE, MdAPE, MALE | Mean and median percentage error, and mean absolute log error, of the P50. |
| Intervals | 95%, from {BOOTSTRAPS:,} resamplings of whole sessions. |
| pre-run | Forecast before the session began. |
| in-session | Forecast from the session's runs that had ended when this one began. The rivals ignore them. |
| oracle-size | With the size of the edit, which is known only afterwards: an upper bound, not a forecast. |
| oracle-order | A whole session up front, with the order in which its runs went, which is known only afterwards. |
| left after N s | The time left of the runs that lasted longer than that. |
| {METHOD} | What paceline ships, fitted on each fold's training runs alone, without the shipped prior. |
| global, kind | The training runs' quantiles: of all, and of the same kind. |
| shrunk | agentpace's default method, written from its description. |
| global-median | The training median. A baseline's one number stands for all three quantiles. |
| fixed-rounds, rounds-oracle | 180 s times a fixed number for the kind, or times the actual tool calls. |
| human-guess | A fixed number of hours for the kind: an assumption, not a measurement. |
| sum-of-medians | The training median, times the runs, over the cap. |
| longer-runs | The quantiles of the training runs that lasted that long, less the time elapsed. |
| minus-elapsed | The in-session forecast less the time elapsed. |

The shipped method was chosen on agentpace's published runs and on public turns, so figures on those are hopeful. Its
terms are adapted from the best of ten sets in earlier trials on agentpace's folds. Thirteen variants were then tried
on the same folds: four shapes for the residuals, one stricter training window, one more term, and seven ways to
schedule a session.
"""


def backtest_page(result: Backtest) -> str:
    blocks = ["<!-- Written by `paceline backtest`. Do not edit. -->\n# Backtest"]
    for unit, found in result.units.items():
        blocks += [f"## {UNIT_NAMES[unit]}", *_unit(unit, found)]
    return paragraphs(*blocks, _KEY)


def backtest_charts(result: Backtest) -> dict[str, Spec]:
    """By file name."""
    return {
        _chart_file(unit, name): chart(found)
        for unit, found in result.units.items()
        for name, chart in (("coverage", coverage_chart), ("ranges", range_chart))
        if found.cells
    }


def _chart_file(unit: str, name: str) -> str:
    return f"backtest-{unit}-{name}.svg"


def _unit(unit: str, result: UnitBacktest) -> Iterator[str]:
    data = result.data
    yield (
        f"{data_sentence(data)} The largest project holds {data.largest_project_share:.0%} of the runs, and the three "
        f"largest sessions {data.three_largest_sessions_share:.0%}. Only completed runs are scored."
    )
    if len(rows := headline_rows(result)) > 1:
        yield f"Pinball loss of {METHOD}, in seconds. The last three columns count every session equally."
        yield _table(rows[0], rows[1:], left=2)
    if result.cells:
        yield f"![Coverage of each quantile, by method]({_chart_file(unit, 'coverage')})"
        yield f"![Forecast and actual ranges]({_chart_file(unit, 'ranges')})"
    if result.selections:
        yield from _selection(result)
    for name, split in result.splits.items():
        yield from _split(name, split, result)
    for name, slices in result.slices.items():
        yield f"### By {name}"
        yield "Pinball loss by session. Coverage and width are pre-run." + " Projects are ranked by size." * (
            name == "project"
        )
        yield _slices(name.partition(",")[0].capitalize(), slices)
    yield "### Where it loses"
    yield from _losses(result)


def _selection(result: UnitBacktest) -> Iterator[str]:
    yield "### Selection"
    first, *others = result.selections
    yield (
        "The simplest candidate wins whose loss by session cannot be told, at 95%, from the lowest. "
        f"On the in-session track, which is how forecasts are used, **{verdict(first)}**. Paceline ships {METHOD}. "
        "For the record:"
    )
    yield "\n".join(f"- {choice.split.capitalize()}, {choice.track}: {verdict(choice)}." for choice in others)
    tracks = [result.splits[TIME].tracks[track].by_session for track in (IN_SESSION, PRE_RUN)]
    rows = [
        [
            method,
            *(
                cell
                for scores in tracks
                for cell in (figure(scores[method].pinball), _difference(scores[method].intervals["minus_lowest"]))
            ),
        ]
        for method in CANDIDATES
    ]
    yield _table(["Candidate, simplest first", "In-session", "Above the lowest", "Pre-run", "Above the lowest"], rows)


def _split(name: str, split: Split, result: UnitBacktest) -> Iterator[str]:
    yield f"### Split: {name}"
    if split.could_not_run:
        yield f"Could not run: {split.could_not_run}."
        return
    scope = f" It scores the runs of {_escaped(result.harness or 'no recorded harness')}." if name == TIME else ""
    lock = f" The lock is after {result.lock_after}." if name == HOLDOUT else ""
    first = next(iter(split.tracks.values()))
    size = f"{counted(split.folds, 'fold')}, {counted(first.sessions, 'session')}"
    yield f"{_SPLITS[name]}{scope}{lock} {size}" + ("." if name == SESSIONS else f", {counted(first.runs, 'run')}.")
    for weighting in ("session",) if name == SESSIONS else ("session", "run"):
        yield f"Every {weighting} equal:"
        header = ["Track", "Method", "Pinball", "Above shipped", "P50 covers", "P80 covers", "P90 covers"]
        yield _table([*header, "MAPE", "MdAPE", "MALE", "P90/P50"], _score_rows(split.tracks, weighting), left=2)


def _score_rows(tracks: dict[str, Track], weighting: str) -> Iterator[list[str]]:
    """A method that a track leaves as it was before the run is not repeated."""
    for name, track in tracks.items():
        scores: dict[str, Score] = getattr(track, f"by_{weighting}")
        only = {IN_SESSION: (METHOD,), ORACLE_SIZE: CANDIDATES}.get(name, scores)
        label = f"{name} ({counted(track.runs, 'run')})" if name in ELAPSED_S else name
        for method in (method for method in scores if method in only):
            score = scores[method]
            loss = figure(score.pinball)
            covers = [percent(score.coverage50), percent(score.coverage80), percent(score.coverage90)]
            above = _difference(score.intervals["minus_shipped"])
            if method == METHOD:
                loss = f"**{loss}** ({' to '.join(map(figure, score.intervals['pinball']))})"
                spans = (score.intervals[f"coverage{level}"] for level in (50, 80, 90))
                covers = [
                    f"{c} ({100 * low:.0f} to {100 * high:.0f})" for c, (low, high) in zip(covers, spans, strict=True)
                ]
            errors = f"{score.mape:,.0%}", f"{score.mdape:,.0%}", f"{score.male:.2f}", f"{score.width:.1f}×"
            yield [label if method == METHOD else "", method, loss, above, *covers, *errors]


def _slices(heading: str, slices: Sequence[Slice]) -> str:
    rows = [
        [
            _escaped(part.name),
            f"{part.sessions:,}",
            f"{part.runs:,}",
            *map(figure, part.pinball.values()),
            percent(part.coverage80_by_session),
            percent(part.coverage80_by_run),
            f"{part.width:.1f}×",
        ]
        for part in slices
    ]
    return _table([heading, "Sessions", "Runs", *slices[0].pinball, "P80 covers", "By run", "P90/P50"], rows)


def _losses(result: UnitBacktest) -> Iterator[str]:
    if not result.losses:
        yield "No other method did better on anything that could be scored."
        return
    yield (
        f"Every case in which a baseline beats {METHOD} on any metric, or another candidate does on pinball loss, "
        "however slightly. For P80 coverage, nearer 80% wins."
    )
    cases: dict[tuple[str, ...], list[str]] = {}
    for loss in result.losses:
        show = figure if loss.metric in ("pinball", "male") else percent
        case = f"{_METRICS[loss.metric]} {show(loss.theirs)} against {show(loss.shipped)}"
        cases.setdefault((loss.split, loss.track, loss.weighting, loss.winner), []).append(case)
    rows = [[*where, "; ".join(found)] for where, found in cases.items()]
    yield _table(["Split", "Track", "By", "Beaten by", "On"], rows, left=5)


def _difference(interval: Interval) -> str:
    return f"{interval[0]:+,.0f} to {interval[1]:+,.0f}" if any(interval) else ""


def _table(header: Sequence[str], rows: Iterable[Sequence[str]], left: int = 1) -> str:
    rule = ["---" if column < left else "--:" for column in range(len(header))]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


def _escaped(text: str) -> str:
    return re.sub(r"[^A-Za-z\d -]", lambda found: f"&#{ord(found[0])};", shown(text[:60]))
