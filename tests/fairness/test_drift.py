import math
from dataclasses import replace

import numpy as np
import ot
import pytest

from tests.fairness.samples import awkward, gaussian
from wdf_monitor.fairness import NOTIONS, Criteria, Sample, evaluate, study
from wdf_monitor.fairness.drift import drift_between, noise_floor
from wdf_monitor.fairness.permutation import shuffled_distances
from wdf_monitor.fairness.spread import Spread, wasserstein

PARITY = Criteria("demographic_parity", 0.1, 0.01)
KINDS = {
    "normal": lambda random, rows: random.normal(size=rows),
    "clipped": lambda random, rows: random.normal(size=rows).clip(-0.25, 0.25),
    "few values": lambda random, rows: random.choice([-1, -0.1, 0, 0.3, 1], rows, p=[0.4, 0.05, 0.1, 0.05, 0.4]),
    "split": lambda random, rows: random.choice([-1, 1], rows) * random.uniform(1, 2, rows),
}


def spread(values):
    return Spread(np.sort(values).astype(float), np.arange(1, len(values) + 1))


def shape(sample, criteria=PARITY, limit=1.0):
    return study(sample, criteria, max_distance=limit).shape


def signed(sample, limit):
    return np.where(sample.prediction, 1, -1) * np.minimum(sample.distance, limit)


@pytest.mark.parametrize("order", [1, 2, 3.5])
@pytest.mark.parametrize("seed", range(8))
def test_each_sets_distance_and_their_sum_match_pot(seed, order):
    before, after = awkward(seed), awkward(seed)
    after = replace(after, distance=np.random.default_rng(seed).exponential(0.4, len(after.distance)))
    after = Sample(*(np.resize(each, 150) for each in (after.distance, after.prediction, after.group)), after.groups)
    total, by_set = drift_between(shape(before), shape(after), order)
    costs = [
        ot.wasserstein_1d(signed(before, 1)[before.group == code], signed(after, 1)[after.group == code], p=order)
        for code in range(len(before.groups))
    ]
    assert list(by_set.values()) == pytest.approx(np.array(costs) ** (1 / order))
    assert total == pytest.approx(np.average(costs, weights=np.bincount(before.group)) ** (1 / order))


def test_infinite_order_is_the_longest_move_of_the_best_plan():
    random = np.random.default_rng(0)
    one, other = random.normal(size=30), random.normal(size=45)
    moves = np.abs(one[:, None] - other)
    assert wasserstein(spread(one), spread(other), math.inf) == moves[ot.emd([], [], moves**2) > 1e-12].max()


def test_a_set_too_large_to_read_whole_gives_nearly_the_same_distance():
    before, after = gaussian(5000, 1), gaussian(600_000, 2)
    _, by_set = drift_between(shape(before, limit=2), shape(after, limit=2), 2)
    exact = ot.wasserstein_1d(signed(before, 2)[before.group == 0], signed(after, 2)[after.group == 0], p=2) ** 0.5
    assert by_set["g0", None] == pytest.approx(exact, abs=1e-5)


@pytest.mark.parametrize("seed", range(160))
def test_a_windows_gap_is_within_the_baselines_robust_gap_just_above_the_drift(seed):
    random, limit = np.random.default_rng(seed), 0.5
    criteria = Criteria(NOTIONS[seed % 8 % 4 * (seed % 8 > 3)], 0.1, 0.0, order=random.choice([1, 2, 4, math.inf]))
    before = awkward(seed)
    before = replace(before, distance=np.minimum(before.distance, limit))
    rows = np.append(np.arange(len(before.group)), random.integers(len(before.group), size=random.choice([0, 60])))
    push = random.normal(scale=random.choice([0.02, 0.3]), size=len(before.groups))[before.group[rows]]
    margin = signed(before, limit)[rows] + push * (random.random(len(rows)) < 0.7)
    after = Sample(np.abs(margin), margin >= 0, before.group[rows], before.groups, before.label[rows])
    drift, _ = drift_between(shape(before, criteria, limit), shape(after, criteria, limit), criteria.order)
    reach = evaluate(before, replace(criteria, radius=drift * (1 + 1e-9) + 1e-12)).robust_gap
    assert evaluate(after, criteria).gap <= reach + 1e-9


def test_cells_can_move_while_groups_stand_still():
    before = gaussian(4000)
    after = replace(before, label=(1 - before.label).astype(np.int8))
    odds = replace(PARITY, notion="equalized_odds")
    assert drift_between(shape(before), shape(after), 2)[0] == 0
    assert drift_between(shape(before, odds), shape(after, odds), 2)[0] > 0.5


def test_there_is_no_drift_between_different_groups():
    before = gaussian(400)
    assert drift_between(shape(before), shape(gaussian(400, groups=3)), 2) is None
    assert drift_between(shape(before), shape(replace(before, group=before.group * 0)), 2) is None


@pytest.mark.parametrize("order", [1, 2, math.inf])
@pytest.mark.parametrize("rows", [(25, 40), (3000, 1000)])
@pytest.mark.parametrize("kind", KINDS)
def test_dealing_blocks_gives_the_distances_that_shuffling_rows_does(kind, rows, order):
    random = np.random.default_rng(1)
    pooled = KINDS[kind](random, sum(rows))
    shuffled = [wasserstein(*map(spread, np.split(random.permutation(pooled), rows[:1])), order) for _ in range(500)]
    one, other = map(spread, np.split(pooled, rows[:1]))
    dealt = shuffled_distances(one, other, order, shuffles=2000, blocks=96, random=random)
    assert np.quantile(dealt, [0.5, 0.95]) == pytest.approx(np.quantile(shuffled, [0.5, 0.95]), rel=0.17)


def test_samples_of_one_population_are_seldom_above_the_floor_and_a_shift_is():
    def is_above(before, after):
        before, after = shape(before), shape(after)
        return drift_between(before, after, 2)[0] > noise_floor(before, after, 2)

    assert sum(is_above(gaussian(2000, seed), gaussian(3000, 1000 + seed)) for seed in range(200)) <= 4
    assert is_above(gaussian(2000), gaussian(3000, 1, lift=0.3))
