"""Report on agents' histories: the ones given, or the store."""

import time
from contextlib import nullcontext

from paceline.jobs.histories.history import load_tables, run_table
from paceline.jobs.histories.work_filters import chosen, span_of
from paceline.jobs.pricing import load_price_list, price_requests
from paceline.jobs.report_options import ReportOptions
from paceline.metrics.grouping import Work
from paceline.metrics.histories.history_report import KEYS, HistoryReport, history_report
from paceline.metrics.histories.periods import BLOCK_NS, find_blocks
from paceline.problems import Refused, Skipped
from paceline.sources.parallel import while_workers_read
from paceline.sources.registry import Found
from paceline.tables import REQUEST_COLUMNS
from paceline.words.moments import parse_zone

COLUMNS = [name for name in REQUEST_COLUMNS if name not in ("id", "run")]
_SYNONYMS = {"agent": "harness", "daily": "day", "date": "day", "weekly": "week", "monthly": "month"}


def report_histories(found: Found | None, options: ReportOptions, skipped: Skipped) -> HistoryReport:
    by = list(dict.fromkeys(map(_key, " ".join(options.by).split())))
    zone, now_ns = parse_zone(options.timezone), time.time_ns()
    span = span_of(options, zone, now_ns)
    only_runs = found is not None and found.keys() == {"agentpace"}
    with nullcontext() if only_runs else while_workers_read(load_price_list):
        requests, runs, limits = load_tables(
            found, skipped, idle_cap_s=options.idle_cap_s, kind_map=options.kind_map, columns=COLUMNS
        )
    work = Work(requests, run_table(runs), limits)
    if not len(work.times):
        causes = "".join(f"; {reason} at {place}" for reason, place in list(skipped.first_at.items())[:1])
        raise Refused(
            "found no usage by Claude Code, Codex, Gemini CLI, OpenCode or Cline"
            + (
                f" in this home folder{causes}; name a history or a result: paceline report PATH"
                if not found
                else causes
            )
        )
    # A window is fixed by all of an agent's work, whatever part of it is asked about.
    active = "block" in by or work.times.max() > now_ns - BLOCK_NS
    blocks = find_blocks(work.times, work.labels("harness"), limits) if active else []
    work = chosen(work, options, span, zone, skipped)
    priced = price_requests(work.requests, options.prices, remember=found is None)
    if options.prices is not None and not priced.total.own_prices:
        skipped.add("prices file that names none of these models", str(options.prices))
    return history_report(work, priced, blocks, by, zone, now_ns)


def _key(word: str) -> str:
    key = _SYNONYMS.get(word.removesuffix("s"), word if word in KEYS else word.removesuffix("s"))
    if key not in KEYS:
        raise Refused(f"--by: histories have no {word[:40]!r}; choose from {', '.join(KEYS)}")
    return key
