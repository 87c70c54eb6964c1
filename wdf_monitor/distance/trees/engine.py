"""The engine: it reads the graph, and has each of its cuts searched."""

from dataclasses import replace

import numpy as np

from wdf_monitor.arrays import Bools
from wdf_monitor.distance.engine import Found, NeverFlipsError
from wdf_monitor.distance.metric import Metric
from wdf_monitor.model import Features, Model
from wdf_monitor.model.ensemble import Ensemble
from wdf_monitor.model.splits import Splits


class Trees:
    """The decision is favourable where every cut passes: one cut, unless there are more than two classes.

    Leaving that region takes failing the nearest cut. Entering it takes passing them all, so the farthest is a lower
    bound; a row is unfinished if the point that passes that cut does not pass the others.
    """

    summary = "reads the graph as a sum of trees, and gives exact distances"

    def __init__(self, model: Model, metric: Metric, probes: Features) -> None:
        self._metric = metric
        ensemble = Ensemble(model)
        if not all(mix.weights for mix in ensemble.sums):
            raise NeverFlipsError
        used = sorted({index for mix in ensemble.sums for index, _ in mix.weights})
        self._splits = splits = Splits(model, {index: ensemble.forests[index] for index in used}, metric.movable)
        if not splits.can_move or _is_settled(ensemble):
            raise NeverFlipsError
        from wdf_monitor.distance.trees.cuts import cut_searches  # numba is loaded only for a model that needs it

        self._cuts = cut_searches(ensemble, splits, replace(metric, integer=metric.integer | model.signature.whole))

    def measure(self, features: Features, decision: Bools, *, nearest: bool) -> Found:
        slots = self._splits.slots(features)
        first, *others = self._cuts
        distance, unfinished, side, points = first.measure(slots, decision, nearest=nearest or bool(others))
        for cut in others:
            other, cautious, verdict, places = cut.measure(slots, decision, nearest=True)
            better = np.where(decision, other < distance, other > distance)
            distance[better], unfinished[better], points[better] = other[better], cautious[better], places[better]
            side = np.minimum(side, verdict)
        if others:
            entering = np.flatnonzero(~decision & ~np.isnan(points).all(axis=1))
            for cut in self._cuts:
                unfinished[entering] |= cut.verdicts(points[entering]) <= 0
        if not nearest:
            return Found(distance, unfinished, side)
        step = self._metric.steps(features.numbers, points[:, : features.numbers.shape[1]])
        step[np.isnan(points).all(axis=1)] = np.nan
        return Found(distance, unfinished, side, step)


def _is_settled(ensemble: Ensemble) -> bool:
    """Whether no choice of leaves at all could change the decision, as when a threshold is out of the scores' range."""
    verdicts = []
    for mix, cut in zip(ensemble.sums, ensemble.cuts, strict=True):
        (least, greatest), slack = ensemble.extremes(mix), mix.error + 1e-3 * mix.size
        verdicts.append(int(least - slack > cut.high) - int(greatest + slack < cut.low))
    return min(verdicts) != 0
