"""Distances in norm inf from dtai-veritas, set up to be as quick as it can be.

Veritas says whether a box holds a point of the other class. Its own robustness search bisects the radius ten times
for every row, cannot freeze a feature, and ends with an interval. Here a row that is safe at the limit takes one
search. Any other has the trees pruned to the limit once, and is bisected over only the radii at which a threshold
is crossed, starting from the points that Veritas finds. That takes fewer searches, and is exact.
"""

import numpy as np
import veritas

from wdf_monitor.model.ensemble import Ensemble
from wdf_monitor.model.splits import Splits


class Veritas:
    """It is given the trees with their thresholds already mapped back to the features, so it scales nothing."""

    def __init__(self, model, metric):
        ensemble = Ensemble(model)
        (mix,), (cut,) = ensemble.sums, ensemble.cuts
        weights = ensemble.weights(mix)
        self.metric, self.moving = metric, np.flatnonzero(metric.movable)
        self.splits = Splits(model, {index: ensemble.forests[index] for index in weights}, metric.movable)
        table, values = self.splits.table, np.zeros(len(self.splits.table))
        # Veritas knows nothing of whole numbers, so leave it no room between two thresholds that holds none.
        whole = np.isin(table["lane"] // 2, np.flatnonzero(metric.integer))
        table["edge"][whole] = np.floor(table["edge"][whole]) + 0.5
        base = mix.constant - (cut.low + cut.high) / 2
        for index, weight in weights.items():
            forest, start = ensemble.forests[index], self.splits.start[index]
            values[start : start + len(forest.nodes)] = forest.values @ weight / forest.divisor
            base += forest.base @ weight
        #: For each decision, trees whose sum is above 0 where the decision is the other.
        self.trees = {decision: self.convert(sign * values, sign * base) for decision, sign in ((False, 1), (True, -1))}
        branches = table[(table["left"] > 0) & np.isin(table["lane"] // 2, self.moving)]
        slots, self.edges = np.unique([branches["lane"] // 2, branches["edge"]], axis=1)
        self.slots = slots.astype(int)
        self.config = veritas.Config(veritas.HeuristicType.MAX_OUTPUT)
        self.config.ignore_state_when_worse_than, self.config.stop_when_num_solutions_exceeds = 0.0, 1
        self.config.focal_eps, self.config.max_focal_size = 0.2, 1000  # as in its own robustness search

    def convert(self, values, base):
        trees = veritas.AddTree(1, veritas.AddTreeType.REGR)
        trees.set_base_score(0, base)
        for root in self.splits.roots:
            tree = trees.add_tree()
            waiting = [(tree.root(), root, {})]
            while waiting:
                node, at, box = waiting.pop()
                edge, _, lane, left, right, _ = self.splits.table[at].item()
                low, high = box.get(lane // 2, (-np.inf, np.inf))
                if not left:
                    tree.set_leaf_value(node, 0, values[at])
                elif not low < edge < high:  # Veritas cannot have a branch that no point takes
                    waiting.append((node, right if edge <= low else left, box))
                else:
                    tree.split(node, lane // 2, np.nextafter(edge, np.inf))
                    waiting.append((tree.left(node), left, box | {lane // 2: (low, edge)}))
                    waiting.append((tree.right(node), right, box | {lane // 2: (edge, high)}))
        return trees

    def distances(self, rows, decision):
        metric, points = self.metric, self.splits.slots(rows)
        self.units = np.pad(metric.scale * metric.movable, (0, points.shape[1] - len(metric.scale)))
        self.whole = np.pad(metric.integer, (0, points.shape[1] - len(metric.scale)))
        low, high = self.corners(points, metric.max_distance)
        boxes = zip(points, low.tolist(), high.tolist(), decision.tolist(), strict=True)
        return np.array([self.distance(*it) for it in boxes])

    def corners(self, points, radius):
        width = radius * self.units
        width = np.where(self.whole, np.floor(width + 1e-9), width * (1 + 1e-12))
        return points - width, np.nextafter(points + width, np.inf)

    def distance(self, point, low, high, decision):
        trees = self.trees[decision].prune(list(map(veritas.Interval, low, high)))
        upper = self.flip(self.config.get_search(trees), point)
        if upper is None:
            return self.metric.max_distance
        gaps = self.edges - point[self.slots]
        gaps = np.where(self.whole[self.slots], np.floor(gaps) + (gaps >= 0), gaps)
        radii = np.unique(np.abs(gaps) / self.units[self.slots])
        while len(radii := radii[radii < upper - 1e-11]):
            radius = radii[len(radii) // 2]
            low, high = self.corners(point, radius + 1e-13)
            box = [(slot, veritas.Interval(low[slot], high[slot])) for slot in self.moving.tolist()]
            found = self.flip(self.config.get_search(trees, box), point)
            if found is None:
                radii = radii[radii > radius]
            else:
                upper = min(found, radius)
        return upper

    def flip(self, search, point):
        """The distance to the first box of the other class that a search finds, or None if there is none."""
        while (reason := search.steps(100)) == veritas.StopReason.NONE:
            pass
        assert reason != veritas.StopReason.OUT_OF_MEMORY
        if not search.num_solutions() or search.get_solution(0).output <= 0:
            return None
        farthest = 0.0
        for slot, side in search.get_solution(0).box().items():
            if self.units[slot]:
                gap = max(side.lo - point[slot], point[slot] - side.hi, 0.0)
                if self.whole[slot]:
                    gap = np.floor(gap) + 1 if point[slot] >= side.hi else np.ceil(gap)
                farthest = max(farthest, gap / self.units[slot])
        return farthest
