"""A recording as terminal text."""

from collections.abc import Iterator, Mapping

from paceline.metrics.traffic.traffic_report import TrafficReport
from paceline.render.cost import unpriced_block, usd
from paceline.render.latency import latency_table
from paceline.render.remarks import remarks, short
from paceline.render.terminal import ABSENT, count, counted, duration, figure, paragraphs, shown, table

MOST_LISTED = 4
MOST_ALLOCATIONS = 10


def traffic_text(report: TrafficReport) -> str:
    return paragraphs(
        f"{traffic_answer(report)}\n{shown(report.name)} ({report.format})",
        table(list(traffic_facts(report)), left=2),
        latency_table(report.request_metrics["latency"], report.latency_samples),
        _groups(report),
        _allocations(report),
        unpriced_block(report.cost) if report.cost.usd is not None else "",
        remarks(list(traffic_notes(report))),
    )


def traffic_answer(report: TrafficReport) -> str:
    stats, about = report.response_stats, "about " * bool(report.approximate)
    line = counted(stats["successful_count"], "sample")
    if stats["avg_completion_tokens"] is not None:
        line += f", {about}{stats['avg_completion_tokens']:,.2f} completion tokens on average"
    return f"{'INCOMPLETE: ' * report.paceline['incomplete']}{line}"


def traffic_facts(report: TrafficReport) -> Iterator[tuple[str, str]]:
    stats, totals, again = report.response_stats, report.totals, report.retry_totals
    outcomes = [
        counted(stats["successful_count"], "sample"),
        stats["retry_count"] and counted(stats["retry_count"], "retry", "retries"),
        len(report.failures) and f"{report.paceline['failed_count']:,} failed",
    ]
    others = f" (and {report.other_calls:,} that ran no model)" * bool(report.other_calls)
    yield "Calls", f"{stats['count']:,}: {', '.join(str(part) for part in outcomes if part)}{others}"
    for place, (name, number) in enumerate(list(report.failures.items())[:MOST_LISTED]):
        yield "" if place else "Failures", f"{number:,} x {short(name, 60)}"
    if rest := sum(list(report.failures.values())[MOST_LISTED:]):
        yield "", f"{rest:,} of other kinds"
    for title, kind, part, name in (
        ("Prompt", "prompt", totals.cache_read_tokens, "cached"),
        ("Completion", "completion", totals.reasoning_tokens, "reasoning"),
    ):
        if (mean := stats[f"avg_{kind}_tokens"]) is not None:
            total = counted(stats[f"total_{kind}_tokens"], "token") + f" ({part:,} {name})" * bool(part)
            yield title, f"{total}; mean {mean:,.2f}, most {count(stats[f'max_{kind}_tokens'])}"
    if again.requests:
        yield (
            "Retries",
            f"{again.total_tokens - again.output_tokens:,} prompt and {again.output_tokens:,} completion tokens more",
        )
    if stats["finish_reason"]:
        yield "Finished by", _listed(stats["finish_reason"])
    if tools := stats["tool_calls_count"] + stats["function_calls_count"]:
        yield "Tool calls", count(tools)
    if seconds := stats["inference_time"]:
        yield "Duration", f"{duration(seconds)}, {figure(stats['count'] / seconds)} calls/s"
    if report.cost.usd is not None:
        retries = f", {usd(report.retry_cost_usd)} of it for retries" * bool(report.retry_cost_usd)
        yield "Cost", usd(report.cost.usd, report.cost.unpriced_requests) + retries
    elif report.cost.unpriced and not report.paceline["carried_over_count"]:
        first = report.cost.unpriced[0]
        yield "Cost", f"unknown ({short(first.model, 30)}: {first.reason}; see --prices)"


def _listed(counts: Mapping[str, int]) -> str:
    ordered = sorted(counts.items(), key=lambda entry: -entry[1])
    rest = sum(number for _, number in ordered[MOST_LISTED - 1 :]) if len(ordered) > MOST_LISTED else 0
    listed = [*ordered[: MOST_LISTED - 1], ("other", rest)] if rest else ordered
    return ", ".join(f"{short(name, 14)} {number:,}" for name, number in listed)


def _groups(report: TrafficReport) -> str:
    if not report.groups:
        return ""
    keys = len(report.groups[0].key)
    rows = [[*(short(name, 26 // keys) for name in row[:keys]), *row[keys:]] for row in group_rows(report)]
    return table(rows, left=keys)


def group_rows(report: TrafficReport) -> list[list[str]]:
    keys, priced = list(report.groups[0].key), report.cost.usd is not None
    rows = [
        [
            *(name or ABSENT for name in group.key.values()),
            *map(count, (group.totals.requests, group.retries, group.failures)),
            *map(count, (group.totals.total_tokens - group.totals.output_tokens, group.totals.output_tokens)),
            ABSENT if group.avg_completion_tokens is None else f"{group.avg_completion_tokens:,.2f}",
            *([usd(group.cost_usd, group.unpriced_requests)] if priced else []),
        ]
        for group in report.groups
    ]
    headings = [*keys, "samples", "retries", "failed", "tokens in", "tokens out", "mean out", *(["cost"] * priced)]
    return [headings, *rows]


def _allocations(report: TrafficReport) -> str:
    headings, *rows = allocation_rows(report)
    return table([headings, *rows[-MOST_ALLOCATIONS:]]) if len(rows) > 1 else ""


def allocation_rows(report: TrafficReport) -> list[list[str]]:
    rows = [
        [str(number), duration(a.duration_s), *map(count, (a.processes, a.calls, a.samples, a.retries, a.failures))]
        for number, a in enumerate(report.allocations, 1)
    ]
    return [["allocation", "lasted", "processes", "calls", "samples", "retries", "failed"], *rows]


def traffic_notes(report: TrafficReport) -> Iterator[str]:
    facts = report.paceline
    if facts["incomplete"]:
        lost = f"at least {counted(facts['lost_count'], 'call')}" if facts["lost_count"] else "calls"
        yield f"The journal was damaged or could not be written: {lost} may be missing from these figures."
    if report.approximate:
        yield f"NeMo's token sums are approximate (average × count): {report.approximate}."
    if carried := facts["carried_over_count"]:
        yield f"NeMo counted {carried:,} of the calls. Requests re-sent among those cannot be told, and count twice."
    low, high = facts["successful_count_lowest"], facts["successful_count_highest"]
    if facts["repeats"] or facts["dedupe"] != "auto":
        rule = f"--repeats {facts['repeats']}" if facts["repeats"] else f"--dedupe {facts['dedupe']}"
        yield f"Counted with {rule}."
    elif low != high:
        yield (
            f"Requests came again after a restart, so the journal allows {low:,} to {high:,} samples. "
            "If you know how many each prompt has, give --repeats N."
        )
    if unknown := facts["unknown_usage_count"]:
        yield f"Token counts are unknown for {counted(unknown, 'sample')}: sums and means leave them out."
    if partial := facts["partial_usage_count"]:
        yield f"For {counted(partial, 'sample')} the server counted only one of several choices."
