"""What the user has said about runs: labels, the kind map and the idle cap."""

import sqlite3
from collections.abc import Mapping

from msgspec import Struct, json

from paceline.records import IDLE_CAP_S, Kind
from paceline.store.database import intact, revise, writing


class Settings(Struct, omit_defaults=True):
    idle_cap_s: float = IDLE_CAP_S
    kind_map: dict[str, Kind] = {}

    def with_changes(self, idle_cap_s: float | None, kind_map: Mapping[str, Kind]) -> "Settings":
        return Settings(self.idle_cap_s if idle_cap_s is None else idle_cap_s, {**self.kind_map, **kind_map})


def settings(db: sqlite3.Connection) -> Settings:
    row = db.execute("SELECT value FROM settings WHERE name = 'runs'").fetchone()
    with intact():
        return json.decode(row[0], type=Settings) if row else Settings()


def change_settings(db: sqlite3.Connection, idle_cap_s: float | None, kind_map: Mapping[str, Kind]) -> None:
    with writing(db):
        changed = json.encode(settings(db).with_changes(idle_cap_s, kind_map)).decode()
        db.execute("REPLACE INTO settings VALUES ('runs', ?)", (changed,))
        revise(db)


def labels(db: sqlite3.Connection) -> list[tuple[int, str | None, str | None]]:
    return db.execute("SELECT run, kind, risk FROM labels ORDER BY run").fetchall()


def set_label(db: sqlite3.Connection, run: int, kind: str | None, risk: str | None) -> None:
    """What is `None` stays as it was."""
    with writing(db):
        db.execute(
            "INSERT INTO labels VALUES (?, ?, ?)"
            " ON CONFLICT (run) DO UPDATE"
            " SET kind = coalesce(excluded.kind, kind), risk = coalesce(excluded.risk, risk)",
            (run, kind, risk),
        )
        revise(db)
