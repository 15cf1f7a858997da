"""NeMo 0.2's response cache, which alone knows which request each of its counted replies answered."""

from collections import defaultdict
from pathlib import Path

from msgspec import Struct

from paceline.facts.calls import Call, NemoState
from paceline.problems import Skipped
from paceline.sources.traffic.diskcache import DATABASE, entries, row_of
from paceline.sources.traffic.nemo_state import is_cache_key
from paceline.sources.traffic.usage import Usage

FOLDERS = ("cache/responses", "responses")
"""Below the output folder, or below `caching_dir`."""


class Cached(Struct):
    usage: Usage | None = None


def add_keys(state: NemoState, folder: Path, skipped: Skipped) -> None:
    """Give each cached reply's key to a row with its token counts, so that a later answer can replace that row."""
    rows: defaultdict[tuple[int | None, int | None], list[Call]] = defaultdict(list)
    for call in state.calls:
        if not call.error:
            rows[call.input_tokens, call.output_tokens].append(call)
    unmatched = dict.fromkeys(state.finished_keys)
    database = next((path for name in FOLDERS if (path := folder / name / DATABASE).is_file()), None)
    for key, body in entries(database, skipped) if database else ():
        if is_cache_key(key) and (cached := row_of(body, Cached, folder, Skipped())):
            usage = cached.usage or Usage()
            if same := rows[usage.prompt_tokens, usage.completion_tokens]:
                same.pop().key = key[:16]
                unmatched.pop(key[:16], None)
            else:
                unmatched[key[:16]] = None
    state.finished_keys = list(unmatched)
