"""How far each row must move for the model's decision to flip."""

from wdf_monitor.distance.gauge import FAILURES, Gauge, Measured
from wdf_monitor.distance.metric import Metric
from wdf_monitor.distance.registry import ENGINES

__all__ = ["ENGINES", "FAILURES", "Gauge", "Measured", "Metric"]
