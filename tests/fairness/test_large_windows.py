"""The ways in which a large window is worked, against plain computations on small ones."""

from dataclasses import asdict, replace

import numpy as np
import pytest

from tests.fairness.samples import awkward, gaussian
from wdf_monitor.fairness import NOTIONS, Calibration, Criteria, bins, costs, study
from wdf_monitor.fairness.permutation import _values_at
from wdf_monitor.fairness.spread import Spread


@pytest.fixture
def as_if_large(monkeypatch):
    def shrink():
        for module, name, value in (
            (bins, "_BLOCK", 16),
            (costs, "_BLOCK", 8),
            (costs, "_STRIDE", 4),
            (costs, "_LONG", 0),
        ):
            monkeypatch.setattr(module, name, value)

    return shrink


def leaves(value):
    if isinstance(value, dict):
        value = list(value.values())
    return (
        [leaf for each in value for leaf in leaves(each)] if isinstance(value, list | tuple | np.ndarray) else [value]
    )


@pytest.mark.parametrize("seed", range(30))
def test_bins_hold_the_rows_that_masks_find(seed, as_if_large):
    as_if_large()
    random = np.random.default_rng(seed)
    sample = gaussian(300, seed, groups=int(random.choice([1, 3, 13, 14, 42, 64])))
    group, (label, logged) = random.integers(-3, len(sample.groups), 300), random.integers(-1, 2, (2, 300), np.int8)
    distance = sample.distance.round(1).astype(random.choice(["f4", "f8"]))
    sample = replace(sample, distance=distance, group=group, label=label, logged=logged if seed % 3 else None)
    found, checked = sample.bins, (logged >= 0) & bool(seed % 3)
    for cell in np.ndindex(found.rows.shape):
        rows = (group == cell[0]) & (sample.prediction == cell[1]) & (label == cell[2] - 1)
        assert found.rows[cell] == rows.sum()
        assert found.checked[cell] == (rows & checked).sum()
        assert found.mismatched[cell] == (rows & checked & (logged != sample.prediction)).sum()
        for band in (0.1, 0.7):  # as a float32, one is rounded up and the other down
            assert found.within(band)[cell] == (rows & (distance.astype(float) <= band)).sum()
    for labels in ((1,), (None,), (1, 0), (0,)):
        flat, starts = found.pools(labels)
        for start, (index, code, decision) in zip(starts, np.ndindex(len(labels), len(sample.groups), 2), strict=True):
            rows = (group == code) & (sample.prediction == decision) & ((label == labels[index]) | (None in labels))
            assert flat[start : start + rows.sum() + 1].tolist() == [*sorted(distance[rows]), np.inf]


@pytest.mark.parametrize("order", [1, 2, 3.5])
@pytest.mark.parametrize("seed", range(5))
def test_costs_kept_in_strides_are_the_running_sums(seed, order, as_if_large):
    as_if_large()
    random = np.random.default_rng(seed)
    pools = [np.sort(random.exponential(size=rows).clip(max=1)).astype("f4") for rows in (0, 3, 4, 64, 131, 2)]
    lengths = np.array([len(pool) for pool in pools])
    flat, starts = np.concatenate([np.append(pool, np.inf) for pool in pools]), np.cumsum(lengths + 1) - lengths - 1
    found = costs.Costs(flat, starts, lengths, order, in_logs=False)
    for index, pool in enumerate(pools):
        with np.errstate(divide="ignore"):
            sums = np.exp(found.log_of(np.array([index]), np.arange(len(pool) + 1)))
        assert sums == pytest.approx(np.append(0, np.cumsum(pool.astype(float) ** order)), rel=1e-12)
        assert (np.diff(sums) >= 0).all()


@pytest.mark.parametrize("seed", range(24))
def test_one_narrow_sample_serves_every_notion_as_fresh_wide_ones_do(seed, as_if_large):
    random = np.random.default_rng(seed)
    sample = awkward(seed) if seed % 2 else gaussian(2000, seed, groups=3)
    narrow = replace(sample, distance=sample.distance.astype("f4"))
    calibration = [Calibration(), Calibration("asymptotic"), Calibration("fixed", alpha=0.5)][seed % 3]
    settings = {"order": random.choice([1, 2, 500, np.inf]), "calibration": calibration, "min_rows": 1}
    criteria = [Criteria(NOTIONS[n], 0.4, random.choice([0.01, 0.1]), **settings) for n in random.permutation(4)]
    plain = [study(replace(narrow, distance=narrow.distance.astype(float)), each, max_distance=1) for each in criteria]
    as_if_large()
    for each, expected in zip(criteria, plain, strict=True):
        near = [pytest.approx(leaf, rel=1e-6) if isinstance(leaf, float) else leaf for leaf in leaves(asdict(expected))]
        assert leaves(asdict(study(narrow, each, max_distance=1))) == near


@pytest.mark.parametrize("seed", range(20))
def test_a_rank_has_the_value_of_its_row(seed):
    random = np.random.default_rng(seed)
    counts = random.integers(1, random.choice([2, 5, 200]), random.choice([1, 64, 100]))
    spread = Spread(np.sort(random.normal(size=len(counts))), counts.cumsum())
    assert _values_at(spread, np.arange(spread.rows + 1)).tolist() == [*spread.values.repeat(counts), spread.values[-1]]
