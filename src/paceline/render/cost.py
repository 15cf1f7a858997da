"""Dollars as text. A sum that leaves something out is marked, and no price is never $0."""

from paceline.metrics.cost import Cost
from paceline.render.remarks import short
from paceline.render.terminal import ABSENT, counted, table

MOST_LISTED = 10


def usd(amount: float | None, unpriced_requests: int = 0) -> str:
    if amount is None:
        return "unpriced" if unpriced_requests else ABSENT
    dollars = "<$0.0001" if 0 < amount < 0.00005 else f"${amount:,.{4 if 0 < amount < 0.00995 else 2}f}"
    return dollars + "+" * bool(unpriced_requests)


def unpriced_rows(cost: Cost) -> list[list[str]]:
    return [
        [entry.model, entry.reason, counted(entry.requests, "request"), counted(entry.total_tokens, "token")]
        for entry in cost.unpriced
    ]


def unpriced_block(cost: Cost) -> str:
    if not cost.unpriced:
        return ""
    rows = [[short(model, 40), *cells] for model, *cells in unpriced_rows(cost)[:MOST_LISTED]]
    more = len(cost.unpriced) - len(rows)
    heading = "Unpriced, so left out of the cost (give prices with --prices FILE)"
    return f"{heading}\n{table(rows, left=2)}" + f"\n  and {more:,} more" * bool(more)
