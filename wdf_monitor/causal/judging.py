"""Scores each row's twins as the row arrives, since its features are not kept."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from wdf_monitor.arrays import Array, Indices
from wdf_monitor.batch import Categories
from wdf_monitor.causal.score import read_score
from wdf_monitor.causal.twins import Twins
from wdf_monitor.config import Config
from wdf_monitor.distance import Gauge, Measured, Metric
from wdf_monitor.model import Features, Model
from wdf_monitor.scored import IGNORED, TwinColumns, Verdict

Measure = Callable[[Features], Measured]


class Judge:
    """`metric` is the dissimilarity. The certificates' `gauge` serves here too if it measures in that, far enough.

    `crew` gives a way to run a gauge on all workers.
    """

    def __init__(
        self,
        config: Config,
        model: Model,
        twins: Twins,
        metric: Metric,
        gauge: Gauge,
        sample: Features | None,
        crew: Callable[[Gauge], Measure],
    ) -> None:
        assert config.causal
        self.twins, self._meaning = twins, config.meanings["twins"]
        self._attribute, self._delta = config.causal.attribute, config.causal.delta
        self._is_shared = gauge.metric is metric and metric.max_distance > self._delta
        if not self._is_shared:
            metric = replace(metric, max_distance=max(metric.max_distance, 2 * self._delta))
            gauge = Gauge(model, metric, config.model.engine, sample)
        self.gauge, self._measure = gauge, crew(gauge)
        self.score = read_score(model, metric, sample) if gauge.engine == "linear" else None

    def judge(
        self, size: int, rows: Indices, features: Features, measured: Measured, groups: Mapping[str, Categories]
    ) -> TwinColumns:
        """Of a batch of `size` records, `rows` have these features and were measured so."""
        columns = TwinColumns.unmeasured(size, self._meaning)
        group = self.twins.codes(groups.get(self._attribute), size)[rows]
        columns.arrays["twin"][rows] = np.where(group == IGNORED, Verdict.IGNORED, Verdict.NO_GROUP)
        if len(known := np.flatnonzero((group >= 0) & (measured.failure == 0))):
            features = features if len(known) == len(rows) else features.take(known)
            own, at = (measured, known) if self._is_shared else (self._measure(features), slice(None))
            found = self._verdicts(features, group[known], measured.decision[known], own.distance[at])
            found["twin_estimated"] = np.array(own.estimated or self.gauge.guarantee != "proven")
            with np.errstate(over="ignore"):
                for name, values in found.items():
                    columns.arrays[name][rows[known]] = values
        return columns

    def _verdicts(self, features: Features, group: Array, decision: Array, distance: Array) -> dict[str, Array]:
        score = self.score if self.gauge.engine == "linear" else None  # an engine can be given up on live rows
        flips, failed = np.zeros((2, len(features)), bool)
        near = distance <= self._delta
        low = score(features) if score else np.full(len(features), np.nan)
        high = low.copy()
        for rows, twin in self.twins.of(features, group):
            found = self._measure(twin)
            scored = found.failure == 0
            failed[rows] |= ~scored
            flips[rows] |= scored & (found.decision != decision[rows])
            near[rows] |= found.distance <= self._delta
            if score:
                at, values = rows[scored], score(twin if scored.all() else twin.take(scored))
                low[at], high[at] = np.minimum(low[at], values), np.maximum(high[at], values)
        verdict = np.select([flips, failed, near], [Verdict.FLIPS, Verdict.UNSCORABLE, Verdict.NEAR], Verdict.FAIR)
        if not score:
            return {"twin": verdict}
        low[failed] = high[failed] = np.nan
        return {"twin": verdict, "twin_low": low, "twin_high": high, "twin_slope": score.slopes(features)}
