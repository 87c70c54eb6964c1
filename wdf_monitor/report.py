"""The immutable result of one evaluation, which every reader shares."""

from dataclasses import dataclass, replace

from wdf_monitor.config import CertificateSection, Config
from wdf_monitor.fairness import Certificate, with_doubt

Period = tuple[float, float]  # the times of the oldest and the newest row


@dataclass(frozen=True)
class ModelInfo:
    version: str
    sha256: str
    engine: str
    guarantee: str
    fingerprint: str
    positive_class: str
    threshold: float | None
    scales: dict[str, float]
    frozen: list[str]
    integer: list[str]


@dataclass(frozen=True)
class Entry:
    section: CertificateSection
    certificate: Certificate
    period: Period | None
    unassigned_rows: int
    rejected_rows: int


@dataclass(frozen=True)
class Report:
    config: Config
    model: ModelInfo
    evaluated_at: float
    period: Period | None
    rows: int  # predictions that some certificate's window holds
    rejected_rows: int  # rejected or dropped over the same spans
    checked_decisions: int
    mismatched_decisions: int
    label_values: list[str]
    entries: tuple[Entry, ...]

    @property
    def certified(self) -> bool:
        return all(entry.certificate.status == "certified" for entry in self.entries)

    def as_stale(self) -> "Report":
        accepted = frozenset(self.config.accept_doubts)
        entries = (
            replace(entry, certificate=with_doubt(entry.certificate, "stale", accepted)) for entry in self.entries
        )
        return replace(self, entries=tuple(entries))
