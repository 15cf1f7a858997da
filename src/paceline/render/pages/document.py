"""Wraps content as one file that needs no network and is allowed none."""

from base64 import b64encode
from hashlib import sha256
from pathlib import Path

from paceline.render.pages.markup import Html, tag

OPENING = '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n<meta name="generator" content="paceline">\n'
_LIBRARY = '<script type="module" id="vega">'
BUILT_LIBRARY = Path(__file__).with_name("vega.js")


def document(title: str, *content: str) -> str:
    library, script = _library(), _file("page.js")
    hashes = " ".join(f"'sha256-{b64encode(sha256(code.encode()).digest()).decode()}'" for code in (library, script))
    policy = f"default-src 'none'; script-src {hashes}; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"
    lines = [
        f'{OPENING}<meta http-equiv="Content-Security-Policy" content="{policy}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        tag("title", title),
        tag("style", Html(_file("page.css"))),
        tag("main", Html("\n".join(filter(None, content)))),
        tag("footer", "Made with paceline. Charts by Vega-Lite."),
        tag("div", id="tip", hidden=""),
        f"<!--\n{_file('vega-licences.txt')}-->",
        f"{_LIBRARY}{library}</script>",
        tag("script", Html(script), type="module"),
        "</html>\n",
    ]
    return "\n".join(lines)


def without_library(page: str) -> str:
    """What is left to compare, since two installations may hold different releases of the chart library."""
    before, _, rest = page.partition("<title>")[2].partition(_LIBRARY)
    return before + rest.partition("</script>")[2]


def _file(name: str) -> str:
    return Path(__file__).with_name(name).read_text("utf-8")


def _library() -> str:
    """The build leaves it here; a checkout that was never installed has to bundle it each time."""
    if BUILT_LIBRARY.is_file():
        return BUILT_LIBRARY.read_text("utf-8")
    import vl_convert

    return vl_convert.javascript_bundle()  # type: ignore[call-arg]
