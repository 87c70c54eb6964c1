"""From a decoded batch to a scored one: decision, distance, label and groups. Stateless."""

from wdf_monitor.scoring.late import LateReader
from wdf_monitor.scoring.scorer import Scorer

__all__ = ["LateReader", "Scorer"]
