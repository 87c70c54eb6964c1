"""The pipeline that `run` and `audit` share: batches in, reports out."""

from wdf_monitor.monitor.pipeline import Monitor
from wdf_monitor.monitor.tally import SourceCounts, Tally

__all__ = ["Monitor", "SourceCounts", "Tally"]
