"""Print a completion script for your shell.

paceline completion bash > ~/.local/share/bash-completion/completions/paceline
"""

from argparse import ArgumentParser, Namespace

import shtab

from paceline.cli.main import COMMANDS, build_parser


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("shell", choices=shtab.SUPPORTED_SHELLS)


def run(args: Namespace) -> int:
    print(shtab.complete(build_parser(list(COMMANDS)), args.shell))
    return 0
