"""The ledger: forecasts as they were made, and what came of them."""

import sqlite3

from msgspec import MsgspecError, json

from paceline.facts.scores import Forecast
from paceline.problems import Skipped
from paceline.store.database import store_path, writing


def save_forecast(db: sqlite3.Connection, forecast: Forecast) -> None:
    with writing(db):
        row = (forecast.id, forecast.created_ns, json.encode(forecast).decode())
        db.execute("REPLACE INTO forecasts VALUES (?, ?, ?)", row)


def load_forecasts(db: sqlite3.Connection, skipped: Skipped) -> dict[str, Forecast | None]:
    """By id, oldest first. A damaged entry is `None`, and stays in the store as it is."""
    decode = json.Decoder(Forecast).decode
    query = "SELECT CAST(id AS BLOB), CAST(body AS BLOB) FROM forecasts ORDER BY created_ns, rowid"
    forecasts: dict[str, Forecast | None] = {}
    for key, body in db.execute(query):
        id = (key or b"").decode(errors="replace")
        try:
            forecast = decode(body)
        except (MsgspecError, ValueError, RecursionError):
            forecast = None
        if forecast is None or forecast.id != id or not forecast.p50 <= forecast.p80 <= forecast.p90:
            skipped.add("damaged ledger entry", f"{store_path()}, forecast {id[:40]}")
            forecast = None
        forecasts[id] = forecast
    return forecasts
