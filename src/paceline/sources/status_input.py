"""What Claude Code gives a status-line command. A value that is missing, of another type or out of range is `None`."""

from typing import Annotated

from msgspec import Meta, Struct

from paceline.records import NS_PER_S, UsageLimit
from paceline.sources.histories.fields import MAX_MS, peek

HARNESS = "claude-code"
WINDOWS = {"five_hour": 5 * 3600, "seven_day": 7 * 86400}
Name = Annotated[str, Meta(max_length=200)]
Percent = Annotated[float, Meta(ge=0, le=1000)]
"""Both the context and a limit can be overdrawn."""


class Model(Struct):
    id: Name | None = None


class Cost(Struct):
    total_cost_usd: Annotated[float, Meta(ge=0, le=1e9)] | None = None


class Context(Struct):
    used_percentage: Percent | None = None
    """Null until the first reply."""


class Window(Struct):
    used_percentage: Percent | None = None
    resets_at: Annotated[float, Meta(gt=0, le=MAX_MS // 1000)] | None = None
    """Epoch seconds."""


class Windows(Struct):
    five_hour: Window | None = None
    seven_day: Window | None = None


class StatusInput(Struct):
    session_id: Name | None = None
    transcript_path: str | None = None
    model: Model | None = None
    cost: Cost | None = None
    context_window: Context | None = None
    rate_limits: Windows | None = None
    """Only on a subscription, and after the session's first reply."""

    def readings(self, now_ns: int) -> list[UsageLimit]:
        """Of the windows that are open now."""
        readings = []
        for name, window_s in WINDOWS.items():
            window: Window | None = getattr(self.rate_limits, name, None)
            if window and window.used_percentage is not None:
                resets_ns = round(window.resets_at) * NS_PER_S if window.resets_at else None
                if resets_ns is None or resets_ns > now_ns:
                    used = round(window.used_percentage / 100, 3)
                    readings.append(UsageLimit(HARNESS, now_ns, window_s, used, resets_ns))
        return readings


def status_input(payload: bytes) -> StatusInput | None:
    return peek(payload, StatusInput)
