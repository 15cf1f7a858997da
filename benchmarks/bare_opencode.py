"""The cost of fetching and parsing an OpenCode database's rows on every core. It prints the seconds taken."""

import multiprocessing
import os
import sqlite3
import sys
import time

import msgspec

from paceline.sources.histories.opencode_session import Message, Part

CORES = os.cpu_count() or 1


def decode_share(share: int) -> None:
    db = sqlite3.connect(sys.argv[1])
    for table, shape in (("message", Message), ("part", Part)):
        decode = msgspec.json.Decoder(shape).decode
        step = db.execute(f"SELECT max(rowid) FROM {table}").fetchone()[0] // CORES + 1
        query = f"SELECT CAST(data AS BLOB) FROM {table} WHERE rowid >= ? AND rowid < ?"
        for (data,) in db.execute(query, (share * step, (share + 1) * step)):
            decode(data)


if __name__ == "__main__":
    began = time.perf_counter()
    with multiprocessing.get_context("fork").Pool(CORES) as pool:
        pool.map(decode_share, range(CORES))
    print(time.perf_counter() - began)
