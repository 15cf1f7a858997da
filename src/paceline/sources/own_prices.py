"""A user's own prices, as JSON or CSV. Anything doubtful is refused: a price misread looks like any other."""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from paceline.facts.tariffs import DOLLARS_PER, Offer, Rates, Tariff
from paceline.files import StrPath
from paceline.problems import Refused
from paceline.sources.csv_table import CsvTable, column_name

MAX_BYTES = 16 << 20
MAX_NUMBER = 10**9
ABOVE = "above_tokens"
_KEYS = (*DOLLARS_PER, ABOVE)
_IGNORED = ("note", "notes", "comment", "comments", "source")
_UNITS = r"(?:_tokens)?(?:_mtok|_kcount|_per_mtok|_per_million)?$"
_SYNONYMS = {"web_searches": "web_search", "requests": "request", "output_reasoning": "reasoning", "above": ABOVE}
"""With `_UNITS`, these let genai-prices' own keys be used."""

Entry = tuple[str, str, Mapping[str, Any]]
"""A place, a model and its prices."""


def own_tariffs(paths: Sequence[StrPath], offers: Collection[Offer]) -> dict[Offer, Tariff]:
    """A later file's model replaces an earlier file's. A name also stands for its dated releases."""
    prices = {name: rates for path in paths for name, rates in read_prices(path).items()}
    tariffs = {}
    for offer in offers:
        undated = offer._replace(model=re.sub(r"[-@]20\d\d-?\d\d-?\d\d$", "", offer.model or ""))
        if offer.model and (rates := prices.get(_plain(offer.label)) or prices.get(_plain(undated.label))):
            tariffs[offer] = Tariff([[rates]], own=True)
    return tariffs


def read_prices(path: StrPath) -> dict[str, Rates]:
    with open(Path(path).expanduser(), "rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise Refused(f"{path}: a prices file can be at most {MAX_BYTES >> 20} MiB")
    is_json = str(path).lower().endswith(".json") or content.lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b"{", b"["))
    steps: dict[str, dict[int, dict[str, float]]] = {}
    for place, model, written in _json_entries(path, content) if is_json else _csv_entries(path):
        prices = _prices(place, written)
        above = int(prices.pop(ABOVE, 0))
        if steps.setdefault(_plain(model), {}).setdefault(above, prices) != prices:
            raise Refused(f"{place}: {model[:60]} is priced twice")
    if not steps:
        raise Refused(f"{path}: no prices in this file")
    return {model: _rates(f"{path}: {model[:60]}", by_threshold) for model, by_threshold in steps.items()}


def _json_entries(path: StrPath, content: bytes) -> Iterator[Entry]:
    def once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        members: dict[str, Any] = {}
        for key, value in pairs:
            if members.setdefault(key, value) is not value:
                raise Refused(f"{path}: {key[:60]} is given twice")
        return members

    try:
        tree = json.loads(content, object_pairs_hook=once_each)
    except json.JSONDecodeError as error:
        raise Refused(f"{path}:{error.lineno}:{error.colno}: not valid JSON ({error.msg})") from None
    except (ValueError, RecursionError):
        raise Refused(f"{path}: not valid JSON") from None
    misshapen = Refused(
        f'{path}: write prices as {{"MODEL": {{"input": 3, "output": 15}}}}, in dollars a million tokens'
    )
    if not isinstance(tree, dict):
        raise misshapen
    for model, entries in tree.items():
        for entry in entries if isinstance(entries, list) else [entries]:
            if not isinstance(entry, dict):
                raise misshapen
            yield f"{path}: {model[:60]}", model, entry


def _csv_entries(path: StrPath) -> Iterator[Entry]:
    table = CsvTable(Path(path).expanduser(), ["model"])
    rows = [(f"{path}:{table.line}", cells) for cells in table]
    decimal_commas = any(re.fullmatch(r"\W*\d+,\d\d?\W*", cell) for _, cells in rows for cell in cells or ())
    for place, cells in rows:
        if cells is None:
            raise Refused(f"{place}: this row does not have the header's {len(table.columns)} cells")
        row = {name: cell.strip() for name, cell in zip(table.columns, cells, strict=False) if cell.strip()}
        if not (model := row.pop("model", None)):
            raise Refused(f"{place}: no model is named")
        for name, cell in row.items():
            if decimal_commas and _kind(name) != ABOVE and re.fullmatch(r"\W*[1-9]\d{0,2}\.\d{3}\W*", cell):
                raise Refused(f"{place}: the point in {cell} can be read two ways in a file with decimal commas")
        # Words in a column of the user's own are a note. Numbers there may be a misspelt price.
        yield place, model, {name: cell for name, cell in row.items() if _kind(name) in _KEYS or not cell[0].isalpha()}


def _kind(heading: str) -> str:
    name = re.sub(_UNITS, "", column_name(heading), count=1)
    return _SYNONYMS.get(name, name)


def _prices(place: str, written: Mapping[str, Any]) -> dict[str, float]:
    prices = {}
    for heading, value in written.items():
        kind = _kind(heading)
        if kind in _IGNORED or value is None:
            continue
        if kind not in _KEYS:
            raise Refused(f"{place}: unknown price {heading[:40]!r}; the keys are {', '.join(_KEYS)}")
        if kind in prices:
            raise Refused(f"{place}: {kind} is given twice")
        prices[kind] = _number(f"{place}: {heading[:40]}", value, whole=kind == ABOVE)
    if "input" not in prices or "output" not in prices:
        raise Refused(f"{place}: both an input and an output price are needed")
    return {"reasoning": prices["output"], **prices}


def _number(place: str, value: object, whole: bool) -> float:
    text = re.sub(r"^(?:US)?\$|(?:\$|USD)$", "", "".join(str(value).split()))
    if whole and re.fullmatch(r"\d{1,3}(?:[,.']\d{3})+", text):
        text = re.sub(r"\D", "", text)
    elif re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise Refused(f"{place}: the comma in {text} can be read two ways; write it with a point or with none")
    if not re.fullmatch(r"(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)?", text):
        raise Refused(f"{place}: {str(value)[:40]!r} is not a {'count' if whole else 'price in US dollars'}")
    if (number := float(text.replace(",", "."))) > MAX_NUMBER:
        raise Refused(f"{place}: more than {MAX_NUMBER:,}")
    return number


def _rates(place: str, by_threshold: Mapping[int, Mapping[str, float]]) -> Rates:
    if 0 not in by_threshold:
        raise Refused(f"{place}: prices without {ABOVE} are needed too, for shorter prompts")
    if any(prices.keys() != by_threshold[0].keys() for prices in by_threshold.values()):
        raise Refused(f"{place}: give the same kinds of price for every prompt length")
    return {kind: [(above, by_threshold[above][kind]) for above in sorted(by_threshold)] for kind in by_threshold[0]}


def _plain(name: str) -> str:
    """Sellers write one model as `claude-opus-4.5` and `claude-opus-4-5`."""
    return "".join(name.lower().split()).replace(".", "-")
