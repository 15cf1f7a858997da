"""Time left for the terminal."""

from paceline.jobs.forecasts.eta import Eta, RunEta
from paceline.render.estimate import source_sentence, warnings_block
from paceline.render.limits import limit_row, window_name
from paceline.render.paths import path_parts
from paceline.render.ranges import chance_text, range_text, rough
from paceline.render.remarks import short
from paceline.render.terminal import ABSENT, paragraphs, skipped_block, table

MOST_LISTED = 20


def eta_text(eta: Eta) -> str:
    return paragraphs(
        _summary(eta.runs[0], eta) if eta.runs else "Nothing is running. For work elsewhere: paceline eta --elapsed 5m",
        _listed(eta.runs) if len(eta.runs) > 1 else "",
        "Usage limits\n" + table(list(map(limit_row, eta.limits)), left=3) if eta.limits else "",
        source_sentence(eta.rows_used, eta.prior_rows) if eta.runs else "",
        warnings_block(eta.warnings),
        skipped_block(eta.skipped, eta.skipped_first_at),
    )


def _summary(run: RunEta, eta: Eta) -> str:
    work = run.work
    subject = ", ".join(
        filter(None, [_name(run), None if work.kind == "other" else work.kind, work.model, work.harness])
    )
    rows = [
        ("Time left", range_text(run.remaining)),
        ("For", short(subject, 60) + (f" in {_folder(run)}" if work.project else "")),
        ("So far", rough(run.elapsed_s)),
        ("Limit", _limit(run, any(work.harness in (None, limit.harness) for limit in eta.limits))),
    ]
    return table(rows, left=2, indent="")


def _limit(run: RunEta, has_readings: bool) -> str:
    if not (risk := run.limit):
        return "unknown: too few readings for a pace" if has_readings else "unknown: no reading from the agent"
    if risk.reached_in_s is None:
        return "not reached before it resets, at the recent pace"
    name = f"{risk.harness}'s {window_name(risk.window_s)} limit"
    if not risk.reached_in_s:
        return f"{name} has been reached"
    verdict = f"{'likely' if risk.likely_first else 'unlikely'} to come first ({chance_text(risk.chance_first)})"
    return f"{verdict}: {name} is full in {rough(risk.reached_in_s)}"


def _listed(runs: list[RunEta]) -> str:
    rows = [["Running", "Agent", "Project", "So far", "P50", "P80", "P90", "Limit first"]]
    for run in runs[:MOST_LISTED]:
        times = map(rough, (run.elapsed_s, run.remaining.p50, run.remaining.p80, run.remaining.p90))
        risk = chance_text(run.limit.chance_first) if run.limit else ABSENT
        rows.append([short(_name(run), 18), run.work.harness or ABSENT, _folder(run), *times, risk])
    more = len(runs) - MOST_LISTED
    return table(rows, left=3) + f"\n  and {more:,} more; --json lists all" * (more > 0)


def _name(run: RunEta) -> str:
    return "turn" if run.work.unit == "turn" else f"{run.work.agent_type or 'sub-agent'} run"


def _folder(run: RunEta) -> str:
    return short(path_parts(run.work.project or "")[-1] or ABSENT, 16)
