"""What an agent's stop hook runs: stores the new end of the transcript that the event names."""

import os
import time
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct, field

from paceline.jobs.histories.catch_up import PATIENCE_S, read_into, transcript_places
from paceline.problems import Refused, Skipped
from paceline.sources.histories.fields import peek
from paceline.sources.histories.locations import HARNESS_OF, File, files_in, own_places
from paceline.store.database import open_store
from paceline.store.stops import note_stop

ENDED_BY = {"Stop": ["turn"], "AfterAgent": ["turn"], "SessionEnd": ["turn", "subagent"]}


class Event(Struct):
    hook_event_name: str = ""
    session_id: str = ""
    transcript_path: str | None = None
    agent_transcript_path: str | None = None
    thread: str | None = field(default=None, name="thread-id")
    """Codex's `notify` names only this."""
    task: str | None = field(default=None, name="taskId")
    """Cline names only this."""


def ingest_hook(payload: bytes, paths: Sequence[str] = (), source: str | None = None) -> None:
    """Raises `Refused` for whatever the next `ingest` should mention."""
    event = peek(payload, Event) if payload.strip() else Event()
    if event is None:
        raise Refused("the hook's input is not a JSON object")
    skipped, now_ms = Skipped(), time.time_ns() // 10**6
    named = [*paths, *filter(None, (event.transcript_path, event.agent_transcript_path))]
    files = _named(named, skipped) if named else _unnamed(event, source, skipped)
    with open_store(wait_s=PATIENCE_S) as db:
        read_into(db, files, skipped)
        if event.session_id and event.hook_event_name in ENDED_BY:
            note_stop(db, event.session_id[:200], ENDED_BY[event.hook_event_name], now_ms)
    for reason, place in skipped.first_at.items():
        raise Refused(f"{place}: {reason}")


def _named(transcripts: Sequence[str], skipped: Skipped) -> list[File]:
    places = []
    for transcript in transcripts:
        if not (found := transcript_places(transcript)):
            cause = "not an agent's transcript" if os.path.exists(transcript) else "no such transcript"
            skipped.add(cause, transcript)
        for format, path in found:
            places.append((format, path))
            if format == "claude-code" and (subagents := Path(path.parent, path.stem, "subagents")).is_dir():
                places.append((format, subagents))
    return files_in(places, skipped)


def _unnamed(event: Event, source: str | None, skipped: Skipped) -> list[File]:
    source = source or ("codex" if event.thread else "cline" if event.task else None)
    files = files_in([place for place in own_places() if source in (None, HARNESS_OF[place[0]])], skipped)
    id = event.thread or event.task
    return [file for file in files if id and id in file.path] or files
