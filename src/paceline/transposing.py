"""Many Structs as one list for each field. No NumPy, since hooks use it too."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import reduce
from itertools import count
from operator import iadd, itemgetter
from typing import Any, NamedTuple, TypeVar

from msgspec import Struct
from msgspec.structs import astuple

H = TypeVar("H", bound=Hashable)


class Fields(NamedTuple):
    length: int
    values: dict[str, list[Any]]
    """Without the fields that hold only their default."""

    def of(self, name: str, default: object = None) -> list[Any]:
        return self.values.get(name) or [default] * self.length


def by_field(structs: Sequence[Struct], kind: type[Struct] | None = None) -> dict[str, list[Any]]:
    """All are of one `kind`, which need be given only if there may be none."""
    names = (kind or structs[0]).__struct_fields__
    # Slicing one flat list takes a third of the time of a pass for each field.
    cells: list[Any] = reduce(iadd, map(astuple, structs), [])
    if len(cells) != len(names) * len(structs):
        raise TypeError("the records are not all of one type")
    return {name: cells[place :: len(names)] for place, name in enumerate(names)}


def fields_in_use(structs: Sequence[Struct]) -> Fields:
    """Their fields with defaults come last, and no default is made by a factory."""
    if not structs:
        return Fields(0, {})
    values = by_field(structs)
    for name, default in zip(
        reversed(structs[0].__struct_fields__), reversed(structs[0].__struct_defaults__), strict=False
    ):
        if only(default, values[name]):
            del values[name]
    return Fields(len(structs), values)


def only(value: object, values: Sequence[Any]) -> bool:
    """Whether there is no other. Most lists that have one are told by their ends."""
    return not values or (values[0] == value == values[-1] and values.count(value) == len(values))


def coded(values: Sequence[H]) -> tuple[Sequence[int], list[H]]:
    """Each value's place among the distinct ones, and those in the order of their first use."""
    if len(values) < 2:
        return [0] * len(values), list(values)
    places: defaultdict[H, int] = defaultdict(count().__next__)
    return itemgetter(*values)(places), list(places)
