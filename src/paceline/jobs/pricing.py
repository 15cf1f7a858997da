"""Prices requests: the user's own prices first, then list prices, remembered between runs."""

import os
from collections.abc import Collection
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import msgspec

from paceline.facts.tariffs import Offer, Tariff
from paceline.files import StrPath, paceline_home, write_whole
from paceline.metrics.cost import Priced, price
from paceline.tables import RequestTable

DEFAULT_FILES = ("prices.json", "prices.csv")
CACHE_FILE = "list-prices.cache"


class _Cache(msgspec.Struct):
    edition: str
    tariffs: list[tuple[Offer, Tariff | None]]


def price_requests(requests: RequestTable, prices: StrPath | None = None, *, remember: bool = False) -> Priced:
    """`prices` is a file that adds to the one in paceline's home. Only `remember` writes anything."""
    files = [path for name in DEFAULT_FILES if os.path.exists(path := paceline_home() / name)]
    own_files: list[StrPath] = [*files, *([] if prices is None else [prices])]

    def price_list(offers: Collection[Offer]) -> dict[Offer, Tariff]:
        own = {}
        if own_files:
            from paceline.sources.own_prices import own_tariffs

            own = own_tariffs(own_files, offers)
        return _list_tariffs([offer for offer in offers if offer.model and offer not in own], remember) | own

    return price(requests, price_list)


def load_price_list() -> None:
    """Now, if it is sure to be needed later."""
    if not os.path.exists(paceline_home() / CACHE_FILE):
        import_module("paceline.sources.list_prices")


def _list_tariffs(offers: Collection[Offer], remember: bool) -> dict[Offer, Tariff]:
    """Importing genai-prices takes longer than all the rest of a report from the store."""
    path, edition = paceline_home() / CACHE_FILE, _edition()
    known: dict[Offer, Tariff | None] = {}
    with suppress(OSError, ValueError, msgspec.MsgspecError):
        cache = msgspec.json.decode(path.read_bytes(), type=_Cache)
        known = dict(cache.tariffs) if cache.edition == edition else {}
    if new := [offer for offer in offers if offer not in known]:
        from paceline.sources.list_prices import list_tariff

        known |= {offer: list_tariff(offer) for offer in new}
        if remember:
            with suppress(OSError, UnicodeError):
                write_whole(path, msgspec.json.encode(_Cache(edition, list(known.items()))))
    return {offer: tariff for offer in offers if (tariff := known[offer])}


def _edition() -> str:
    """Changes with the library's data or our reading of it. `importlib.metadata` would cost much of what is saved."""
    library = find_spec("genai_prices")
    data = [Path(library.origin).with_name("data.py")] if library and library.origin else []
    files = [*data, Path(__file__).parents[1] / "sources/list_prices.py"]
    return " ".join(f"{status.st_size}:{status.st_mtime_ns}" for status in map(os.stat, files))
