"""A simulated server whose true speed is known, and agents' work to re-time on it."""

import heapq
import random
from datetime import UTC, datetime

from builders.agentx import T0, counts, record, result_folder, write

from paceline.records import After, Before, Request, Run
from paceline.tables import History, RequestTable


def ns(seconds):
    return T0 + round(seconds * 1e9)


def served(clients=1, count=400, per_token=0.02, per_prompt=1e-4, prefill="in turn", longest=20_000, cache=0.0, seed=1):
    """Each client sends its next request when the last ends. Gives the requests and each one's wait.

    The first token takes 0.1 s and `per_prompt` for each uncached token. Prompts are prefilled
    "in turn" or "at once", or the server takes one request "alone" to its end.
    """
    rng = random.Random(seed)
    ready, free, requests, waits = [number * 0.01 for number in range(clients)], 0.0, [], []
    for _ in range(count):
        start = heapq.heappop(ready)
        prompt, output = rng.randint(longest // 20, longest), rng.randint(20, 400)
        cached = round(prompt * rng.uniform(0, cache))
        wait = 0 if prefill == "at once" else max(free - start, 0)
        ttft = wait + 0.1 + per_prompt * (prompt - cached)
        latency = ttft + per_token * (output - 1)
        free = start + (latency if prefill == "alone" else ttft)
        heapq.heappush(ready, start + latency + 0.001)
        tokens = {"input_tokens": prompt - cached, "cache_read_tokens": cached, "output_tokens": output}
        requests.append(Request(start_ns=ns(start), latency_s=latency, ttft_s=ttft, **tokens))
        waits.append(wait)
    return requests, waits


def run(name, start, end, calls, unit="turn", session="s", active_s=None, outcome="completed"):
    """`calls` are (start, seconds). Each has 5,000 prompt tokens, and output that took it 0.1 s a token."""
    after = After(active_s=end - start if active_s is None else active_s, outcome=outcome)
    requests = [
        Request(run=name, start_ns=ns(at), latency_s=took, input_tokens=5000, output_tokens=round((took or 0) * 10))
        for at, took in calls
    ]
    return Run(name, Before(unit, session=session), after, ns(start), ns(end)), requests


def history(*runs):
    return History(RequestTable.of([each for _, own in runs for each in own]), [each for each, _ in runs], [])


def as_benchmark(folder, requests):
    records = [
        record(
            (each.start_ns - T0) / 1e9, each.latency_s, each.ttft_s, each.input_tokens, each.output_tokens, each.error
        )
        for each in requests
    ]
    return result_folder(folder, records, counts(request_count=len(records)))


def as_transcript(home, requests, tool_s=0.0, session="s", partial=()):
    """A Claude Code session with a turn for each two requests, and a tool call between the two.

    The requests numbered in `partial` are logged before their count is final.
    """
    lines, clock = [], T0 / 1e9

    def add(kind, message, **more):
        stamp = datetime.fromtimestamp(clock, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        place = {"parentUuid": lines[-1]["uuid"] if lines else None, "isSidechain": False, "sessionId": session}
        line = {"type": kind, "uuid": f"{session}-{len(lines)}", "timestamp": stamp, "cwd": "/p", **more}
        lines.append(place | line | {"message": {"role": kind, **message}})

    for number, request in enumerate(requests):
        second = number % 2
        clock += tool_s if second else 60
        add("user", {"content": [{"type": "tool_result", "tool_use_id": "t"}] if second else "go on"})
        clock += request.latency_s
        reply = {
            "id": f"msg_{session}{number}",
            "model": "claude-sonnet-4-5",
            "content": [{"type": "text", "text": "ok"} if second else {"type": "tool_use", "id": "t", "name": "Bash"}],
            "stop_reason": "end_turn" if second else "tool_use",
            "usage": {"input_tokens": request.input_tokens, "output_tokens": request.output_tokens},
        }
        if number in partial:
            reply |= {"stop_reason": None, "usage": {**reply["usage"], "output_tokens": 1}}
        add("assistant", reply, requestId=f"req_{session}{number}")
    write(home / ".claude/projects/-p" / f"{session}.jsonl", lines)
    return home
