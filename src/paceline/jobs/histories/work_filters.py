"""Chooses the part of agents' work that `--harness`, `--project`, `--since` and `--until` ask for."""

import os
import re
from collections.abc import Callable, Sequence
from datetime import tzinfo

import numpy as np

from paceline.jobs.report_options import ReportOptions
from paceline.jobs.typed_lists import plain
from paceline.metrics.grouping import Work
from paceline.metrics.histories.periods import local_time
from paceline.problems import Refused, Skipped
from paceline.render.paths import path_parts
from paceline.tables import Labels, Mask
from paceline.words.moments import parse_span

Span = tuple[int, int]


def span_of(options: ReportOptions, zone: tzinfo | None, now_ns: int) -> Span | None:
    if options.since is None and options.until is None:
        return None
    start = 0 if options.since is None else parse_span("--since", options.since, zone, now_ns)[0]
    stop = 2**63 - 1 if options.until is None else parse_span("--until", options.until, zone, now_ns)[1]
    if start >= stop:
        raise Refused(f"--until {options.until} leaves no time after --since {options.since or 1970}")
    return start, stop


def chosen(work: Work, options: ReportOptions, span: Span | None, zone: tzinfo | None, skipped: Skipped) -> Work:
    if options.harness:
        work = work.take(_named("--harness", options.harness, work.labels("harness"), _harnesses))
        present = _present(work.labels("harness"))
        work.limits = [reading for reading in work.limits if reading.harness in present]
    if options.project:
        work = work.take(_named("--project", options.project, work.labels("project"), _projects))
    if span is None:
        return work
    inside, known = (work.times >= max(span[0], 0)) & (work.times < span[1]), work.times[work.times >= 0]
    if not inside.any():
        if not len(known):
            raise Refused("--since and --until need clock times, and this history has none")
        first, last = (local_time(int(edge), zone)[:16] for edge in (known.min(), known.max()))
        whose = "what the other filters keep" if options.harness or options.project else "the history"
        raise Refused(f"no usage in the time asked for; {whose} runs from {first} to {last}")
    skipped.add("request or run with no clock time to filter by", count=len(work.times) - len(known))
    return work.take(inside)


def _present(column: Labels) -> list[str]:
    """The most used first."""
    uses = np.bincount(column.codes)
    return [name for code in np.argsort(-uses, kind="stable").tolist() if uses[code] and (name := column.names[code])]


def _named(flag: str, wanted: Sequence[str], column: Labels, matching: Callable[[str, list[str]], set[str]]) -> Mask:
    present, kept = _present(column), set()
    for word in wanted:
        if not (matches := word.strip() and matching(word.strip(), present)):
            names = list(dict.fromkeys(path_parts(name)[-1][:30] for name in present))
            some = ", ".join(sorted(names[:8])) + ", ..." * (len(names) > 8)
            raise Refused(f"no usage matches {flag} {word[:80]!r}; the history has {some or 'none named'}")
        kept |= matches
    return np.array([name in kept for name in column.names])[column.codes]


def _harnesses(wanted: str, present: list[str]) -> set[str]:
    return {harness for harness in present if plain(harness) == plain(wanted)}


def _projects(wanted: str, present: list[str]) -> set[str]:
    """The projects in or below a folder, which is given by its path or by the end of it."""
    typed, folders = _parts(wanted), {project: _parts(project) for project in present}
    if re.match(r"[/\\~]|\.\.?(?:$|[/\\])|[A-Za-z]:[/\\]", wanted):
        tops = {typed, _parts(os.path.abspath(os.path.expanduser(wanted)))}
    else:
        above = {folder[:depth] for folder in folders.values() for depth in range(1, len(folder) + 1)}
        named = {folder for folder in above if folder[-len(typed) :] == typed}
        # A project's name may also be that of a folder which holds many, such as the user's.
        tops = named.intersection(folders.values()) or named
    return {project for project, folder in folders.items() if any(folder[: len(top)] == top for top in tops)}


def _parts(folder: str) -> tuple[str, ...]:
    return tuple(filter(None, path_parts(folder.lower())))
