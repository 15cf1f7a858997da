"""NeMo Evaluator 0.2's files, made by hand."""

import json
import sqlite3
from contextlib import closing
from hashlib import sha256


def cache_key(body):
    return sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()


def write_cache(folder, entries):
    """A value that is a `str` names a file."""
    folder.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(folder / "cache.db")) as database, database:
        database.execute(
            "CREATE TABLE Cache (rowid INTEGER PRIMARY KEY, key BLOB, store_time REAL, filename TEXT, value BLOB)"
        )
        for key, value in entries.items():
            stored = (
                (value, None)
                if isinstance(value, str)
                else (None, value if isinstance(value, bytes) else json.dumps(value))
            )
            database.execute("INSERT INTO Cache (key, filename, value) VALUES (?, ?, ?)", (key, *stored))


def row(prompt, made):
    counts = {"prompt_tokens": prompt, "completion_tokens": made, "total_tokens": prompt + made}
    return {
        "timestamp": 1.7e9,
        "status_code": 200,
        "run_id": 0,
        "finish_reason": "stop",
        "tool_calls_count": 0,
        **counts,
    }


def aggregate(count, keys=(), **more):
    stats = {
        "count": count,
        "successful_count": count,
        "status_codes": {"200": count},
        "last_request_time": 1.7e9,
        **more,
    }
    return {
        "interceptor_state": {
            "run_ids": [{"run_id": 0, "start": "2023-11-14T22:00:00"}],
            "aggregated_stats": stats,
            "seen_cache_keys": list(keys),
        }
    }
