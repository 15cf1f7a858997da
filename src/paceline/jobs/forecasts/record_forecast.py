"""Keep a forecast in the ledger, to be scored later."""

import os
import time

from paceline.facts.scores import Forecast
from paceline.forecast.estimate import Estimate
from paceline.problems import Refused
from paceline.records import Unit
from paceline.store.database import open_store
from paceline.store.ledger import save_forecast
from paceline.words.quotes import quoted_seconds
from paceline.words.texts import as_text

MAX_QUOTE_CHARS = 500


def record_forecast(estimate: Estimate, *, quoted: str | None = None) -> Forecast:
    """Keep `estimate`, with any timeline that someone `quoted` for the same work, and return the entry."""
    left = [task for task in estimate.tasks if task.status != "done"]
    if not left:
        raise Refused("every task is done, so there is no forecast to record")
    quoted = as_text((quoted or "").strip()) or None
    if quoted and len(quoted) > MAX_QUOTE_CHARS:
        raise Refused(f"--quoted takes at most {MAX_QUOTE_CHARS} characters")
    units: set[Unit] = {"turn" if task.cell.partition(" x ")[0] == "turn" else "subagent" for task in left}
    forecast = Forecast(
        id=os.urandom(5).hex(),
        created_ns=time.time_ns(),
        p50=estimate.p50,
        p80=estimate.p80,
        p90=estimate.p90,
        tasks=len(left),
        units=sorted(units),
        quoted=quoted,
        quoted_s=quoted_seconds(quoted) if quoted else None,
    )
    with open_store() as db:
        save_forecast(db, forecast)
    return forecast
