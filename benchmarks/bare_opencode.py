"""The cost of fetching and parsing an OpenCode database's rows. It prints the seconds taken."""

import sqlite3
import sys
import time

import msgspec

from paceline.sources.histories.opencode_session import Message, Part

began = time.perf_counter()
db = sqlite3.connect(sys.argv[1])
for table, shape in (("message", Message), ("part", Part)):
    decode = msgspec.json.Decoder(shape).decode
    for (data,) in db.execute(f"SELECT CAST(data AS BLOB) FROM {table}"):
        decode(data)
print(time.perf_counter() - began)
