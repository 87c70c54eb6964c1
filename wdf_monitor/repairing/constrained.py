"""Eq. 6 for a linear classifier: the least worst-case loss whose robust gap is within a limit.

The robust gap counts rows, so it has no gradient. Each round solves the problem with a smooth stand-in for it, measures
the result exactly, and moves the stand-in's limit by what it was out. The problem is not convex, so the answer is a
local optimum; it always meets the exact constraint.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from wdf_monitor.arrays import Array, Floats, Indices
from wdf_monitor.fairness.terms import COMPARED_LABELS, needs_labels
from wdf_monitor.repairing.halves import Demand
from wdf_monitor.repairing.loss import Loss

#: For each round, over how much of the score's spread a decision is blurred. Less would fit the rows' noise.
_BLURS = (0.2, 0.1, *[0.05] * 10)
#: How far under the limit each round aims, until one meets it.
_AIM = 2e-4
_DUALS = 0.5 ** np.arange(1, 15, 0.5)
#: Theorem 2's max(0, 1 - (t / τ)^q) is the chance that t <= τ V^(1/q) for a uniform V. These stand for V.
_NODES = (np.arange(3) + 0.5) / 3
_LEAST_SIDES = 12


@dataclass(frozen=True)
class _Side:
    """The rate of `sets[0]` less that of `sets[1]`, in a certificate with so many `rows`, at Theorem 2's u."""

    sets: tuple[Indices, Indices]
    rows: int
    radius: float
    order: float
    dual: float = 0.0

    @property
    def has_dual(self) -> bool:
        return self.radius > 0 and self.order < math.inf

    def reaches(self, members: Indices) -> Floats:
        """The distances within which a set's rows count as flipped."""
        if not self.dual:
            return np.array([self.radius])
        return np.asarray(self.radius * (_NODES * self.rows / (self.dual * len(members))) ** (1 / self.order))


class _Gaps:
    """Smooth robust gaps at some weights. The blur follows the score's spread, so shrinking weights gains nothing."""

    def __init__(self, design: Floats, loss: Loss, level: float, weights: Floats, blur: float) -> None:
        self._design, self._score = design, design @ weights - level
        self._speed, self._speed_gradient = loss.speed(weights)
        centred = self._score - self._score.mean()
        variance = float(centred @ centred) / len(centred) + 1e-18
        self._width, self._log_width_gradient = blur * math.sqrt(variance), centred @ design / (len(centred) * variance)

    def _arguments(self, side: _Side) -> list[tuple[int, Indices, Floats, Floats]]:
        found = []
        for sign, members in zip((1, -1), side.sets, strict=True):
            reaches = side.reaches(members)[:, None]
            found.append((sign, members, reaches, (sign * self._score[members] + self._speed * reaches) / self._width))
        return found

    def value(self, side: _Side) -> float:
        return float(side.dual - 1 + sum(expit(argument).mean() for *_, argument in self._arguments(side)))

    def gradient(self, side: _Side) -> Floats:
        pulls, gradient = np.zeros(len(self._score)), np.zeros(self._design.shape[1])
        for sign, members, reaches, argument in self._arguments(side):
            chance = expit(argument)
            slope = chance * (1 - chance) / argument.size
            pulls[members] = sign * slope.sum(axis=0) / self._width
            gradient += (slope * reaches).sum() / self._width * self._speed_gradient
            gradient -= (slope * argument).sum() * self._log_width_gradient
        return np.asarray(gradient + pulls @ self._design)

    def tightened(self, side: _Side) -> _Side:
        """At its best dual variable. Any other overstates the gap, so the side may keep this one for a round."""
        return min((replace(side, dual=dual) for dual in _DUALS.tolist()), key=self.value) if side.has_dual else side


def _sides(demand: Demand, label: Array) -> list[_Side]:
    criteria, sides = demand.criteria, []
    rows = int(((demand.group >= 0) & ((label >= 0) | (not needs_labels(criteria.notion)))).sum())
    for wanted in COMPARED_LABELS[criteria.notion]:
        group = demand.group if wanted is None else np.where(label == wanted, demand.group, -1)
        sets = {name: np.flatnonzero(group == code) for code, name in enumerate(demand.groups)}
        sides += [
            _Side((sets[one], sets[other]), rows, criteria.radius, criteria.order)
            for one in sets
            for other in sets
            if one != other and criteria.reference_group in (None, one, other)
        ]
    return sides


def least_loss_within(
    loss: Loss,
    design: Floats,
    label: Array,
    demands: Sequence[Demand],
    excess: Callable[[Floats], Floats],
    level: float = 0.0,
) -> Floats | None:
    """The best weights found whose `excess`, the exact figure less its limit for each demand, is nowhere above 0.

    `design` and `label` are those of the demands' rows, labelled or not. A score above `level` is favourable.
    """
    weights = loss.least()
    if ((over := excess(weights)) <= 0).all():
        return weights
    every_side = [_sides(demand, label) for demand in demands]
    watched: list[set[int]] = [set() for _ in demands]
    basis, passing, aim = loss.basis(weights), [], _AIM
    for number, blur in enumerate(_BLURS):
        gaps, sides, limits = _Gaps(design, loss, level, weights, blur), [], []
        for demand, own, chosen, beyond in zip(demands, every_side, watched, over.tolist(), strict=True):
            worst_first = np.argsort([-gaps.value(side) for side in own])
            chosen.update(worst_first[: max(_LEAST_SIDES, 2 * len(demand.groups))].tolist())
            tight = [gaps.tightened(own[index]) for index in sorted(chosen)]
            sides += tight
            # From far off the stand-in's error is no guide, and could ask for less than no gap.
            limit = max(max(map(gaps.value, tight)) - beyond - aim, 0.1 * demand.criteria.epsilon)
            limits += [limit] * len(tight)
        weights = _solve(loss, design, level, blur, sides, np.array(limits), weights, basis)
        if ((over := excess(weights)) <= 0).all():
            passing.append(weights)
            if over.max() > -5 * _AIM and blur == _BLURS[-1]:
                break
        elif not passing and number > 2:
            aim *= 2
    return min(passing, key=lambda each: loss(each)[0], default=None)


def _solve(
    loss: Loss,
    design: Floats,
    level: float,
    blur: float,
    sides: Sequence[_Side],
    limits: Floats,
    start: Floats,
    basis: Floats,
) -> Floats:
    @lru_cache(1)
    def gaps(step: bytes) -> _Gaps:
        return _Gaps(design, loss, level, start + basis @ np.frombuffer(step), blur)

    def objective(step: Floats) -> tuple[float, Floats]:
        value, gradient = loss(start + basis @ step)
        return value, gradient @ basis

    within = {
        "type": "ineq",
        "fun": lambda step: limits - list(map(gaps(step.tobytes()).value, sides)),
        "jac": lambda step: -np.array(list(map(gaps(step.tobytes()).gradient, sides))) @ basis,
    }
    options = {"maxiter": 60, "ftol": 1e-6}
    found = minimize(objective, np.zeros(len(start)), jac=True, method="SLSQP", constraints=within, options=options)
    return np.asarray(start + basis @ found.x) if np.isfinite(found.x).all() else start
