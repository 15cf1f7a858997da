"""`whatif` for the terminal."""

from paceline.forecast.whatif import RANGE_PERCENT, Choice, Endpoint, Range, Recorded, WhatIf, compares_per_gpu
from paceline.render.remarks import merged, remarks, short, wrapped
from paceline.render.terminal import counted, duration, figure, paragraphs, percent, skipped_block, table

_CAUSES = {"prompt": "prompt length", "cached": "cache use", "output": "output length", "load": "requests in flight"}


def whatif_text(result: WhatIf) -> str:
    work, endpoints = result.recorded, result.endpoints
    basis = (
        f"From {counted(work.turns, 'turn')} and {counted(work.requests, 'request')} over "
        f"{'a week or less' if work.weeks == 1 else f'{work.weeks:.1f} weeks'}. Of their time, "
        f"{percent(work.weekly_model_s / work.weekly_s)} was the model's; the rest is tool time, and stays."
    )
    if work.estimated_requests:
        estimated = counted(work.estimated_requests, "request")
        basis += f" For {estimated} with no final count, the output's length is estimated from its time."
    if work.untimed_requests:
        untimed = counted(work.untimed_requests, "more request")
        basis += f" Tool time includes {untimed} whose time the history does not show."
    notes = endpoints[0].notes if len(endpoints) == 1 else merged({each.name: each.notes for each in endpoints})
    return paragraphs(
        _choice(result.choice, endpoints) if result.choice else "",
        _one(work, endpoints[0]) if len(endpoints) == 1 else _several(work, endpoints),
        wrapped(basis),
        remarks(notes),
        skipped_block(result.skipped, result.skipped_first_at),
    )


def _answer(endpoint: Endpoint) -> str:
    change, weekly = endpoint.retimed.change, endpoint.retimed.weekly_change_s.estimate
    if _is_extrapolated(endpoint):
        return (
            f"{endpoint.name} did not measure work like yours. "
            f"Extrapolated, your turns' time there would be {_times(change)} what it is now."
        )
    more = "more" if weekly > 0 else "less"
    size = (
        f"{figure(1 + change.estimate)} times as long"
        if change.estimate >= 1
        else f"{abs(change.estimate):.0%} {more} time"
    )
    return (
        f"On {endpoint.name}, your turns would take {size} ({_changes(change)}): {duration(abs(weekly))} {more} a week."
    )


def _is_extrapolated(endpoint: Endpoint) -> bool:
    return endpoint.retimed.outside_share > 0.5


def _changes(change: Range) -> str:
    return _times(change) if change.high >= 1 else f"{change.low:+.0%} to {change.high:+.0%}"


def _times(change: Range) -> str:
    return f"{figure(1 + change.low)}x to {figure(1 + change.high)}x"


def _one(work: Recorded, endpoint: Endpoint) -> str:
    new = endpoint.retimed
    rows = [
        ("", "Now", "There", f"{RANGE_PERCENT}% range"),
        _row("Turn, P50", work.turn_p50_s, new.turn_p50_s),
        _row("Turn, P80", work.turn_p80_s, new.turn_p80_s),
        _row("A week's turns", work.weekly_s, new.weekly_s),
        ("  of which queueing", "", duration(new.weekly_queue_s), ""),
    ]
    causes = ", ".join(f"{_CAUSES[cause]} {percent(share)}" for cause, share in new.outside.items() if share)
    coverage = f"{percent(new.outside_share)} of your requests lie outside what the benchmark covered"
    return paragraphs(
        wrapped(_answer(endpoint)),
        table(rows),
        wrapped(
            f"Your mean request would take {duration(new.request_service_s)} of service and "
            f"{duration(new.request_queue_s)} of queueing. {coverage}{f' ({causes})' if causes else ''}."
        ),
    )


def _several(work: Recorded, endpoints: list[Endpoint]) -> str:
    per_gpu = compares_per_gpu(endpoints)
    rows = [
        ("Run", "Tok/s/GPU" if per_gpu else "Tok/s", "P80 turn", "A week", "Change", "Queueing", "Outside"),
        ("(now)", "", duration(work.turn_p80_s), duration(work.weekly_s), "", "", ""),
    ]
    for endpoint in endpoints:
        new = endpoint.retimed
        rows.append(
            (
                short(endpoint.name, 24),
                figure(endpoint.throughput_per_gpu_tps if per_gpu else endpoint.throughput_tps),
                duration(new.turn_p80_s.estimate),
                duration(new.weekly_s.estimate),
                _changes(new.change),
                f"{new.weekly_queue_s / max(new.weekly_s.estimate, 1e-9):.0%}",
                f"{new.outside_share:.0%}",
            )
        )
    key = (
        f"Change is a {RANGE_PERCENT}% range. Queueing is its share of the week's turns. Outside is the share of "
        "your requests that the benchmark did not cover, whose times are extrapolated."
    )
    return paragraphs("Your turns at each run's speed", table(rows), wrapped(key))


def _choice(choice: Choice, endpoints: list[Endpoint]) -> str:
    limit = f"keeps your P80 turn within {duration(choice.max_p80_s)}"
    chosen = next((endpoint for endpoint in endpoints if endpoint.name == choice.name), None)
    caveat = " This is mostly extrapolation." * all(map(_is_extrapolated, [chosen] if chosen else endpoints))
    if chosen is None:
        return f"No run{' that can be chosen' * any(endpoint.barred for endpoint in endpoints)} {limit}.{caveat}"
    p80 = chosen.retimed.turn_p80_s
    return wrapped(
        f"{chosen.name} has the highest throughput{' per GPU' * choice.per_gpu} that {limit}: "
        f"{duration(p80.estimate)} ({duration(p80.low)} to {duration(p80.high)})."
        + " The range crosses the limit." * (p80.high > choice.max_p80_s)
        + caveat
    )


def _row(title: str, now_s: float, new: Range) -> tuple[str, str, str, str]:
    return title, duration(now_s), duration(new.estimate), f"{duration(new.low)} to {duration(new.high)}"
