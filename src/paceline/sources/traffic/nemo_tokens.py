"""Whole columns of NeMo's counts, which are OpenAI's, in paceline's convention. `usage` converts one reply's."""

import numpy as np

from paceline.tables import UNKNOWN, Column, Ints


def converted(
    prompt: Ints, output: Ints, total: Ints, cached: Ints | int = UNKNOWN, reasoning: Ints | int = UNKNOWN
) -> dict[str, Column]:
    """A count that no call has is left out, but for the output."""
    read = np.minimum(cached, prompt)
    both = (prompt >= 0) & (output >= 0)
    output = output + np.where(
        both & (reasoning > 0) & (total == prompt + output + reasoning), reasoning, 0
    )  # xAI's way
    counts = {
        "input_tokens": prompt - np.maximum(read, 0),
        "cache_read_tokens": read,
        "output_tokens": output,
        "reasoning_tokens": np.broadcast_to(reasoning, len(output)),
        "stated_total_tokens": np.where(both & (total == prompt + output), UNKNOWN, total),
    }
    return {name: column for name, column in counts.items() if name == "output_tokens" or (column >= 0).any()}
