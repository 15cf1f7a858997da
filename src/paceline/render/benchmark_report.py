"""Benchmark runs as terminal text."""

from collections.abc import Iterator, Sequence
from typing import Any

from paceline.metrics.benchmarks.benchmark_report import TAIL_SAMPLES, BenchmarkReport
from paceline.metrics.benchmarks.goodput import Goodput
from paceline.metrics.benchmarks.request_groups import Group
from paceline.metrics.request_metrics import LATENCIES
from paceline.render.latency import latency_figure, latency_table
from paceline.render.remarks import merged, remarks, short
from paceline.render.terminal import ABSENT, count, counted, duration, figure, paragraphs, percent, shown, table

MAX_CONVERSATIONS = 20
_FORMATS = {"aiperf": "AIPerf", "guidellm": "GuideLLM", "vllm-bench": "vllm bench serve", "compact": "compact result"}
_ABSENT_TITLES = {
    "qps": "requests a second",
    "totals": "token totals",
    "by_conversation": "conversations",
    "by_window": "windows",
    **{name: latency.title[0].lower() + latency.title[1:] for name, latency in LATENCIES.items()},
    "e2e_norm_intvty": "E2E-normalized interactivity",
}


def benchmarks_text(reports: Sequence[BenchmarkReport]) -> str:
    if len(reports) == 1:
        return _run_text(reports[0])
    details = [paragraphs(shown(r.name), more) for r in reports if (more := paragraphs(*_asked_for(r)))]
    notes = merged({report.name: run_notes(report) for report in reports})
    return paragraphs(_overview(reports), *details, remarks(notes))


def run_title(report: BenchmarkReport) -> str:
    facts = [
        _FORMATS.get(report.format, report.format),
        report.model,
        report.concurrency and f"concurrency {report.concurrency:,}",
        report.gpus and counted(report.gpus, "GPU"),
    ]
    return shown(f"{report.name} ({', '.join(str(fact) for fact in facts if fact)})")


def _run_text(report: BenchmarkReport) -> str:
    latency, title = report.request_metrics["latency"], run_title(report)
    rates = latency["e2e_norm_intvty"]
    headline = f"E2E-normalized interactivity: {figure(rates.get('p90'))} tokens/s at P90"
    return paragraphs(
        f"{headline}, {figure(rates.get('p50'))} at P50\n{title}" if rates else title,
        latency_table(latency, report.samples),
        table(list(run_facts(report)), left=2),
        *_asked_for(report),
        remarks(list(run_notes(report))),
    )


def run_facts(report: BenchmarkReport) -> Iterator[tuple[str, str]]:
    totals, accounting = report.totals, report.request_accounting
    outcomes = {"failed": report.failed, "warm-up left out": accounting.get("records_warmup_dropped")}
    line = ", ".join([f"{totals.requests:,} succeeded", *(f"{n:,} {name}" for name, n in outcomes.items() if n)])
    if accounting or totals.requests:
        yield "Requests", line + (f"; {report.cancelled:,} cancelled" if report.cancelled else "")
    errors = sorted(accounting.get("error_categories", {}).items(), key=lambda entry: -entry[1])
    for at, (name, number) in enumerate(errors[:5]):
        yield "" if at else "Errors", f"{number:,} x {short(name, 70)}"
    if errors[5:]:
        yield "", f"{sum(number for _, number in errors[5:]):,} of other kinds"
    if accounting:
        cached = totals.cache_read_tokens
        prompt = f"{totals.total_tokens - totals.output_tokens:,} in" + (f" ({cached:,} cached)" if cached else "")
        reasoning = f" ({totals.reasoning_tokens:,} reasoning)" if totals.reasoning_tokens else ""
        yield "Tokens", f"{prompt}, {totals.output_tokens:,} out{reasoning}"
    yield from _rates(report)
    if report.server_metrics and (server := _server(report.server_metrics)):
        yield "Server", server


def _rates(report: BenchmarkReport) -> Iterator[tuple[str, str]]:
    rates = report.request_metrics.get("throughput", {})
    if seconds := rates.get("duration_seconds"):
        pace = f", {figure(report.totals.requests / seconds)} requests/s" if report.totals.requests else ""
        yield "Duration", duration(seconds) + pace
        yield (
            "Throughput",
            f"{figure(token_rate(report, 'total'))} tokens/s, {figure(token_rate(report, 'output'))} of them out",
        )
    if each := rates.get("per_gpu"):
        total, output = (figure(each.get(f"{kind}_tput_tps")) for kind in ("total", "output"))
        yield "Per GPU", f"{total} tokens/s, {output} of them out"


