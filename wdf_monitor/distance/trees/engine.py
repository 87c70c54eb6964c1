"""The engine: it reads the graph, and has each of its cuts searched."""

import numpy as np

from wdf_monitor.arrays import Array, Bools
from wdf_monitor.distance.engine import Found, NeverFlipsError
from wdf_monitor.distance.metric import Metric
from wdf_monitor.distance.trees.goal import make_goal
from wdf_monitor.model import Features, Model
from wdf_monitor.model.ensemble import Ensemble
from wdf_monitor.model.splits import Splits

#: The nodes and leaves that one row may have looked at, over all its cuts.
BUDGET = 2_000_000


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
        self._goals = [make_goal(ensemble, splits, *pair) for pair in zip(ensemble.sums, ensemble.cuts, strict=True)]
        spare = (0, splits.width - len(metric.movable))
        self._units = np.pad(np.where(metric.movable, metric.scale, 0.0), spare)
        self._whole = np.pad(metric.integer | model.signature.whole, spare)
        if not self._units[splits.table["lane"][splits.table["left"] > 0] // 2].any() or _is_settled(ensemble):
            raise NeverFlipsError

    def measure(self, features: Features, decision: Bools, *, nearest: bool) -> Found:
        slots = self._splits.slots(features)
        several = len(self._goals) > 1
        rows, sought = np.arange(len(slots)), np.where(decision, -1, 1).astype(np.int8)
        distance, unfinished, side, points = self._search(0, slots, sought, nearest=nearest or several)
        for cut in range(1, len(self._goals)):
            other, open_ended, verdict, places = self._search(cut, slots, sought, nearest=True)
            better = rows[np.where(decision, other < distance, other > distance)]
            distance[better], unfinished[better], points[better] = other[better], open_ended[better], places[better]
            side = np.minimum(side, verdict)
        if several:
            entering = rows[~decision & ~np.isnan(points).all(axis=1)]
            for cut in range(len(self._goals)):
                unfinished[entering] |= self._verdicts(cut, points[entering]) <= 0
        if not nearest:
            return Found(distance, unfinished, side)
        step = self._metric.steps(features.numbers, points[:, : features.numbers.shape[1]])
        step[np.isnan(points).all(axis=1)] = np.nan
        return Found(distance, unfinished, side, step)

    def _search(self, cut: int, slots: Array, sought: Array, *, nearest: bool) -> tuple[Array, Array, Array, Array]:
        """Each row's distance to where the cut's verdict may be the one sought, whether that is only a lower bound,
        the verdict on the row itself, and the nearest such point that was seen."""
        from wdf_monitor.distance.trees import search  # numba is loaded only for a model that needs it

        count, metric, goal = len(slots), self._metric, self._goals[cut]
        ball = search.Ball(self._units, self._whole, float(metric.norm))
        distance, unfinished = np.empty(count), np.empty(count, bool)
        points = np.full((count if nearest else 0, slots.shape[1]), np.nan)
        room = search.make_room(len(self._splits.roots), slots.shape[1])
        limit, budget = float(metric.max_distance), BUDGET // len(self._goals)
        search.measure(self._splits.table, goal, ball, room, slots, sought, limit, budget, distance, unfinished, points)
        # A distance above 0 has shown that the row's own verdict is the other one.
        side, doubtful = -sought, np.flatnonzero(distance == 0)
        side[doubtful] = self._verdicts(cut, slots[doubtful])
        return distance, unfinished, side, points

    def _verdicts(self, cut: int, points: Array) -> Array:
        from wdf_monitor.distance.trees.walk import verdicts

        found = np.empty(len(points), np.int8)
        verdicts(self._splits.table, self._goals[cut], points, found)
        return found


def _is_settled(ensemble: Ensemble) -> bool:
    """Whether no choice of leaves at all could change the decision, as when a threshold is out of the scores' range."""
    verdicts = []
    for mix, cut in zip(ensemble.sums, ensemble.cuts, strict=True):
        (least, greatest), slack = ensemble.extremes(mix), mix.error + 1e-3 * mix.size
        verdicts.append(int(least - slack > cut.high) - int(greatest + slack < cut.low))
    return min(verdicts) != 0
