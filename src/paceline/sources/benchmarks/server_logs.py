"""The KV-cache capacity that vLLM and SGLang print as they start."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from paceline.facts.server_readings import Pool, ServerLog
from paceline.problems import Skipped
from paceline.sources.compression import SUFFIXES, is_compressed, open_bytes, plain_name
from paceline.sources.jsonl import BLOCK_BYTES

MAX_LOG_BYTES = 64 << 20

_VLLM_SIZE = re.compile(r"GPU KV cache size:\s*(\d[\d,]{0,19})\s*tokens")
_VLLM_TAG = re.compile(r"\((EngineCore(?:_DP\d+)?)\s+pid=\d+\)")
_SGLANG_SIZE = re.compile(r"\bmax_total_num_tokens=(\d{1,15})\b")
_SGLANG_TAG = re.compile(r"\bDP\d+\b")
_SGLANG_LATER_RANK = re.compile(r"\b[TP]P0*[1-9]\d*\b")
_DP_SIZE = re.compile(r"\bdp_size=(\d{1,6})\b")
_MARKS = (b"GPU KV cache size:", b"max_total_num_tokens=", b"dp_size=")


def find_server_logs(result_dir: Path, parents: int) -> list[Path]:
    """`server.log`, and the workers' logs there and in some parents of the path as written; each once."""
    paths = [result_dir / f"server.log{suffix}" for suffix in ("", *SUFFIXES)]
    for folder in (result_dir, *result_dir.parents[:parents]):
        paths += sorted(path for path in folder.glob("watchtower-*") if plain_name(path.name).endswith(".out"))
    found: dict[tuple[str, str], Path] = {}
    for path in filter(os.path.isfile, paths):
        folder_name, name = os.path.split(os.path.realpath(path))
        found.setdefault((folder_name, plain_name(name)), path)
    return list(found.values())


def read_server_log(path: Path, skipped: Skipped) -> ServerLog:
    log = ServerLog(is_worker=plain_name(path.name) != "server.log", pools=[], dp_size=None)
    try:
        for line in _marked_lines(path):
            if log.dp_size is None and (size := _DP_SIZE.search(line)):
                log.dp_size = int(size[1])
            if (pool := _vllm_pool(line) or _sglang_pool(line)) and pool.tokens:
                log.pools.append(pool)
    except OSError as error:
        skipped.add(f"unreadable server log ({error.strerror})", str(path))
    return log


def _marked_lines(path: Path) -> Iterator[str]:
    left = MAX_LOG_BYTES
    with open_bytes(path) as stream:
        read = stream.read1 if is_compressed(path) else stream.read  # `read1` keeps what precedes any damage
        while block := read(min(BLOCK_BYTES, left)):
            block += stream.readline(left - len(block))
            left -= len(block)
            block = block.replace(b"\0", b"")
            if any(mark in block for mark in _MARKS):
                for line in block.splitlines():
                    if any(mark in line for mark in _MARKS):
                        yield line.decode(errors="replace")


def _vllm_pool(line: str) -> Pool | None:
    if not (size := _VLLM_SIZE.search(line)):
        return None
    tag = _VLLM_TAG.search(line)
    tokens = int(size[1].replace(",", ""))
    return Pool("vllm", tokens, tag[1], line[tag.start() :], True) if tag else Pool("vllm", tokens, None, line, False)


def _sglang_pool(line: str) -> Pool | None:
    if not (size := _SGLANG_SIZE.search(line)):
        return None
    tag = _SGLANG_TAG.search(line)
    if not tag and _SGLANG_LATER_RANK.search(line):  # it shares the pool that rank 0 reports
        return None
    return Pool("sglang", int(size[1]), tag[0] if tag else None, line, False)
