"""agentpace's run rows, which are also what `share` writes."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, TypeVar, cast, get_args

from msgspec import Meta, Struct

from paceline.agent_types import KINDS, RISKS
from paceline.durations import MAX_SECONDS
from paceline.files import StrPath
from paceline.problems import Skipped
from paceline.records import After, Before, Outcome, Run, Size
from paceline.sources.jsonl import Lines

HARNESSES = ("claude-code", "codex", "gemini-cli", "opencode", "cline")
EFFORTS = ("low", "medium", "high", "xhigh", "max")

_OUTCOMES: tuple[Outcome, ...] = ("completed", "failed", "unknown", "interrupted")
_SIZES: tuple[Size, ...] = get_args(Size)

Word = TypeVar("Word", bound=str)
Count = Annotated[int, Meta(ge=0, lt=2**53)]
LooseCount = Annotated[float, Meta(ge=0, lt=2**53)]
"""pandas writes a column of whole numbers with a gap in it as `10.0`."""
Seconds = Annotated[float, Meta(ge=0, le=MAX_SECONDS)]
Week = Annotated[str, Meta(pattern=r"^[0-9]{4}-W[0-9]{2}\Z")]


class RunRow(Struct, gc=False, kw_only=True, omit_defaults=True):
    """One delegated run, in agentpace's order of fields.

    A valid row has all but `effort`, `tokens` and `project`, and only whole numbers. Reading asks less.
    """

    harness: str | None = None
    model: str | None = None
    effort: str | None = None
    task_kind: str | None = None
    risk: str | None = None
    size: str | None = None
    duration_s: Seconds | None = None
    tool_calls: LooseCount | None = None
    tokens: LooseCount | None = None
    retries: LooseCount | None = None
    outcome: str | None = None
    parallel_agents: LooseCount | None = None
    contributor: str | None = None
    week: Week | None = None
    batch: str | None = None
    project: str | None = None
    offset_s: Seconds | None = None


def recognises(path: Path, head: bytes) -> bool:
    return head.lstrip().startswith(b"{") and b'"task_kind"' in head and b'"duration_s"' in head


def read_runs(paths: Iterable[StrPath], skipped: Skipped) -> list[Run]:
    """Each run once. Of two copies, one perhaps relabelled, the later wins."""
    runs: dict[str, Run] = {}
    for path in paths:
        known, usable, name = len(runs), 0, Path(path).name
        for number, row in enumerate(Lines(path, RunRow, skipped), 1):
            if run := _run(row, name, number):
                runs[run.id] = run
                usable += 1
            else:
                skipped.add("row with no valid task_kind, risk, outcome or duration_s", str(path))
        skipped.add("copy of a run", str(path), usable - (len(runs) - known))
    return list(runs.values())


def _run(row: RunRow, file_name: str, number: int) -> Run | None:
    before = _before(
        row.harness, row.model, row.effort, row.task_kind, row.risk, row.contributor, row.project, row.batch
    )
    outcome = _word(row.outcome, _OUTCOMES)
    if before is None or outcome is None or row.duration_s is None:
        return None
    after = After(
        row.duration_s,
        outcome,
        None if row.tool_calls is None else int(row.tool_calls),
        None if row.retries is None else int(row.retries),
        _word(row.size, _SIZES),
        None if row.tokens is None else int(row.tokens),
        None,
        None if row.parallel_agents is None else int(row.parallel_agents),
    )
    # Rows that lack the fields of an identity are told apart by their place.
    place = f"{row.offset_s:.15g}" if row.batch and row.offset_s is not None else f"{file_name}#{number}"
    identity = f"row:{row.contributor}:{row.batch}:{place}:{row.duration_s:.15g}"
    return Run(identity, before, after, None, None, row.week, row.offset_s)


@lru_cache(maxsize=256)
def _before(*texts: str | None) -> Before | None:
    """A session's runs mostly begin alike, and can share one record of that."""
    harness, model, effort, typed_kind, typed_risk, contributor, project, session = (
        text and text.strip() for text in texts
    )
    kind, risk = _word(typed_kind, KINDS), _word(typed_risk, RISKS)
    if kind is None or risk is None:
        return None
    return Before(
        "subagent",
        harness and harness.lower(),
        model,
        effort and effort.lower(),
        kind,
        risk,
        None,
        contributor,
        project,
        session,
    )


def _word(typed: Any, words: Sequence[Word]) -> Word | None:
    if typed is None or typed in words:
        return cast("Word | None", typed)
    return next((word for word in words if word.lower() == typed.strip().lower()), None)
