"""The pipeline that `run` and `audit` share: batches in, reports out."""

from wdf_monitor.monitor.certifier import Certifier
from wdf_monitor.monitor.pipeline import Monitor
from wdf_monitor.monitor.tally import Counts, SourceCounts, Tally

__all__ = ["Certifier", "Counts", "Monitor", "SourceCounts", "Tally"]
