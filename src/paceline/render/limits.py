"""Usage limits as text. No NumPy: the status line uses it."""

from paceline.metrics.histories.limits import LimitOutlook
from paceline.render.terminal import ABSENT, percent


def brief(seconds: float | None) -> str:
    """A duration for a narrow column."""
    if seconds is None:
        return ABSENT
    if seconds < 59.5:
        return f"{seconds:.{1 if seconds < 9.95 else 0}f}s"
    if seconds < 3599.5:
        return "{}m{:02}s".format(*divmod(round(seconds), 60))
    return "{}h{:02}m".format(*divmod(round(seconds / 60), 60))


def window_name(window_s: int) -> str:
    return f"{window_s / 86400:.3g}-day" if window_s >= 86400 else f"{window_s / 3600:.3g}-hour"


def limit_row(limit: LimitOutlook) -> list[str]:
    parts = [f"{limit.used_fraction:.0%} used"]
    if limit.burn_per_hour:
        parts.append(f"{percent(limit.burn_per_hour)} an hour")
    if limit.reached_in_s:
        parts.append(f"full in {brief(limit.reached_in_s)}")
    if limit.resets_in_s is not None:
        parts.append(f"resets in {brief(limit.resets_in_s)}")
    return [limit.harness, f"{window_name(limit.window_s)} limit", ", ".join(parts)]
