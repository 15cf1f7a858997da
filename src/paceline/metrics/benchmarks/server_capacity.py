"""The GPUs' KV-cache capacity in tokens, from what the servers logged."""

from collections.abc import Sequence

from paceline.facts.server_readings import Engine, Pool, ServerLog


def logged_capacity(logs: Sequence[ServerLog], engine: Engine, published: bool) -> int | None:
    """With `published`, an engine counts each time that it is seen, as it does in AgentX."""
    total = 0
    in_workers: set[str] = set()
    for log in sorted(logs, key=lambda log: not log.is_worker):
        pools = _pools(log, engine, published)
        # SGLang may log only the first of its data-parallel ranks.
        copies = (log.dp_size or 1) if engine == "sglang" and len(pools) == 1 else 1
        # Two workers can log the same words in the same second; only a pid shows them to be one.
        repeated = [] if published else [p for p in pools if p.line in in_workers and (p.has_pid or not log.is_worker)]
        total += copies * (sum(pool.tokens for pool in pools) - sum(pool.tokens for pool in repeated))
        in_workers.update(pool.line for pool in pools)
    return total or None


def _pools(log: ServerLog, engine: Engine, published: bool) -> list[Pool]:
    pools = [pool for pool in log.pools if pool.engine == engine]
    if last_by_rank := {pool.rank: pool for pool in pools if pool.rank}:
        return list(last_by_rank.values())
    return pools if published else list({pool.tokens: pool for pool in pools}.values())