def token_rate(report: BenchmarkReport, kind: str = "total") -> float | None:
    rate: float | None = report.request_metrics.get("throughput", {}).get(kind, {}).get("tokens_per_second")
    return rate


def _server(server: dict[str, Any]) -> str:
    cache, pool = server["cache"], server["kv_cache"]
    parts = []
    if (hits := cache.get("overall_cache_hit_rate")) is not None:
        on_gpu = f" ({percent(cache['gpu_cache_hit_rate'])} on the GPU)" if cache.get("cpu_cache_hit_rate") else ""
        parts.append(f"cache hits {percent(hits)}{on_gpu}")
    if (use := pool.get("gpu_usage_fraction")) is not None:
        parts.append(f"peak KV use {percent(use)}")
    if size := pool.get("gpu_total_tokens"):
        parts.append(f"KV pool {figure(size)} tokens")
    return ", ".join(parts)


def _asked_for(report: BenchmarkReport) -> Iterator[str]:
    if report.goodput:
        yield "\n".join(goodput_lines(report.goodput))
    if groups := report.by_conversation:
        heading, *rows = conversation_rows(groups[:MAX_CONVERSATIONS])
        rest = f"\n  and {len(groups) - len(rows):,} smaller (see --json)" * (len(groups) > len(rows))
        yield table([heading, *([short(name, 24), *cells] for name, *cells in rows)]) + rest
    if groups := report.by_window:
        yield table(window_rows(groups))


def conversation_rows(groups: Sequence[Group]) -> list[list[str]]:
    return _group_rows("Conversation", [group.conversation or "(none)" for group in groups], groups)


def window_rows(groups: Sequence[Group]) -> list[list[str]]:
    return _group_rows("Ended from", [_clock(group.start_s or 0) for group in groups], groups)


def goodput_lines(good: Goodput) -> list[str]:
    rate = "" if good.requests_per_second is None else f"{figure(good.requests_per_second)} requests/s, "
    lines = [f"Goodput: {rate}{percent(good.share)} of requests ({good.requests:,}) within every limit"]
    for name, limit in good.limits.items():
        bound = f"at least {limit:g} tokens/s" if LATENCIES[name].inverted else f"at most {duration(limit)}"
        lines.append(f"  {LATENCIES[name].title} {bound}: {good.missed[name]:,} missed")
    return lines


def _group_rows(heading: str, labels: Sequence[str], groups: Sequence[Group]) -> list[list[str]]:
    rows = [
        [label, *map(count, (group.requests, group.failed, group.prompt_tokens, group.output_tokens))]
        + [
            latency_figure(name, group.latency[name].p90) if name in group.latency else ABSENT
            for name in ("e2e_norm_intvty", "ttft")
        ]
        for label, group in zip(labels, groups, strict=False)
    ]
    return [[heading, "ok", "failed", "tokens in", "tokens out", "P90 E2E tok/s", "P90 TTFT"], *rows]


def _clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds, 3), 60)
    return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:" + f"{rest:06.3f}".rstrip("0").rstrip(".")


def overview_rows(reports: Sequence[BenchmarkReport]) -> list[list[str]]:
    names = ("e2e_norm_intvty", "intvty", "ttft")
    rows = [
        [r.name, count(r.concurrency)]
        + [latency_figure(name, r.request_metrics["latency"][name].get("p90")) for name in names]
        + [figure(token_rate(r, "total")), count(r.totals.requests or (0 if r.request_accounting else None))]
        + [count(r.failed)]
        for r in reports
    ]
    return [["Run", "conc.", "E2E-norm.", "intvty", "TTFT", "tokens/s", "ok", "failed"], *rows]


def _overview(reports: Sequence[BenchmarkReport]) -> str:
    rows = [[short(name, 34), *cells] for name, *cells in overview_rows(reports)]
    title = f"{len(reports):,} runs, not pooled. Interactivity, in tokens/s, and time to first token are at P90."
    return f"{title}\n\n{table(rows)}"


def run_notes(report: BenchmarkReport) -> Iterator[str]:
    if report.submission_valid is False:
        yield "AIPerf marked this run as an invalid submission."
    for name, reason in report.absent.items():
        if name != "full_response_itl":
            yield f"No {_ABSENT_TITLES.get(name, name)}: {reason}."
    if few := max(report.few_samples.values(), key=len, default=None):
        which = f"{few[0].upper()} and above rest" if len(few) > 1 else f"{few[0].upper()} rests"
        yield f"{which} on too few requests to be steady: fewer than {TAIL_SAMPLES} lie beyond."
    if report.request_accounting and (unknown := report.totals.requests_without_usage):
        yield f"Token counts are missing from {counted(unknown, 'request')}, so totals and throughput are lower bounds."
    yield from report.notes
