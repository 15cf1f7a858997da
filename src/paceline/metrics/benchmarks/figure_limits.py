"""Limits that a user sets on a result's figures, and what `gate` answers."""

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from difflib import get_close_matches
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from paceline.problems import Refused
from paceline.words.durations import parse_duration

Side = Literal["min", "max"]

ERROR_RATE = "error_rate"
_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?"
_SECONDS = re.compile(r"\.(?:ttft|e2el|itl|tpot|full_response_itl)\.\w+$|_seconds$|\.time_\w+$")
_LIKELY_MS = {"ttft": 100, "e2el": 100, "itl": 5, "tpot": 5, "full_response_itl": 5}
_FRACTION = re.compile(r"_(?:rate|pct)$")


class Limit(NamedTuple):
    side: Side
    figure: str
    """A dotted path, or its end."""
    value: float
    form: Literal["number", "time", "share", "change"]
    """A `change` is a fraction of the baseline's figure."""


class Check(Struct, kw_only=True):
    passed: bool
    message: str
    run: str | None = None
    figure: str
    value: float | None = None
    side: Side = "max"
    limit: float | None = None
    baseline: float | None = None


class Verdict(Struct):
    passed: bool
    checks: list[Check]
    notes: list[str]
    skipped: dict[str, int]
    skipped_first_at: dict[str, str]

    def __bool__(self) -> bool:
        return self.passed


def parse_limit(side: Side, text: str) -> Limit:
    figure, _, typed = (part.strip().lower() for part in text.partition("="))
    limit = None
    if re.fullmatch(_NUMBER, typed):
        limit = Limit(side, figure, float(typed), "number")
    elif percent := re.fullmatch(rf"([-+]?)({_NUMBER}) *%", typed):
        limit = Limit(side, figure, float(percent[1] + percent[2]) / 100, "change" if percent[1] else "share")
    elif typed[-1:].isalpha():
        with suppress(Refused):
            limit = Limit(side, figure, parse_duration(typed), "time")
    if limit is None or not figure or figure[-1] in "<>" or not math.isfinite(limit.value):
        forms = "ttft.p90=2s, intvty.p90=30, error_rate=1% or, against a baseline, ttft.p90=+5%"
        raise Refused(f"--{side} {text[:60]!r} is not a limit; write it as {forms}")
    return limit


def error_rate_check(errors: float, completed: float, threshold: float, subject: str, run: str | None) -> Check:
    """In the words of AgentX's gate."""
    if completed <= 0:
        return failure(ERROR_RATE, f"{subject} completed zero requests", run)
    rate = errors / completed
    counts = f"{errors:g}/{completed:g} = {rate:.3%}"
    if rate <= threshold:
        message = f"Validated {subject} request error rate: {counts} <= {threshold:.3%}"
    else:
        message = f"{subject} request error rate exceeded the benchmark limit: {counts} > {threshold:.3%}"
    return Check(passed=rate <= threshold, message=message, run=run, figure=ERROR_RATE, value=rate, limit=threshold)


def failure(figure: str, message: str, run: str | None = None) -> Check:
    return Check(passed=False, message=message, run=run, figure=figure)


def limit_check(limit: Limit, run: str, result: Mapping[str, Any], baseline: Mapping[str, Any] | None) -> Check:
    """A figure that is absent fails. Raises `Refused` for a name or a unit that could be misread."""
    figures = dict(_leaves(result))
    path = _path_of(limit.figure, figures)
    if path is None or (value := _number(figures[path])) is None:
        return failure(limit.figure, f"{limit.figure} is absent{_why_absent(limit.figure, figures)}", run)
    _check_unit(limit, path)
    unit = " s" if _SECONDS.search(path) else ""
    bound, base, against = limit.value, None, ""
    if limit.form == "change":
        if (base := _number(dict(_leaves(baseline or {})).get(path))) is None:
            return failure(path, f"{path} is absent from the baseline", run)
        bound, against = base * (1 + limit.value), f" (baseline {base:,.10g}{unit} {limit.value * 100:+g}%)"
    passed = (value <= bound if limit.side == "max" else value >= bound) or math.isclose(value, bound, rel_tol=1e-12)
    sign = {"max": (">", "<="), "min": ("<", ">=")}[limit.side][passed]
    name = path.removeprefix("request_metrics.").removeprefix("server_metrics.")
    message = f"{'Validated ' * passed}{name}: {value:,.10g}{unit} {sign} {bound:,.10g}{unit}{against}"
    return Check(
        passed=passed, message=message, run=run, figure=path, value=value, side=limit.side, limit=bound, baseline=base
    )


def _leaves(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, dict) and value and prefix.count(".") < 8:
            yield from _leaves(value, f"{prefix}{key}.".lower())
        else:
            yield f"{prefix}{key}".lower(), value


def _path_of(name: str, figures: Mapping[str, Any]) -> str | None:
    paths = [name] if name in figures else [path for path in figures if path.endswith(f".{name}")]
    if len(paths) > 1:
        raise Refused(f"{name} could be {paths[0]} or {paths[1]}; give more of its path")
    return paths[0] if paths else None


def _number(value: object) -> float | None:
    return (
        float(value) if isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e300 else None
    )


def _why_absent(name: str, figures: Mapping[str, Any]) -> str:
    if name.endswith("_tput_tps") and not figures.get("num_gpus"):
        return ": the GPU count is unknown (give --gpus)"
    names = (name, name.rpartition(".")[0])
    if any(
        value in (None, {}) and f".{path}".endswith((f".{names[0]}", f".{names[1]}")) for path, value in figures.items()
    ):
        return ": this result has no value for it"
    known = [path.split(".") for path, value in figures.items() if _number(value) is not None]
    ends = {".".join(parts[-length:]) for parts in known for length in range(1, len(parts) + 1)}
    if below := [end for end in (f"{name}.p90", f"{name}.tokens_per_second") if end in ends]:
        return f"; name one of its figures, such as {below[0]}"
    # vLLM and InferenceX's older results put the statistic first.
    meant = re.sub(r"^(p[0-9]+|mean)_(.+?)(?:_ms)?$", r"\2.\1", name.replace("median", "p50").replace("avg", "mean"))
    return "".join(f"; did you mean {close}?" for close in get_close_matches(meant, sorted(ends), 1))


def _check_unit(limit: Limit, path: str) -> None:
    is_fraction = bool(_FRACTION.search(path))
    if limit.form == "time" and not _SECONDS.search(path):
        raise Refused(f"{limit.figure} is not a length of time; give its limit as a plain number")
    # Load generators print milliseconds, and such a limit, read as seconds, could never fail.
    if limit.form == "number" and limit.value >= _LIKELY_MS.get(path.rpartition(".")[0].rpartition(".")[2], math.inf):
        raise Refused(f"{limit.figure}: give this limit its unit, as in {limit.value:g}ms or {limit.value:g}s")
    if limit.form == "share" and not is_fraction:
        raise Refused(f"{limit.figure} is not a share; for a change from the baseline write a sign, as in -5% or +5%")
    if limit.form in ("number", "share") and is_fraction and limit.value > 1:
        raise Refused(f"{limit.figure} is a fraction from 0 to 1; write its limit as 0.05 or 5%")
