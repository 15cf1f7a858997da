"""What the page of run-time ranges holds, in a few lines."""

from paceline.forecast.site import Site, UnitRanges
from paceline.render.ranges import range_text
from paceline.render.terminal import counted, paragraphs, shown, skipped_block, table

UNIT_TITLES = {"subagent": "Sub-agent runs", "turn": "Turns"}


def site_text(site: Site) -> str:
    rows = [
        row
        for unit, ranges in site.units.items()
        for row in ([UNIT_TITLES[unit], range_text(ranges.overall)], ["", evidence(ranges)])
    ]
    summary = f"{shown(site.path)} is up to date.\n{table(rows, left=2)}"
    return paragraphs(summary, skipped_block(site.skipped, site.skipped_first_at))


def evidence(ranges: UnitRanges) -> str:
    own = f"{counted(ranges.runs, 'completed run')} in {counted(ranges.sessions, 'session')}" * bool(ranges.runs)
    public = counted(ranges.prior_runs, "public run") * bool(ranges.prior_runs)
    return "From " + ", on top of ".join(filter(None, [own, public]))
