"""Show which benchmark configuration wins, and whether a difference is more than noise.

RESULT is a compact result, an array of them, or an AIPerf, GuideLLM or `vllm bench serve` result
or folder. Each run of a sweep is a point; repeated runs are one point with an interval.
"""

from argparse import ArgumentParser, Namespace

from paceline.cli.output import add_html_flag, add_json_flag, answer
from paceline.problems import Refused

_OPTIONS = ("axis", "percentile", "policy", "throughput", "curve", "baseline", "model", "dataset", "mixed", "html")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="RESULT", help="files or folders to compare")
    add_json_flag(parser)
    add_html_flag(parser)
    parser.add_argument("--markdown", action="store_true", help="print Markdown, for a pull request")
    parser.add_argument(
        "--gpus", action="append", default=[], metavar="[NAME=]N", help="GPUs of raw runs: all, or a run or folder"
    )
    frontier = parser.add_argument_group("the frontier")
    frontier.add_argument("--axis", help="e2e_norm_intvty (default, where results have it), intvty, e2el or ttft")
    frontier.add_argument("--percentile", default="90", metavar="P", help="50, 75, 90 (default), 95 or mean")
    frontier.add_argument("--policy", default="per-axis", help="per-axis (default), winners or intersection")
    frontier.add_argument("--throughput", default="total", metavar="TOKENS", help="total (default) or output")
    between = parser.add_argument_group("between configurations")
    between.add_argument(
        "--at", action="append", default=[], metavar="X", help="read throughput at these values of the axis"
    )
    between.add_argument("--curve", default="cubic", help="between points: cubic (default) or linear")
    between.add_argument("--group-by", default="", metavar="KEYS", help="what makes a configuration, such as hw,tp")
    between.add_argument(
        "--baseline", metavar="NAME", help="give every point's difference from this one, by name or path"
    )
    which = parser.add_argument_group("which results")
    which.add_argument("--model", metavar="NAME", help="only this model, by name or InferenceX prefix")
    which.add_argument("--dataset", metavar="NAME", help="only this dataset")
    which.add_argument("--mixed", action="store_true", help="allow several models or datasets")


def run(args: Namespace) -> int:
    from paceline.jobs.benchmarks.compare import compare
    from paceline.render.comparison import comparison_markdown, comparison_text

    if args.json and args.markdown:
        raise Refused("choose --json or --markdown, not both")
    options = {name: getattr(args, name) for name in _OPTIONS}
    result = compare(*args.paths, at=_values(args.at), gpus=_counts(args.gpus), group_by=args.group_by, **options)
    answer(args, result, comparison_markdown if args.markdown else comparison_text)
    return 0


def _values(words: list[str]) -> list[float]:
    try:
        return [float(value) for word in words for value in word.split(",")]
    except ValueError:
        raise Refused(f"--at {' '.join(words)}: give numbers, in tokens a second or seconds, such as 20,40") from None


def _counts(words: list[str]) -> dict[str, int]:
    try:
        pairs = [part.rpartition("=") for word in words for part in word.split(",")]
        counts = {name.strip(): int(count) for name, _, count in pairs}
    except ValueError:
        raise Refused(f"--gpus {' '.join(words)}: give a whole number, or NAME=NUMBER") from None
    if len(counts) < len(pairs):
        raise Refused(f"--gpus {' '.join(words)}: two counts for the same runs; name each, as in a=4,b=8")
    return counts
