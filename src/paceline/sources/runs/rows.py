"""agentpace's run rows, which are also what `share` writes."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Annotated, TypeVar, get_args

from msgspec import Meta, Struct

from paceline.files import StrPath
from paceline.problems import Skipped
from paceline.records import After, Before, Outcome, Run, Size
from paceline.sources.jsonl import Lines
from paceline.words.agent_types import KINDS, RISKS
from paceline.words.durations import MAX_SECONDS

HARNESSES = ("claude-code", "codex", "gemini-cli", "opencode", "cline")
EFFORTS = ("low", "medium", "high", "xhigh", "max")

_OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)
_SIZES: tuple[Size, ...] = get_args(Size)

Word = TypeVar("Word", bound=str)
Count = Annotated[int, Meta(ge=0, lt=2**53)]
Seconds = Annotated[int, Meta(ge=0, le=int(MAX_SECONDS))] | Annotated[float, Meta(ge=0, le=MAX_SECONDS)]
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
    tool_calls: Count | None = None
    tokens: Count | None = None
    retries: Count | None = None
    outcome: str | None = None
    parallel_agents: Count | None = None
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
        known, number, unusable = len(runs), 0, 0
        for number, row in enumerate(Lines(path, RunRow, skipped), 1):
            before = _before(
                row.harness, row.model, row.effort, row.task_kind, row.risk, row.contributor, row.project, row.batch
            )
            seconds, offset_s, outcome = row.duration_s, row.offset_s, _outcome(row.outcome)
            if before is None or outcome is None or seconds is None:
                unusable += 1
                continue
            if type(seconds) is type(offset_s) is int and row.batch:  # as nearly all are, and quicker to spell
                id = f"row:{row.contributor}:{row.batch}:{offset_s}:{seconds}"
            else:
                # Rows that lack the fields of an identity are told apart by their place.
                place = f"{offset_s:.15g}" if row.batch and offset_s is not None else f"{Path(path).name}#{number}"
                id = f"row:{row.contributor}:{row.batch}:{place}:{seconds:.15g}"
            size = _size(row.size)
            after = After(seconds, outcome, row.tool_calls, row.retries, size, row.tokens, None, row.parallel_agents)
            runs[id] = Run(id, before, after, None, None, row.week, offset_s)
        skipped.add("row with no valid task_kind, risk, outcome or duration_s", str(path), unusable)
        skipped.add("copy of a run", str(path), number - unusable - (len(runs) - known))
    return list(runs.values())


def _finder(words: Sequence[Word]) -> Callable[[str | None], Word | None]:
    """Finds a word however it was typed: `Bug-fix` is `bugfix`."""
    known = {word.lower(): word for word in words}
    return lru_cache(lambda typed: known.get((typed or "").strip().lower().replace("-", "")))


_kind, _risk = _finder(KINDS), _finder(RISKS)
_outcome, _size = _finder(_OUTCOMES), _finder(_SIZES)


@lru_cache(maxsize=256)
def _before(*texts: str | None) -> Before | None:
    """A session's runs mostly begin alike, and can share one record of that."""
    harness, model, effort, typed_kind, typed_risk, contributor, project, session = (
        text and text.strip() for text in texts
    )
    kind, risk = _kind(typed_kind), _risk(typed_risk)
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
