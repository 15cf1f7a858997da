"""The parts of a page. Any string that is not `Html` is text, and is escaped where it is placed."""

import re
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import NamedTuple

import msgspec

from paceline.render.charts import Spec
from paceline.render.paths import path_parts
from paceline.render.remarks import short
from paceline.render.terminal import shown

MOST_BUTTONS = 6
"""More options than this go in a menu."""
ROWS_IN_VIEW = 15
LONGEST_CELL = 300
_FOLDERS = re.compile(r"(?<![^\s(])(?:[A-Za-z]:)?(?:[/\\](?:(?![,:;] )[^/\\()])+)+[/\\](?=\S)")
"""Of an absolute path within a sentence."""

Rows = Sequence[Sequence[object]]
"""The first is the heading."""


class Html(str):
    __slots__ = ()


class Tile(NamedTuple):
    label: str
    value: str
    detail: str = ""


def joined(parts: Iterable[object]) -> Html:
    return Html("".join(part if isinstance(part, Html) else escape(shown(part), quote=False) for part in parts))


def tag(name: str, /, *content: object, **attributes: object) -> Html:
    """`class_` is `class`, and `aria_label` is `aria-label`. An attribute that is `None` is left out."""
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(shown(value))}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Html(f"<{name}{written}>{joined(content)}</{name}>")


def heading(subject: str, answer: str, *context: str) -> Html:
    lines = (tag("p", _unbroken(line)) for line in context if line)
    return tag("header", tag("p", subject, class_="subject"), tag("h1", _unbroken(answer)), *lines)


def tiles(figures: Iterable[Tile]) -> Html:
    boxes = [
        tag("div", tag("dt", t.label), tag("dd", t.value, class_="value"), tag("dd", _unbroken(t.detail)))
        for t in figures
    ]
    return tag("dl", *boxes, class_="tiles") if boxes else Html()


def section(title: str, *content: str) -> Html:
    """Nothing, if it has no content."""
    return tag("section", tag("h2", title), *content) if any(content) else Html()


def beside(*sections: Html) -> Html:
    """In one row where there is room."""
    return tag("div", *sections, class_="beside") if any(sections) else Html()


def aside(text: str) -> Html:
    return tag("p", text, class_="aside") if text else Html()


def facts(rows: Iterable[tuple[str, str]]) -> Html:
    pairs = [
        joined([tag("dt", name), tag("dd", _unbroken(value.replace("   (", " (").replace("   ", ", ")))])
        for name, value in rows
    ]
    return tag("dl", *pairs, class_="facts") if pairs else Html()


def table(rows: Rows, left: int = 1) -> Html:
    """`left` columns hold names, and the rest figures."""
    if len(rows) < 2:
        return Html()
    head = tag("tr", *(tag("th", cell, scope="col") for cell in rows[0]))
    body = "\n".join(
        "<tr>" + "".join(f"<td>{escape(short(shown(c), LONGEST_CELL), quote=False)}" for c in row) for row in rows[1:]
    )
    whole = tag("table", tag("thead", head), tag("tbody", Html(body)), class_=f"names-{min(left, 4)}")
    size = aside(f"{len(rows) - 1:,} rows; the table scrolls.") if len(rows) > ROWS_IN_VIEW else ""
    return joined([tag("div", whole, class_="scroll", tabindex=0), size])


def chart(spec: Spec, caption: str, rows: Rows, left: int = 1, legend: Mapping[str, str] = {}) -> Html:
    """A chart over its table. `legend` gives each name's colour."""
    keys = [tag("li", tag("i", style=f"background:{colour}"), name) for name, colour in legend.items()]
    # With no "<" in it, no name can end the script or open a comment.
    data = msgspec.json.encode(spec).decode().replace("<", r"\u003c")
    return tag(
        "figure",
        tag("figcaption", caption),
        tag("ul", *keys, class_="legend") if len(keys) > 1 else "",
        tag("div", class_="chart", role="img", aria_label=caption),
        tag("script", Html(data), type="application/json"),
        tag("details", tag("summary", "Table"), table(rows, left)),
    )


def choice(name: str, options: Mapping[str, str], first: str | None = None) -> Html:
    """Shows one option's content at a time, and offers none that is empty. Choices of one name move together."""
    offered = {label: content for label, content in options.items() if content}
    if len(offered) < 2:
        return joined(offered.values())
    first = first if first in offered else next(iter(offered))
    if len(offered) > MOST_BUTTONS:
        entries = (tag("option", label, value=label, selected="" if label == first else None) for label in offered)
        control = tag("select", *entries, aria_label=name, autocomplete="off")
    else:
        buttons = (tag("button", label, value=label, aria_pressed=str(label == first).lower()) for label in offered)
        control = tag("div", *buttons, class_="buttons", role="group", aria_label=name)
    panels = (
        tag("div", content, data_option=label, hidden=None if label == first else "")
        for label, content in offered.items()
    )
    return tag("div", control, *panels, data_choice=name)


def notes(remarks: Iterable[str], skipped: Mapping[str, int] = {}, first_at: Mapping[str, str] = {}) -> Html:
    lines = [_FOLDERS.sub("", remark) for remark in remarks]
    for reason, number in skipped.items():
        place = f" (first at {last_name(first_at[reason])})" if reason in first_at else ""
        lines.append(f"Skipped: {number:,} × {reason}{place}.")
    return section("Notes", tag("ul", *(tag("li", line) for line in lines), class_="notes")) if lines else Html()


def _unbroken(text: str) -> Html:
    """Keeps each figure on one line with its unit."""
    parts = re.split(
        r"((?<![\d,.])\d[\d,.]{0,9} (?:h \d+ min|min \d+ s|tokens/s|tok/s|ms|s|min|h)\b|\d{4}-\d\d-\d\d)", text
    )
    return joined(tag("span", part) if at % 2 else part for at, part in enumerate(parts))


def last_name(path: str) -> str:
    """A page is sent to others, who need not learn its maker's folders."""
    return path_parts(path)[-1]
