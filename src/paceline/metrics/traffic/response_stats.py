"""The two keys that the proxy owns in `eval_factory_metrics.json`: NeMo's `response_stats`, and `paceline`."""

from datetime import datetime
from typing import Any

from paceline.facts.calls import RunTimes, Tally
from paceline.metrics.traffic.judging import Traffic, token_columns
from paceline.records import NS_PER_S
from paceline.stats import known_sum

_KINDS = ("prompt", "total", "completion")


def response_stats(traffic: Traffic, tally: Tally) -> dict[str, Any]:
    """In NeMo's order. An average leaves out the successes whose count is unknown."""
    nemo, processes = traffic.recording.nemo, traffic.recording.processes
    old_runs, first_id = (nemo.runs, nemo.run_id + 1) if nemo else ({}, 0)
    runs = old_runs | {
        str(first_id + index): RunTimes(
            *(ns / NS_PER_S for ns in (processes[index].started.at_ns, start, end, end - start))
        )
        for index, (start, end) in traffic.spans.items()
    }
    # Nodes that work at the same time do not make the evaluation longer.
    spans_s = [(allocation.end_ns - allocation.start_ns) / NS_PER_S for allocation in traffic.allocations]
    spans_s += [run.inference_time for run in old_runs.values()]
    last_s = int(traffic.calls.ints("end_ns").max(initial=0)) / NS_PER_S
    return {
        "description": "Response statistics saved during processing",
        **{f"avg_{kind}_tokens": _average(tally.tokens[kind], tally.tokens_known[kind]) for kind in _KINDS},
        "avg_latency_ms": _average(tally.latency_ns, tally.latency_known * 10**6),
        **{f"max_{kind}_tokens": tally.max_tokens.get(kind) for kind in _KINDS},
        "max_latency_ms": round(tally.max_latency_ns / 10**6, 2) if tally.latency_known else None,
        "count": tally.count,
        "successful_count": tally.successes,
        "tool_calls_count": tally.tool_calls,
        "function_calls_count": tally.function_calls,
        "finish_reason": tally.finish_reasons,
        "stop_reason": {},
        "status_codes": tally.status_codes,
        "inference_time": sum(spans_s, 0.0) if runs or processes else None,
        "run_id": max(first_id + len(processes) - 1, 0),
        "last_request_time": max(last_s, nemo.last_request_time if nemo else 0),
        "inference_run_times": {name: _run_entry(runs[name]) for name in sorted(runs, key=lambda n: (len(n), n))},
        **{f"total_{kind}_tokens": tally.tokens[kind] for kind in ("prompt", "completion", "total")},
        "retry_count": None if nemo and not (processes or tally.retries) else tally.retries,  # NeMo cannot tell
    }


def provenance(traffic: Traffic, tally: Tally) -> dict[str, Any]:
    """How far the figures can be trusted."""
    calls, recording = traffic.calls, traffic.recording
    tokens = token_columns(calls)
    paid = traffic.retry & calls.labels("error").among(None)
    unknown = traffic.sample & ((tokens["prompt"] < 0) | (tokens["completion"] < 0))
    return {
        "dedupe": traffic.rule.dedupe,
        "repeats": traffic.rule.repeats,
        "successful_count_lowest": traffic.lowest,
        "successful_count_highest": traffic.highest,
        **{f"retry_{kind}_tokens": known_sum(column[paid]) or 0 for kind, column in tokens.items()},
        "failed_count": tally.failures,
        "unknown_usage_count": int(unknown.sum()),
        "partial_usage_count": int(calls.ints("partial_usage")[traffic.sample].sum()),
        "carried_over_count": recording.nemo_count,
        "approximate": bool(recording.nemo and recording.nemo.approximate),
        "incomplete": recording.incomplete,
        "lost_count": recording.lost_calls,
    }


def _average(total: int, count: int) -> float | None:
    return round(total / count, 2) if count else None


def _run_entry(run: RunTimes) -> dict[str, Any]:
    start, first = run.run_start, run.first_request_time
    times = {"run_start": start, "first_request_time": first, "last_request_time": run.last_request_time}
    return {
        **{name: at and datetime.fromtimestamp(at).isoformat() for name, at in times.items()},  # noqa: DTZ006 - as NeMo
        "inference_time": run.inference_time,
        "time_to_first_request_seconds": round(first - start, 3) if first and start else None,
    }
