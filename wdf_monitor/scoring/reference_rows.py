"""A scored sample of the reference data, which is the baseline for drift if it has the attributes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from wdf_monitor.batch import Batch, Layout
from wdf_monitor.distance.probes import joined
from wdf_monitor.formats import read_file
from wdf_monitor.model import Features
from wdf_monitor.scored import ScoredBatch


@dataclass(frozen=True)
class ReferenceRows:
    """The batches hold the same rows as `features`, in the same order, and none has a key."""

    scored: list[ScoredBatch]
    features: Features


def score_reference(
    path: Path, layout: Layout, share: float, score: Callable[[Batch], ScoredBatch]
) -> ReferenceRows | None:
    """Rows are drawn from the whole file, which may be sorted."""
    random = np.random.default_rng(0)
    scored, parts = [], []
    for batch in read_file(path, replace(layout, id=None, subject=None, timestamp=None)):
        rows = np.flatnonzero(batch.has_features & (batch.rejected == 0) & (random.random(len(batch)) < share))
        parts.append(Features(batch.numbers, batch.text).take(rows))
        drawn = Batch(
            rejected=batch.rejected[rows],
            has_features=batch.has_features[rows],
            numbers=parts[-1].numbers,
            text=parts[-1].text,
            key=np.zeros(len(rows), np.uint64),
            ids=None,
            subject=np.zeros(len(rows), np.uint64),
            time=np.full(len(rows), np.nan),
            categorical={name: replace(each, codes=each.codes[rows]) for name, each in batch.categorical.items()},
            binned={name: column[rows] for name, column in batch.binned.items()},
        )
        scored.append(score(drawn))
    return ReferenceRows(scored, joined(*parts)) if scored else None
