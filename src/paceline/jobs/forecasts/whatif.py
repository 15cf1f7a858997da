"""A user's own agent work, re-timed at the speed of benchmarked endpoints."""

import time
from collections.abc import Iterator, Sequence

from paceline import stats
from paceline.facts.benchmark import Benchmark, failed, measured, profiled
from paceline.files import StrPath, one_or_many
from paceline.forecast.whatif import MARGIN, Endpoint, Recorded, WhatIf, choose, recorded, retimed
from paceline.forecast.whatif_load import observe
from paceline.forecast.whatif_speed import Speed, fit
from paceline.forecast.whatif_turns import Work, work_of
from paceline.jobs.benchmarks.gpu_counts import set_gpus
from paceline.jobs.histories.history import load_history
from paceline.metrics.request_metrics import throughput
from paceline.metrics.totals import PROMPT_KINDS
from paceline.problems import Refused, Skipped
from paceline.sources.benchmarks.runs import read_benchmarks
from paceline.sources.registry import find
from paceline.words.moments import Moment, parse_span

MIN_REQUESTS = 10
MAX_FAILED = 0.10
"""A server that sheds load is quick for the rest. This is the threshold of AgentX's gate."""
_COLUMNS = ("run", "conversation", "model", "start_ns", "end_ns", "latency_s", "error", "output_tokens", *PROMPT_KINDS)


def whatif(
    *benchmarks: StrPath,
    history: StrPath | Sequence[StrPath] = (),
    since: Moment | None = None,
    max_p80_s: float | None = None,
    gpus: int | None = None,
) -> WhatIf:
    """How long the user's turns would take on each benchmarked endpoint.

    The work is that of the `history` paths or, with none, of the store. With `max_p80_s`, the
    answer also names the run of highest throughput that keeps the P80 turn within it.
    """
    if not benchmarks:
        raise Refused("give a benchmark to re-time the work at")
    if max_p80_s is not None and not max_p80_s > 0:
        raise Refused("--max-p80 must be above 0")
    since_ns = None if since is None else parse_span("--since", since, None, time.time_ns())[0]
    skipped = Skipped()
    runs = read_benchmarks(find(benchmarks, skipped, ["benchmarks"])["benchmarks"], skipped, ["conversation"])
    set_gpus(runs, gpus)
    speeds = _speeds(runs, skipped)
    work = _work(one_or_many(history), since_ns, skipped)
    before = recorded(work)
    endpoints = [_endpoint(run, speed, work, before) for run, speed in speeds]
    choice = None if max_p80_s is None else choose(endpoints, max_p80_s)
    return WhatIf(before, endpoints, choice, skipped.counts, skipped.first_at)


def _speeds(runs: Sequence[Benchmark], skipped: Skipped) -> list[tuple[Benchmark, Speed]]:
    speeds, cause = [], ""
    for run in runs:
        observed = observe(run.requests)
        if len(observed.ttft_s) >= MIN_REQUESTS and (observed.demand.output > 1).any():
            speeds.append((run, fit(observed, bool(run.theoretical_cache_hit_rate))))
            skipped.add(
                "benchmark request without both timings and lengths",
                run.name,
                len(profiled(run.requests)) - len(observed.ttft_s),
            )
            continue
        cause = f"run with fewer than {MIN_REQUESTS} streamed requests, or with no reply past one token"
        if run.format == "compact":
            cause = "compact result, which has no per-request timings"
        skipped.add(cause, str(run.path))
    if not speeds:
        raise Refused(f"{runs[-1].path}: no speed can be fitted to a {cause}")
    return speeds


def _work(paths: Sequence[StrPath], since_ns: int | None, skipped: Skipped) -> Work:
    found = find(paths, skipped, ["histories"])["histories"] if paths else None
    history = load_history(found, skipped, columns=_COLUMNS)
    try:
        return work_of(history, skipped, since_ns)
    except Refused as refusal:
        where = paths[0] if paths else "your agents' histories (--history reads another)"
        raise Refused(f"{where}{'' if since_ns is None else ', since that date'}: {refusal}") from None


def _endpoint(run: Benchmark, speed: Speed, work: Work, before: Recorded) -> Endpoint:
    successes = profiled(run.requests)
    rates = {} if run.sampled else throughput(successes, run.gpus)
    failed_share = float(failed(run.requests)[measured(run.requests)].mean())
    bars = {
        "AIPerf marked it as not valid": run.submission_valid is False,
        f"{failed_share:.0%} of its requests failed, and only the rest are timed": failed_share > MAX_FAILED,
        "its throughput is unknown": not rates,
    }
    barred = next((reason for reason, holds in bars.items() if holds), None)
    return Endpoint(
        name=run.name,
        concurrency=run.concurrency,
        requests=len(successes),
        throughput_tps=rates.get("total", {}).get("tokens_per_second"),
        throughput_per_gpu_tps=rates.get("per_gpu", {}).get("total_tput_tps"),
        retimed=retimed(work, speed),
        barred=barred,
        notes=[
            *([f"Take care with this run: {barred}."] if barred else []),
            *_notes(run, speed, work, before),
            *run.notes,
        ],
    )


def _notes(run: Benchmark, speed: Speed, work: Work, before: Recorded) -> Iterator[str]:
    [usual] = stats.percentiles(work.demand.prompt, (50,))
    if usual > (longest := speed.covered.prompt[1]) * MARGIN:
        yield f"Its longest prompt has {longest:,.0f} tokens and your median {usual:,.0f}. Benchmark longer prompts."
    if not speed.knows_cache and before.cached_share:
        yours = f"{before.cached_share:.0%} of your prompt tokens were cached."
        if possible := run.theoretical_cache_hit_rate:
            yield f"{yours} The benchmark records no hits, so its own rate ({possible:.0%} at best) is assumed."
        else:
            yield f"{yours} The benchmark shows no cache use, so only the low end of each range assumes any."
    if run.sampled or (run.requests.ints("start_ns") < 0).all():
        yield "The benchmark does not show what was in flight, so its service time includes queueing."
