"""``python -m paceline``."""

import sys

from paceline.cli.main import program

if __name__ == "__main__":
    sys.exit(program())
