"""CSV as spreadsheets save it: any usual separator, with titles above the header and empty rows."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from itertools import islice
from typing import TextIO

from paceline.files import StrPath
from paceline.problems import Refused
from paceline.sources.compression import open_bytes

SEPARATORS = ",;\t|"
MAX_TITLE_LINES = 20
MAX_CELL_CHARS = 1 << 24
MAX_LINE_CHARS = 1 << 26


def column_name(heading: str) -> str:
    """`Cache Read` and `cache-read` are `cache_read`."""
    return re.sub(r"[\s_-]+", "_", heading.strip().lower())


class CsvTable:
    """The rows that are not blank, under the first line that has every `required` column."""

    def __init__(self, path: StrPath, required: Collection[str]) -> None:
        self.path = path
        self._required = required
        self.separator = ","
        self.columns: list[str] = []
        self.line = 0
        """Where the row last read ends."""

    def __iter__(self) -> Iterator[list[str] | None]:
        """Each row's cells, or `None` for a row that has more or fewer than the header."""
        csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARS))
        with open_bytes(self.path) as stream, io.TextIOWrapper(stream, "utf-8-sig", newline="") as text:  # type: ignore[type-var]
            try:
                self._find_header(lines := self._bounded(text))
                above, rows = self.line, csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)
                width = len(self.columns)
                for cells in rows:
                    self.line = above + rows.line_num
                    if any(map(str.strip, cells)):
                        fits = len(cells) == width or (len(cells) > width and not "".join(cells[width:]).strip())
                        yield cells if fits else None
            except UnicodeError:
                raise Refused(f"{self.path}: not UTF-8 text; save it as CSV UTF-8") from None
            except csv.Error as error:
                raise Refused(f"{self.path}:{self.line + 1}: not valid CSV ({error})") from None

    def _bounded(self, text: TextIO) -> Iterator[str]:
        while line := text.readline(MAX_LINE_CHARS):
            if len(line) == MAX_LINE_CHARS:
                raise Refused(f"{self.path}:{self.line + 1}: a line of over {MAX_LINE_CHARS >> 20} million characters")
            yield line

    def _find_header(self, lines: Iterator[str]) -> None:
        for self.line, line in enumerate(islice(lines, MAX_TITLE_LINES), 1):
            for self.separator in SEPARATORS:
                cells = next(
                    csv.reader([line.rstrip(f"{self.separator}\r\n")], delimiter=self.separator, skipinitialspace=True),
                    [],
                )
                self.columns = [column_name(cell) for cell in cells]
                if set(self.columns).issuperset(self._required):
                    if twice := [name for name in self.columns if name and self.columns.count(name) > 1]:
                        raise Refused(f"{self.path}:{self.line}: two columns are named {twice[0][:40]}")
                    return
        raise Refused(f"{self.path}: no header row with the columns {', '.join(self._required)}")
