"""Forecast how long a plan, or one task, will take.

  paceline estimate --example
  paceline estimate plan.json --deadline 2h
  paceline estimate --kind bugfix --model claude-opus-5-5

A plan is JSON, and what it leaves out is averaged over:

  {"agent_cap": 2, "tasks": [{"id": "store", "kind": "feature"},
                             {"id": "check", "kind": "review", "depends_on": ["store"]}]}

It learns from a shipped prior and your agents' histories or, with --data, from those runs alone.
"""

from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Mapping
from typing import Any

from paceline.cli.output import add_html_flag, add_json_flag, answer
from paceline.words.agent_types import KINDS, RISKS

TASK_FLAGS = {
    "kind": ", ".join(KINDS),
    "risk": ", ".join(RISKS),
    "unit": "subagent (the default) for delegated work, or turn for one prompt",
    "model": "such as claude-opus-5-5",
    "effort": "low, medium, high, xhigh or max; null for a run that records none",
    "harness": "such as claude-code or codex",
    "agent_type": "such as Explore",
    "project": "take what is left out from this project's runs",
    "session": "learn from this session's runs so far",
    "size": "na, S, M, L or XL; needs --use-size",
    "elapsed": "how long it has been running, such as 5m",
}


def add_arguments(parser: ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument("plan", nargs="?", metavar="PLAN", help="a plan file, or - for standard input")
    source.add_argument("--example", action="store_true", help="forecast the example plan")
    add_json_flag(parser)
    add_html_flag(parser)
    parser.add_argument("--data", action="append", default=[], metavar="PATH", help="learn from these runs alone")
    parser.add_argument("--deadline", metavar="WHEN", help="the chance of finishing within 2h, or by 17:30")
    parser.add_argument("--agent-cap", type=int, metavar="N", help="agents at once, in place of the plan's")
    parser.add_argument("--use-size", action="store_true", help="take each task's size at its word")
    parser.add_argument("--draws", type=int, metavar="N", help="simulations (default: 4,000; fewer for long plans)")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="of the simulations (default: 0)")
    parser.add_argument("--record", action="store_true", help="keep the forecast, for `paceline score`")
    parser.add_argument("--quoted", metavar="TEXT", help="record it with someone's timeline, such as '2-3 weeks'")
    add_task_flags(parser, "one task, in place of a plan", TASK_FLAGS)


def add_task_flags(parser: ArgumentParser, title: str, meanings: Mapping[str, str]) -> None:
    task = parser.add_argument_group(title)
    for name, meaning in meanings.items():
        task.add_argument(
            f"--{name.replace('_', '-')}", default=SUPPRESS, metavar=name.split("_")[-1].upper(), help=meaning
        )


def task_given(args: Namespace) -> dict[str, Any]:
    return {name: None if value == "null" else value for name, value in vars(args).items() if name in TASK_FLAGS}


def run(args: Namespace) -> int:
    from paceline.jobs.forecasts.estimate import EXAMPLE, estimate
    from paceline.render.estimate import estimate_text

    result = estimate(
        EXAMPLE if args.example else args.plan,
        data=args.data,
        deadline=args.deadline,
        agent_cap=args.agent_cap,
        use_size=args.use_size,
        draws=args.draws,
        seed=args.seed,
        html=args.html,
        **task_given(args),
    )
    if args.record or args.quoted is not None:
        from msgspec.structs import asdict

        from paceline.jobs.forecasts.record_forecast import record_forecast
        from paceline.render.score import recorded_text

        entry = record_forecast(result, quoted=args.quoted)
        both = {"id": entry.id, **asdict(result), "recorded": entry}
        answer(args, both, lambda _: f"{estimate_text(result)}\n\n{recorded_text(entry)}")
    else:
        answer(args, result, estimate_text)
    return 0
