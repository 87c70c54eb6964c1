"""All that the daemon shows at one moment."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from wdf_monitor.monitor import Counts
from wdf_monitor.report import Report
from wdf_monitor.scored import ModelFacts


@dataclass(frozen=True)
class Vitals:
    counts: Counts
    started: float
    failures: Sequence[str]  # the parts that have stopped
    unready: str | None  # why the state is not restored
    reloaded: bool  # the last reload succeeded


@dataclass(frozen=True)
class Reading(Vitals):
    report: Report
    history: Sequence[Mapping[str, Any]]
    held: Collection[tuple[str, str]]  # the certificates, by name and model version, that have passed before
    evaluation_seconds: float


@dataclass(frozen=True)
class ScorerReading(Vitals):
    name: str
    model: ModelFacts
    published: int
    can_publish: bool
