"""What a backtest finds. Durations are in seconds and shares are fractions; nothing names a project or person."""

from msgspec import Struct

from paceline.forecast.backtest.scores import Track
from paceline.forecast.curve import Range
from paceline.records import Unit


class Data(Struct):
    runs: int
    completed: int
    sessions: int
    projects: int
    contributors: int
    first_week: str | None
    last_week: str | None
    largest_project_share: float
    three_largest_sessions_share: float


class Split(Struct, omit_defaults=True):
    folds: int = 0
    tracks: dict[str, Track] = {}
    could_not_run: str | None = None


class Selection(Struct):
    """The lowest pinball loss by session wins, unless a simpler candidate is within its 95% interval."""

    split: str
    track: str
    winner: str
    lowest: str
    tied: list[str]
    """The other candidates that cannot be told from the lowest."""


class Slice(Struct):
    """A part of the time split."""

    name: str
    sessions: int
    runs: int
    pinball: dict[str, float]
    """By session: the shipped method's two tracks, `shrunk` and `global-median`."""
    coverage80_by_session: float
    """This and the next two are the shipped method's, before the session."""
    coverage80_by_run: float
    width: float


class Cell(Struct):
    """The time split's runs of one kind and model."""

    name: str
    runs: int
    forecast: Range
    """The median of each quantile that was forecast before the session."""
    actual: Range


class Loss(Struct):
    split: str
    track: str
    weighting: str
    metric: str
    winner: str
    theirs: float
    shipped: float


class UnitBacktest(Struct):
    data: Data
    harness: str | None
    """The one whose runs the time split scores."""
    lock_after: str | None
    selections: list[Selection]
    """The first is the one that counts; the others are for the record."""
    splits: dict[str, Split]
    slices: dict[str, list[Slice]]
    cells: list[Cell]
    losses: list[Loss]


class Backtest(Struct):
    method: str
    units: dict[Unit, UnitBacktest]
    skipped: dict[str, int]


class Forecast(Struct):
    """One line of `--forecasts`."""

    track: str
    unit: Unit
    session: str | None
    offset_s: float | None
    actual: float
    p50: float
    p80: float
    p90: float
