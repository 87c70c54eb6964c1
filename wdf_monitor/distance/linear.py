"""Exact distances for a model that is affine in the movable features: |g| over the dual norm of w (Example 3).

In the causal metric Mᵀw takes the place of w.
"""

import numpy as np

from wdf_monitor.arrays import Array, Bools
from wdf_monitor.distance.engine import Found, NeverFlipsError
from wdf_monitor.distance.metric import Metric
from wdf_monitor.model import Features, Model
from wdf_monitor.model.affine import AffineForm


class Linear:
    """The favourable region is an intersection of half-spaces: one, unless there are more than two classes.

    Leaving it takes crossing the nearest face. Entering it takes crossing every face that the row is behind, so the
    farthest of those is a lower bound; a row is unfinished if reaching that face does not get it in.
    """

    summary = "reads the graph as a linear function of the movable features, and gives exact distances"

    def __init__(self, model: Model, metric: Metric, probes: Features) -> None:
        self._metric = metric
        self._form = AffineForm(model, metric.movable)
        self._gradient = self._form.gradient[metric.movable].T * metric.units
        self._error_gradient = self._form.error_gradient[metric.movable].T * metric.units
        if not self._gradient.any():
            raise NeverFlipsError
        self._may_be_missing = any(feature.accepts_missing for feature in model.features)
        self._speed = self._speeds(np.ones((1, len(metric.units)), bool))

    def _speeds(self, present: Array) -> Array:
        """How fast each function, with its rounding, can change with the distance moved, as [rows, cuts]."""
        metric, error = self._metric, present[:, None] * self._error_gradient
        error = error if metric.mixing is None else error @ np.abs(metric.mixing)
        return metric.dual_length(np.abs(metric.by_cause(present[:, None] * self._gradient)) + error)

    def measure(self, features: Features, decision: Bools, *, nearest: bool) -> Found:
        value, error = self._form.evaluate(features)
        above, below = value - error - self._form.high, self._form.low - value - error
        side = (above > 0).all(axis=1).astype(np.int8) - (below > 0).any(axis=1)
        speed = self._speed
        if self._may_be_missing and np.isnan(features.numbers).any():
            present = self._present(features)
            gaps = ~present.all(axis=1)
            speed = np.repeat(speed, len(features), axis=0)
            speed[gaps] = self._speeds(present[gaps])
        room = np.where(decision[:, None], above, below)
        with np.errstate(divide="ignore", invalid="ignore"):
            to_face = np.where(room > 0, room / speed, 0.0)
        distance = np.where(decision, to_face.min(axis=1), to_face.max(axis=1))
        unfinished = np.isinf(error[:, 0])
        if not nearest and len(self._gradient) == 1:
            return Found(distance, unfinished, side)

        face = np.where(decision, to_face.argmin(axis=1), (to_face - 1e-12 * value).argmax(axis=1))
        metric, present = self._metric, self._present(features)
        direction = present * metric.caused(metric.steepest(metric.by_cause(present * self._gradient[face])))
        length = np.where(np.isfinite(distance), np.maximum(distance, 1e-30), np.nan)
        step = np.where(decision, -length, length)[:, None] * direction
        still_behind = below - step @ self._gradient.T > 0
        still_behind[np.arange(len(face)), face] = False
        return Found(distance, unfinished | (~decision & still_behind.any(axis=1)), side, step)

    def _present(self, features: Features) -> Array:
        return ~np.isnan(features.numbers[:, self._metric.movable])
