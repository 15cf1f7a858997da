"""Sessions that are going on now, and what Claude Code tells its status line about them."""

import json
import time

from builders.transcripts import EPOCH, Claude, write


def ago(seconds):
    """On the clock of `builders.transcripts`."""
    return round(time.time() - EPOCH - seconds, 3)


def ended_turn(claude, start, seconds):
    return [claude.prompt(start), claude.reply(start + seconds)]


def running_turn(claude, seconds):
    """It began so long ago, and has been waiting for a tool since its second second."""
    start = ago(seconds)
    return [claude.prompt(start), claude.reply(start + 2, tool="Bash")]


def past_sessions(home, seconds, sessions=12, turns=10):
    """Yesterday's work, in which turns took about `seconds`."""
    for number in range(sessions):
        claude = Claude(f"past-{seconds}-{number}")
        starts = (ago(200_000) + 1000 * (number * turns + turn) for turn in range(turns))
        lengths = (seconds * (0.8 + 0.1 * (turn % 5)) for turn in range(turns))
        write(
            claude.path(home),
            [line for pair in zip(starts, lengths, strict=True) for line in ended_turn(claude, *pair)],
        )


def limits(percent, resets_in_s=3600, now=None):
    return {"five_hour": {"used_percentage": percent, "resets_at": int(now or time.time()) + resets_in_s}}


def event(transcript=None, session="s1", **fields):
    given = {
        "session_id": session,
        "transcript_path": transcript and str(transcript),
        "model": {"id": "claude-sonnet-4-5-20250929", "display_name": "Sonnet"},
        "cost": {"total_cost_usd": 1.234, "total_duration_ms": 45000},
        "context_window": {"context_window_size": 200000, "used_percentage": 42, "current_usage": None},
    }
    return json.dumps(given | fields)
