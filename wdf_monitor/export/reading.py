"""All that the daemon shows at one moment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from wdf_monitor.monitor import Counts
from wdf_monitor.report import Report


@dataclass(frozen=True)
class Reading:
    report: Report
    counts: Counts
    history: Sequence[Mapping[str, Any]]
    started: float
    evaluation_seconds: float
    failures: Sequence[str]  # the parts that have stopped
    unready: str | None  # why the state is not restored
    reloaded: bool  # the last reload succeeded
