"""The part of `report` that reads: from files to checked tables with each record once, and no prices or figures.

python benchmarks/read.py PATH
"""

import sys

from paceline.problems import Skipped
from paceline.sources.registry import find

skipped = Skipped()
[(family, found)] = find(sys.argv[1:], skipped).items()
if family == "traffic":
    from paceline.sources.traffic.gather import read_recordings

    read_recordings(found, skipped)
elif family == "benchmarks":
    from paceline.sources.benchmarks.runs import read_benchmarks

    read_benchmarks(found, skipped)
else:
    from paceline.jobs.histories.history import load_tables
    from paceline.jobs.histories.report_histories import COLUMNS

    load_tables(found, skipped, columns=COLUMNS)
