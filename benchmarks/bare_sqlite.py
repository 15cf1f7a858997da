"""The cost of fetching and parsing a database's JSON on every core. It prints the seconds taken.

python benchmarks/bare_sqlite.py DATABASE TABLE.COLUMN=MODULE:STRUCT...
"""

import multiprocessing
import os
import sqlite3
import sys
import time
from pkgutil import resolve_name

import msgspec

CORES = os.cpu_count() or 1
SHAPES = {place: resolve_name(shape) for place, shape in (word.split("=") for word in sys.argv[2:])}


def decode_share(share: int) -> None:
    db = sqlite3.connect(sys.argv[1])
    for place, shape in SHAPES.items():
        (table, column), decode = place.split("."), msgspec.json.Decoder(shape).decode
        step = db.execute(f"SELECT max(rowid) FROM {table}").fetchone()[0] // CORES + 1
        query = f"SELECT CAST({column} AS BLOB) FROM {table} WHERE rowid >= ? AND rowid < ?"
        for (data,) in db.execute(query, (share * step, (share + 1) * step)):
            try:  # noqa: SIM105 - `suppress` would add to the time
                decode(data)
            except msgspec.ValidationError:
                pass


if __name__ == "__main__":
    began = time.perf_counter()
    with multiprocessing.get_context("fork").Pool(CORES) as pool:
        pool.map(decode_share, range(CORES))
    print(time.perf_counter() - began)
