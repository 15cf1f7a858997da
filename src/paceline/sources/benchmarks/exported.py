"""An export of load generators' results. Its runs keep the names that they had."""

from pathlib import Path
from typing import Any

import msgspec

from paceline.facts.benchmark import Benchmark
from paceline.problems import Skipped
from paceline.sources.export_parts import Part, details_of, read_parts
from paceline.sources.exports import family_of

_Details: Any = msgspec.defstruct(
    "_Details",
    [
        (field.name, field.type, field.default_factory() if callable(field.default_factory) else field.default)
        for field in msgspec.structs.fields(Benchmark)
        if field.name not in ("name", "path", "requests", "exported")
    ],
    kw_only=True,
)


def recognises(path: Path, head: bytes) -> bool:
    return family_of(path, head) == "benchmarks"


def part_of(benchmark: Benchmark) -> Part:
    details = {name: getattr(benchmark, name) for name in _Details.__struct_fields__}
    return Part(benchmark.name, msgspec.json.encode(details).decode(), benchmark.requests)


def read_benchmarks(path: Path, skipped: Skipped) -> list[Benchmark]:
    return [
        Benchmark(
            name=part.name,
            path=path,
            requests=part.requests,
            exported=True,
            **msgspec.structs.asdict(details_of(part, _Details, path)),
        )
        for part in read_parts(path, "benchmarks", skipped)
    ]
