"""A backtest for the terminal, and the sentences that its page shares."""

from paceline.forecast.backtest.protocol import HOLDOUT, LEFT_OUT, SESSIONS, TIME
from paceline.forecast.backtest.results import Backtest, Data, Selection, UnitBacktest
from paceline.forecast.backtest.scores import Track
from paceline.forecast.backtest.tracks import IN_SESSION, PRE_RUN
from paceline.forecast.model import METHOD
from paceline.render.remarks import wrapped
from paceline.render.terminal import counted, figure, paragraphs, percent, skipped_block, table

UNIT_NAMES = {"subagent": "Sub-agent runs", "turn": "Turns"}


def backtest_text(result: Backtest) -> str:
    return paragraphs(
        *(_unit(UNIT_NAMES[unit], found) for unit, found in result.units.items()), skipped_block(result.skipped, {})
    )


def data_sentence(data: Data) -> str:
    weeks = f", {data.first_week} to {data.last_week}" if data.first_week else ""
    sources = f"{counted(data.sessions, 'session')}, {counted(data.projects, 'project')}"
    people = counted(data.contributors, "person", "people")
    return f"{counted(data.runs, 'run')} ({data.completed:,} completed) from {sources} and {people}{weeks}."


def verdict(selection: Selection) -> str:
    if not selection.tied:
        return f"{selection.winner} wins"
    tie = f"{selection.lowest} is lowest but ties with {' and '.join(selection.tied)}"
    return f"{tie}, so the rule picks {selection.winner}"


def headline_rows(result: UnitBacktest) -> list[list[str]]:
    """The shipped method beside the best of the others on each main track, under a header."""
    rows = [["Split", "Track", "By session", "By run", "P80 covers", "Best other", "Its loss"]]
    for name in (TIME, HOLDOUT, SESSIONS, *LEFT_OUT):
        for track, scores in result.splits[name].tracks.items() if name in result.splits else ():
            if name in (TIME, SESSIONS) or track in (PRE_RUN, IN_SESSION):
                rows.append([name, track, *_beside_best(scores)])
    return rows


def _beside_best(track: Track) -> list[str]:
    scores = track.by_session
    ours, best = scores[METHOD], min(sorted(scores.keys() - {METHOD}), key=lambda name: scores[name].pinball)
    losses = figure(ours.pinball), figure(track.by_run[METHOD].pinball)
    return [*losses, percent(ours.coverage80), best, figure(scores[best].pinball)]


def _unit(title: str, result: UnitBacktest) -> str:
    rows = headline_rows(result)
    lines = [f"{title}: {data_sentence(result.data)}"]
    lines += [
        f"On the {choice.track} track, {verdict(choice)}." for choice in result.selections if choice.split == TIME
    ]
    caption = f"Pinball loss of {METHOD} in seconds, lower is better; the last three columns are by session"
    missing = [f"  {name}: {split.could_not_run}" for name, split in result.splits.items() if split.could_not_run]
    return paragraphs(
        "\n".join(map(wrapped, lines)),
        f"{caption}\n{table(rows, left=2)}" if len(rows) > 1 else "",
        f"Another method does better in {counted(len(result.losses), 'comparison')}; --out DIR lists them."
        if result.losses
        else "",
        "\n".join(["Could not run", *missing]) if missing else "",
    )
