"""Recorded live traffic."""

from paceline.sources.formats import Format

FORMATS: tuple[Format, ...] = ()
