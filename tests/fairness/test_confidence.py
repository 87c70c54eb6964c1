from itertools import product

import numpy as np
import pytest

from tests.fairness import oracles
from wdf_monitor.fairness.confidence import divergence_budget, largest_sum


@pytest.mark.parametrize("risk", [0.999, 0.5, 0.05, 1e-6, 1e-20])
def test_budget_solves_its_equation(risk):
    assert divergence_budget(risk) == pytest.approx(oracles.budget_for(risk))


@pytest.mark.parametrize("rows", [(1, 1), (30, 30), (30, 10**7), (5000, 200), (10**7, 10**7)])
@pytest.mark.parametrize("budget", [0.01, 4.7, 25])
def test_largest_sum_matches_a_general_solver_even_at_rates_of_0_and_1(rows, budget):
    means = list(product([0, 1e-7, 0.02, 0.5, 0.999, 1], repeat=2))
    with np.errstate(all="ignore"):
        found = largest_sum(np.array(means).T, np.array(rows)[:, None], budget)
    expected = np.array([oracles.largest_sum(pair, rows, budget) for pair in means])
    assert found == pytest.approx(expected, abs=1e-8)
    assert (found >= expected - 1e-9).all()
