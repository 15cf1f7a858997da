"""Report on agents' histories: the ones given, or the store."""

import os
import re
import time
from collections.abc import Callable
from datetime import tzinfo

import numpy as np

from paceline.jobs.history import load_tables
from paceline.jobs.pricing import price_requests
from paceline.jobs.report_options import ReportOptions
from paceline.metrics.grouping import Work
from paceline.metrics.history_report import KEYS, HistoryReport, history_report
from paceline.metrics.periods import BLOCK_NS, find_blocks, local_time
from paceline.moments import parse_span, parse_zone
from paceline.problems import Refused, Skipped
from paceline.sources.registry import Found
from paceline.tables import REQUEST_COLUMNS, Labels, Mask, RequestTable

_COLUMNS = [name for name in REQUEST_COLUMNS if name not in ("id", "run")]
_SYNONYMS = {"agent": "harness", "daily": "day", "date": "day", "weekly": "week", "monthly": "month"}


def report_histories(found: Found | None, options: ReportOptions, skipped: Skipped) -> HistoryReport:
    by = list(dict.fromkeys(map(_key, options.by)))
    zone, now_ns = parse_zone(options.timezone), time.time_ns()
    span = _span(options, zone, now_ns)
    requests, runs, limits = load_tables(
        found, skipped, idle_cap_s=options.idle_cap_s, kind_map=options.kind_map, columns=_COLUMNS
    )
    work = Work(requests, RequestTable(len(runs["active_s"]), runs), limits)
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
    work = _chosen(work, options, span, zone, skipped)
    priced = price_requests(work.requests, options.prices, remember=found is None)
    return history_report(work, priced, blocks, by, zone, now_ns)


def _key(word: str) -> str:
    key = _SYNONYMS.get(word.removesuffix("s"), word if word in KEYS else word.removesuffix("s"))
    if key not in KEYS:
        raise Refused(f"--by: histories have no {word[:40]!r}; choose from {', '.join(KEYS)}")
    return key


def _span(options: ReportOptions, zone: tzinfo | None, now_ns: int) -> tuple[int, int] | None:
    if options.since is None and options.until is None:
        return None
    start = 0 if options.since is None else parse_span("--since", options.since, zone, now_ns)[0]
    stop = 2**63 - 1 if options.until is None else parse_span("--until", options.until, zone, now_ns)[1]
    if start >= stop:
        raise Refused(f"--until {options.until} leaves no time after --since {options.since or 1970}")
    return start, stop


def _chosen(
    work: Work, options: ReportOptions, span: tuple[int, int] | None, zone: tzinfo | None, skipped: Skipped
) -> Work:
    if options.harness is not None:
        work = work.take(_named("--harness", options.harness, work.labels("harness"), _is_harness))
        present = set(work.labels("harness").tolist())
        work.limits = [reading for reading in work.limits if reading.harness in present]
    if options.project is not None:
        work = work.take(_named("--project", options.project, work.labels("project"), _is_project))
    if span is None:
        return work
    inside, known = (work.times >= max(span[0], 0)) & (work.times < span[1]), work.times[work.times >= 0]
    if not inside.any():
        if not len(known):
            raise Refused("--since and --until need clock times, and this history has none")
        first, last = (local_time(int(edge), zone)[:16] for edge in (known.min(), known.max()))
        raise Refused(f"no usage in the time asked for; the history runs from {first} to {last}")
    skipped.add("request or run with no clock time to filter by", count=len(work.times) - len(known))
    return work.take(inside)


def _named(flag: str, wanted: str, column: Labels, matches: Callable[[str, str], bool]) -> Mask:
    present = [name for code in np.flatnonzero(np.bincount(column.codes)).tolist() if (name := column.names[code])]
    chosen = {name for name in present if matches(wanted.strip(), name)}
    if not chosen:
        names = sorted({_parts(name)[-1] for name in present})
        listed = ", ".join(names[:8]) + ", ..." * (len(names) > 8)
        raise Refused(f"no usage matches {flag} {wanted[:80]!r}; the history has {listed or 'none named'}")
    return np.array([name in chosen for name in column.names])[column.codes]


def _is_harness(wanted: str, harness: str) -> bool:
    """`claude`, `Claude Code` and `claude-code` are one agent, as are `codex` and `Codex CLI`."""
    typed, name = (re.sub(r"[-_ ]|code$|cli$", "", word.lower()) for word in (wanted, harness))
    return typed == name


def _is_project(wanted: str, project: str) -> bool:
    """A folder takes in those below it. A name is the last part or parts of a project's folder."""
    typed, folder = _parts(wanted.lower()), _parts(project.lower())
    if re.match(r"[/\\~]|\.\.?(?:$|[/\\])|[A-Za-z]:[/\\]", wanted):
        here = _parts(os.path.abspath(os.path.expanduser(wanted)).lower())
        return typed == folder[: len(typed)] or here == folder[: len(here)]
    return typed == folder[-len(typed) :]


def _parts(folder: str) -> list[str]:
    """A history can come from any platform."""
    return re.split(r"[/\\]+", folder.rstrip("/\\"))
