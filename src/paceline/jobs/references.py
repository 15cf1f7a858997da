"""Finds what the user means by part of an id."""

from collections.abc import Collection

from paceline.problems import Refused


def id_named(ref: str, ids: Collection[str], noun: str, listing: str) -> str:
    """The id that is `ref` or begins with it, or for `last` the last. `listing` is the command that shows them."""
    typed = ref.strip().lower()
    if typed == "last":
        named = list(ids)[-1:]
    else:
        named = [id for id in ids if typed and id.lower().startswith(typed)]
        named = [id for id in named if id.lower() == typed] or named
    if len(named) != 1:
        subject = f"{len(named):,} {noun}s match" if named else f"no {noun} matches"
        raise Refused(f"{subject} {ref[:60]!r}; see `paceline {listing}`")
    return named[0]
