"""Load generators' results."""

from paceline.sources.formats import Format

FORMATS: tuple[Format, ...] = ()
