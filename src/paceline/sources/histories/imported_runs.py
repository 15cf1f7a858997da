"""Finds agentpace's rows that describe runs which are also here from transcripts.

Its session hashes cannot be traced, so a row is matched to a local run by what both record: agent, week,
model family, number of tool calls, and a duration that may differ by two seconds.
"""

from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from paceline.tables import Ints, Labels, Mask
from paceline.words.model_names import model_family

TOLERANCE_MS = 2000


def same_runs(runs: dict[str, Any], active_ms: Ints, imported: Mask) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Rows of imported runs, and of the local run that each one is. No run is in two pairs."""
    families = Labels.of([model_family(name or "") for name in runs["model"].names])
    facts = runs["harness"].codes.astype(np.int64) * len(runs["week"].names) + runs["week"].codes
    facts = (facts * len(families.names) + families.codes[runs["model"].codes] << 20) + runs["tool_calls"] % (1 << 20)
    candidates = np.flatnonzero(np.isin(facts, np.intersect1d(facts[imported], facts[~imported])))
    candidates = candidates[np.argsort(active_ms[candidates], kind="stable")]
    waiting: dict[tuple[int, bool], list[tuple[int, int]]] = defaultdict(list)
    pairs = []
    columns = (column[candidates].tolist() for column in (facts, imported, active_ms))
    for row, fact, is_copy, length in zip(candidates.tolist(), *columns, strict=True):
        others = waiting[fact, not is_copy]
        while others and length - others[0][0] > TOLERANCE_MS:
            del others[0]
        if others:
            other = others.pop(0)[1]
            pairs.append((row, other) if is_copy else (other, row))
        else:
            waiting[fact, is_copy].append((length, row))
    copies, originals = np.array(pairs, np.intp).reshape(-1, 2).T
    return copies, originals
