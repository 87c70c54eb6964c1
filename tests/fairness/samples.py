"""Synthetic windows for the tests."""

import numpy as np

from wdf_monitor.fairness import Sample


def gaussian(rows, seed=0, groups=2, lift=0.0, scale=1.0):
    """Normal margins that lean towards the label; `lift` favours each group over the one before."""
    random = np.random.default_rng(seed)
    group, label = random.integers(groups, size=rows), random.integers(2, size=rows).astype(np.int8)
    margin = scale * random.normal(label - 0.5 + lift * group)
    return Sample(np.abs(margin), margin >= 0, group, tuple(f"g{index}" for index in range(groups)), label)


def awkward(seed):
    """A small window of uneven groups, with ties, rows on the boundary and rows that cannot flip."""
    random = np.random.default_rng(seed)
    rows, groups = int(random.integers(40, 120)), int(random.integers(2, 4))
    group = random.choice(groups, size=rows, p=random.dirichlet([4] * groups))
    label = random.integers(-1, 2, size=rows).astype(np.int8)
    group[: 2 * groups], label[: 2 * groups] = np.arange(2 * groups) // 2, np.arange(2 * groups) % 2
    distance = random.exponential(0.5, rows).round(random.choice([1, 6]))
    distance[random.random(rows) < random.choice([0, 0.1])] = 0
    distance[random.random(rows) < random.choice([0, 0.2, 0.9])] = np.inf
    prediction = random.random(rows) < random.choice([0.03, 0.3, 0.5, 0.97])
    return Sample(distance, prediction, group, tuple("abc"[:groups]), label)


def with_rates(rates, rows, distance=1.0):
    """Groups a, b, ... with exactly these positive rates, every row at one distance."""
    rows = np.broadcast_to(rows, len(rates))
    prediction = np.concatenate([np.arange(n) < round(rate * n) for rate, n in zip(rates, rows, strict=True)])
    group = np.repeat(np.arange(len(rates)), rows)
    return Sample(np.full(len(group), distance), prediction, group, tuple("abcdef"[: len(rates)]))
