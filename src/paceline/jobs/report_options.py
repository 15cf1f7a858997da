"""What a user can ask of `report`, and which kinds of input each option applies to."""

from collections.abc import Collection, Mapping, Sequence
from datetime import tzinfo

from msgspec import Struct

from paceline.files import StrPath
from paceline.problems import Refused
from paceline.words.moments import Moment


class ReportOptions(Struct, kw_only=True):
    by: Sequence[str] = ()
    since: Moment | None = None
    until: Moment | None = None
    timezone: str | tzinfo | None = None
    project: Sequence[str] = ()
    harness: Sequence[str] = ()
    idle_cap_s: float | None = None
    kind_map: Mapping[str, str] | None = None
    prices: StrPath | None = None
    goodput: Sequence[str] = ()
    window_s: float | None = None
    gpus: int | None = None
    dedupe: str | None = None
    repeats: int | None = None


APPLIES_TO = {
    "histories": {"by", "since", "until", "timezone", "project", "harness", "idle_cap_s", "kind_map", "prices"},
    "benchmarks": {"by", "goodput", "window_s", "gpus"},
    "traffic": {"by", "prices", "dedupe", "repeats"},
}


def check_applies(options: ReportOptions, families: Collection[str]) -> None:
    """An option that some of the input ignored would give a plausible wrong number."""
    for name in options.__struct_fields__:
        if getattr(options, name) not in (None, (), [], {}):
            for family in families:
                if name not in APPLIES_TO[family]:
                    raise Refused(f"--{name.removesuffix('_s').replace('_', '-')} does not apply to {family}")
