"""Start-up, which every command pays."""

from collections.abc import Iterator

from harness import IMPORT_NUMPY, PACELINE, PYTHON, Command, Row, row, time_in_turn

JOBS = {
    "--help": (PACELINE, "--help"),
    "report --help": (PACELINE, "report", "--help"),
    "completion bash": (PACELINE, "completion", "bash"),
    "import paceline": (PYTHON, "-c", "import paceline"),
}


def rows() -> Iterator[Row]:
    numpy, *ours = time_in_turn(Command(IMPORT_NUMPY), *map(Command, JOBS.values()), runs=11)
    for job, timing in zip(JOBS, ours, strict=True):
        yield row(job, "none", timing, "import numpy", numpy, **({"at_most": 1.5} if "--help" in job else {}))
