"""An export of agents' histories, from this machine or another."""

from collections.abc import Iterable, Iterator
from operator import attrgetter
from pathlib import Path
from typing import Any, get_args

from paceline.durations import MAX_SECONDS
from paceline.files import StrPath
from paceline.problems import Skipped
from paceline.records import After, Before, Kind, Outcome, Request, Risk, Run, Size, Unit, UsageLimit
from paceline.sources.exports import family_of, read_rows
from paceline.sources.histories import reader
from paceline.sources.histories.ready_made import add_records
from paceline.sources.histories.rows import Rows

_request, _before, _after, _limit = (
    attrgetter(*record.__struct_fields__) for record in (Request, Before, After, UsageLimit)
)
_words = attrgetter("unit", "kind", "risk", "outcome", "size")
_KNOWN_WORDS = (get_args(Unit), get_args(Kind), get_args(Risk), get_args(Outcome), (*get_args(Size), None))


def recognises(path: Path, head: bytes) -> bool:
    return family_of(path, head) == "histories"


class Reader(reader.Reader):
    def read(self, source: reader.Source, rows: Rows) -> None:
        add_records(read_records(source.path, source.skipped), rows)


def read_runs(paths: Iterable[StrPath], skipped: Skipped) -> list[Run]:
    """Each run once; of two copies the later wins."""
    records = (record for path in paths for record in read_records(path, skipped))
    return list({record.id: record for record in records if isinstance(record, Run)}.values())


def read_records(path: StrPath, skipped: Skipped) -> Iterator[Request | Run | UsageLimit]:
    for rows in read_rows(path, skipped):
        for row in rows:
            if row.record == "request" and row.id:
                yield Request(*_request(row))
            elif row.record == "run" and _is_run(row):
                before, after = Before(*_before(row)), After(*_after(row))
                yield Run(row.id, before, after, row.start_ns, row.end_ns, row.week, row.offset_s)
            elif row.record == "limit" and None not in _limit(row)[:4] and row.window_s and row.used_fraction >= 0:
                yield UsageLimit(*_limit(row))
            else:
                skipped.add(f"incomplete or misplaced {row.record} row", str(path))


def _is_run(row: Any) -> bool:
    timed = row.active_s is not None and 0 <= row.active_s <= MAX_SECONDS
    return bool(row.id) and timed and all(map(tuple.__contains__, _KNOWN_WORDS, _words(row)))
