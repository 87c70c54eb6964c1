"""From the ledger's windows to a report."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from wdf_monitor.arrays import Bools, Indices
from wdf_monitor.config import MAX_GROUPS, CertificateSection, Config
from wdf_monitor.diagnosis import Diagnosis, View
from wdf_monitor.fairness import Calibration, Certificate, Criteria, Doubt, needs_labels, study
from wdf_monitor.findings import Period
from wdf_monitor.report import Entry, ModelInfo, Report
from wdf_monitor.scored import UNKNOWN, Kind
from wdf_monitor.state import Horizon, Ledger, Window, group_window
from wdf_monitor.values import canonical

UNTIMED = 0.0  # the time of a row of an audit that has no timestamp


def build_report(
    config: Config,
    model: ModelInfo,
    ledger: Ledger,
    windows: Mapping[str, tuple[Horizon, Window]],
    diagnosis: Diagnosis,
    now: float,
) -> Report:
    """`windows` has each certificate's, by its name."""
    held, lost = np.zeros(len(ledger.rows), bool), np.zeros(len(ledger.rows), bool)
    for _, window in windows.values():
        held[window.predictions] = lost[window.lost] = True
    clash, logged = ledger.rows["kind"] == Kind.CLASH, ledger.rows["logged"]
    checked = held & (logged != UNKNOWN)
    return Report(
        config=config,
        model=model,
        evaluated_at=now,
        period=_period(ledger, held),
        rows=int(held.sum()),
        rejected_rows=int((lost & ~clash).sum()),
        clashing_rows=int((lost & clash).sum()),
        checked_decisions=int(checked.sum()),
        mismatched_decisions=int((checked & (logged != ledger.rows["decision"])).sum()),
        label_values=sorted(ledger.legend.label_values.values()),
        entries=tuple(
            _entry(config, model, section, ledger, *windows[section.title], diagnosis, now)
            for section in config.certificates
        ),
    )


def missing_positive_label(config: Config, ledger: Ledger) -> str | None:
    if ledger.legend.saw_positive_label or not ledger.legend.label_values:
        return None
    seen = ", ".join(repr(value) for value in sorted(ledger.legend.label_values.values()))
    return f"No label equals records.positive_label ({config.records.positive_label!r}); the values seen are {seen}."


def _entry(
    config: Config,
    model: ModelInfo,
    section: CertificateSection,
    ledger: Ledger,
    horizon: Horizon,
    window: Window,
    diagnosis: Diagnosis,
    now: float,
) -> Entry:
    grouped = group_window(ledger, window, config.parts_of(section.attribute))
    sample, criteria = grouped.sample, criteria_of(config, section)
    obstacle = None
    if needs_labels(section.notion) and (obstacle := missing_positive_label(config, ledger)):
        # Every row would count as undeserving, and predictive equality could pass on that.
        sample = replace(sample, label=np.full(len(window.predictions), UNKNOWN, np.int8))
    if ledger.has_subjects and len(window.predictions) and not ledger.rows["subject"][window.predictions].any():
        # Each row would count as a person of their own, which narrows the bound.
        obstacle = f"No row has the field {config.records.subject}; correct or remove records.subject."
        sample = replace(sample, group=np.full(len(window.predictions), UNKNOWN, np.int8))
    if grouped.too_many_groups:
        obstacle = f"Crossing makes over {MAX_GROUPS} groups of {section.attribute}; merge some with `groups`."
    if section.reference_group:
        wanted = canonical(section.reference_group)
        reference = next((name for name in sample.groups if canonical(name) == wanted), None)
        if reference is None:  # it counts as a group with no rows
            reference = section.reference_group
            groups = (*sample.groups[: MAX_GROUPS - 1], reference)
            group = np.where(sample.group < MAX_GROUPS - 1, sample.group, UNKNOWN)
            sample = replace(sample, groups=groups, group=group, lost_by_group=None)
        criteria = replace(criteria, reference_group=reference)
    estimated = model.guarantee not in ("proven", "none") or ledger.rows["estimated"][window.predictions].any()
    doubts: list[Doubt] = ["estimated_distances"] if estimated else []
    if grouped.overflowed:
        doubts.append("rows_lost")
    found = study(sample, criteria, doubts=doubts, max_distance=config.max_distance)
    period = _period(ledger, window.predictions)
    findings = diagnosis.examine(View(section, horizon, window, period, now, sample, criteria, found))
    if grouped.unassigned and grouped.unassigned == len(window.predictions):
        obstacle = obstacle or (
            f"None of the {grouped.unassigned:,} rows has a group of {section.attribute}; "
            "check the attribute's field and values."
        )
    return Entry(
        section=section,
        certificate=explained(found.certificate, obstacle),
        profile=found.profile,
        period=period,
        unassigned_rows=grouped.unassigned,
        unassigned_share=grouped.unassigned / len(window.predictions) if len(window.predictions) else None,
        rejected_rows=int((ledger.rows["kind"][window.lost] == Kind.LOST).sum()),
        drift=findings.drift,
        explanation=findings.explanation,
        changes=findings.changes,
    )


def explained(certificate: Certificate, obstacle: str | None) -> Certificate:
    """Where the data are insufficient for a cause that the mathematics cannot see, give that cause as the reason."""
    return (
        replace(certificate, reason=obstacle) if obstacle and certificate.status == "insufficient_data" else certificate
    )


def criteria_of(config: Config, section: CertificateSection) -> Criteria:
    window = config.window_of(section)
    return Criteria(
        notion=section.notion,
        epsilon=section.epsilon,
        radius=config.radius_of(section),
        order=config.shift.order,
        band=config.shift.band,
        calibration=Calibration(**config.calibration.model_dump()),
        min_rows=window.min_rows,
        max_mismatch=config.model.max_mismatch,
        max_loss=window.max_loss,
        accept_doubts=frozenset(config.accept_doubts),
    )


def _period(ledger: Ledger, rows: Indices | Bools) -> Period | None:
    time = ledger.rows["time"][rows]
    time = time[time != UNTIMED]
    return (float(time.min()), float(time.max())) if len(time) else None
