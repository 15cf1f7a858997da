"""Write the parts of README.md and docs/ that come from the product, or check that they are current.

python tools/docs.py [--check]
"""

import argparse
import inspect
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import paceline
from paceline.cli.main import COMMANDS, build_parser

ROOT = Path(__file__).resolve().parent.parent
DURATIONS = ROOT.parent / "shared/data/durations"
BACKTESTS = {"docs": DURATIONS / "agentpace", "docs/backtest-people": DURATIONS / "public-runs.csv"}
PAGES = ("README.md", "docs/commands.md", "docs/api.md")
BLOCK = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
HEADLINES = {
    "`aggregate`, 20,000 AIPerf requests": r"aggregate\W+20,000 rows .*DuckDB",
    "`report`, 1 GB of Claude Code history": r"report PATH\W+Claude Code, 1 GB .*ccusage",
    "The same again, from the store": r"repeat \W?report.*ccusage",
    "`proxy`, 64 connections, one core": r"proxy.*64 connections.*0\.3\.0",
    "`estimate`, 10 tasks": r"estimate\W+10 tasks, no history",
}


def run(*words: object) -> str:
    with tempfile.TemporaryDirectory() as home:
        env = {name: value for name, value in os.environ.items() if name.startswith(("SYSTEMROOT", "OPENBLAS"))}
        env |= {"HOME": home, "USERPROFILE": home, "PACELINE_HOME": home, "PYTHONUTF8": "1"}
        command = [sys.executable, "-m", "paceline", *map(str, words)]
        return subprocess.check_output(command, cwd=ROOT, env=env, encoding="utf-8")


def output() -> Iterator[str]:
    yield "```console"
    for words, paragraphs in [(("report", "examples/aiperf"), 2), (("estimate", "examples/plan.json"), 1)]:
        yield f"$ paceline {' '.join(words)}"
        yield "\n\n".join(run(*words).split("\n\n")[:paragraphs]) + "\n..."
    yield "```"


def speed() -> Iterator[str]:
    table = (ROOT / "docs/performance.md").read_text("utf-8").splitlines()
    yield "| Job | Paceline | Beside | Ratio |\n|---|--:|---|--:|"
    for title, pattern in HEADLINES.items():
        cells = next(row for row in table if re.search(pattern, row)).split(" | ")
        yield f"| {title} | {cells[2]} | {cells[4]} | {cells[5]} |"


def forecasts() -> Iterator[str]:
    runs, people = (json.loads((ROOT / folder / "backtest.json").read_text("utf-8"))["units"] for folder in BACKTESTS)
    time, whole = runs["subagent"]["splits"]["time"], runs["subagent"]["splits"]["whole sessions"]
    rows = [
        ("A sub-agent run, before its session", time, "pre-run", "by_session", "1,047"),
        ("The same, learning within the session", time, "in-session", "by_session", "-"),
        ("A whole session, up front", whole, "up front", "by_session", "19,720"),
        ("The rest of a session, from half-way", whole, "half-way", "by_session", "-"),
        (
            "A turn, by a person left out of the fit",
            people["turn"]["splits"]["contributor"],
            "in-session",
            "by_run",
            "-",
        ),
    ]
    yield "| Forecast | Pinball loss, s | agentpace's published | P80 held |\n|---|--:|--:|--:|"
    for title, split, track, weighting, published in rows:
        score = split["tracks"][track][weighting]["random effects"]
        yield f"| {title} | {score['pinball']:,.0f} | {published} | {score['coverage80']:.0%} |"


def commands() -> Iterator[str]:
    parsers = build_parser(list(COMMANDS))._subparsers._group_actions[0].choices
    for name, parser in parsers.items():
        yield f"\n## {name}\n\n{COMMANDS[name][0].upper()}{COMMANDS[name][1:]}.\n\n| Argument | Meaning |\n|---|---|"
        for action in parser._actions:
            if action.dest != "help" and action.help != argparse.SUPPRESS:
                value = action.metavar or ("|".join(action.choices) if action.choices else action.dest.upper())
                spelling = " ".join([", ".join(action.option_strings), "" if action.nargs == 0 else value]).strip()
                meaning = (action.help or "") % vars(action)
                yield "| " + " | ".join(cell.replace("|", r"\|") for cell in (f"`{spelling}`", meaning)) + " |"


def functions() -> Iterator[str]:
    yield "| Function | Returns | Does |\n|---|---|---|"
    for name in sorted(paceline.__all__):
        if inspect.isfunction(function := getattr(paceline, name)):
            signature = inspect.signature(function)
            bare = [p.replace(annotation=p.empty, default=p.empty) for p in signature.parameters.values()]
            returns = re.sub(r"\w+\.", "", inspect.formatannotation(signature.return_annotation).strip("'"))
            returns = re.sub(r"Iterator\[(\w+)\]", r"with … as \1", returns).replace(" as None", "")
            summary = " ".join(inspect.getdoc(function).split("\n\n")[0].split())
            yield f"| `{name}{inspect.Signature(bare)}` | `{returns}` | {summary} |"


def filled(page: str) -> str:
    writers = {writer.__name__: writer for writer in (output, speed, forecasts, commands, functions)}
    return BLOCK.sub(lambda block: block[1] + "\n".join(writers[block[2]]()) + "\n" + block[3], page)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    check = parser.parse_args().check
    if DURATIONS.is_dir():
        for folder, data in BACKTESTS.items():
            run("backtest", "--data", data, "--out", folder, *["--check"] * check)
    else:
        print("../shared is absent, so the backtests are taken as they stand", file=sys.stderr)
    stale = []
    for name in PAGES:
        old = (ROOT / name).read_text("utf-8")
        if (new := filled(old)) != old:
            stale.append(name)
            if not check:
                (ROOT / name).write_text(new, "utf-8")
    if stale and check:
        print(f"out of date, so run `make docs`: {', '.join(stale)}", file=sys.stderr)
    return int(check and bool(stale))


if __name__ == "__main__":
    sys.exit(main())
