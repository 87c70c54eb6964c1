"""From the ledger's windows to a report."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from wdf_monitor.arrays import Bools, Floats
from wdf_monitor.config import MAX_GROUPS, CertificateSection, Config
from wdf_monitor.diagnosis import Diagnosis, View
from wdf_monitor.fairness import Calibration, Certificate, Criteria, Doubt, needs_labels, study
from wdf_monitor.findings import Period
from wdf_monitor.report import Entry, ModelInfo, Report
from wdf_monitor.scored import UNKNOWN, Kind
from wdf_monitor.state import Grouped, Horizon, Ledger, Window
from wdf_monitor.state.sample import group_in_place, identified_only
from wdf_monitor.values import canonical

UNTIMED = 0.0  # the time of a row of an audit that has no timestamp
_BLOCK = 1 << 16


def build_report(
    config: Config,
    model: ModelInfo,
    ledger: Ledger,
    windows: Mapping[str, tuple[Horizon, Window]],
    diagnosis: Diagnosis,
    now: float,
) -> Report:
    """`windows` has each certificate's, by its name."""
    table, entries, periods = ledger.rows, {}, []
    # Certificates with a window and an attribute in common have their rows sorted once.
    shared: dict[Window, dict[str, list[CertificateSection]]] = {}
    for section in sorted(config.certificates, key=lambda each: needs_labels(each.notion)):
        shared.setdefault(windows[section.title][1], {}).setdefault(section.attribute, []).append(section)
    for window, by_attribute in shared.items():
        periods.append(period := _period(table["time"][window.rows], window.inside))
        for attribute, sections in by_attribute.items():
            grouped = identified_only(ledger, window, group_in_place(ledger, window, config.parts_of(attribute)))
            for section in sections:
                horizon = windows[section.title][0]
                entry = _entry(config, model, section, ledger, horizon, window, period, grouped, diagnosis, now)
                entries[section.title] = entry
    held, is_lost = np.full(len(table), False), np.full(len(table), False)
    for window in shared:
        held[window.rows] |= window.inside
        is_lost[window.lost] = True
    clash, logged = table["kind"][np.flatnonzero(is_lost)] == Kind.CLASH, table["logged"]
    checked = held & (logged != UNKNOWN)
    times = [time for period in periods for time in period or ()]
    return Report(
        config=config,
        model=model,
        evaluated_at=now,
        period=(min(times), max(times)) if times else None,
        rows=int(np.count_nonzero(held)),
        rejected_rows=int(np.count_nonzero(~clash)),
        clashing_rows=int(np.count_nonzero(clash)),
        checked_decisions=int(np.count_nonzero(checked)),
        mismatched_decisions=int(np.count_nonzero(checked & (logged != table["decision"].view(np.int8)))),
        label_values=sorted(ledger.legend.label_values.values()),
        entries=tuple(entries[section.title] for section in config.certificates),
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
    period: Period | None,
    grouped: Grouped,
    diagnosis: Diagnosis,
    now: float,
) -> Entry:
    sample, criteria = grouped.sample, criteria_of(config, section)
    obstacle = None
    if needs_labels(section.notion) and (obstacle := missing_positive_label(config, ledger)):
        # Every row would count as undeserving, and predictive equality could pass on that.
        sample = replace(sample, label=np.full(len(sample.group), UNKNOWN, np.int8))
    if ledger.has_subjects and grouped.unassigned and not _any(ledger, window, "subject"):
        obstacle = f"No row has the field {config.records.subject}; correct or remove records.subject."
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
    estimated = model.guarantee not in ("proven", "none") or _any(ledger, window, "estimated")
    doubts: list[Doubt] = ["estimated_distances"] if estimated else []
    if grouped.overflowed:
        doubts.append("rows_lost")
    found = study(sample, criteria, doubts=doubts, max_distance=config.max_distance)
    findings = diagnosis.examine(View(section, horizon, window, period, now, sample, criteria, found))
    if grouped.unassigned and grouped.unassigned == window.size:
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
        unassigned_share=grouped.unassigned / window.size if window.size else None,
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


def _any(ledger: Ledger, window: Window, column: str) -> bool:
    values = ledger.rows[column][window.rows]
    return bool(values.any() and np.logical_and(values, window.inside).any())


def _period(time: Floats, inside: Bools) -> Period | None:
    """Rows come roughly in order, so few blocks have a time outside those found so far, and need a closer look."""
    first, last = np.inf, -np.inf
    starts = range(0, len(time), _BLOCK)
    for start in (*starts[-1:], *starts[:-1]):
        block = time[start : start + _BLOCK]
        if block.min() < first or block.max() > last:
            block = block[inside[start : start + _BLOCK] & (block != UNTIMED)]
            first, last = block.min(initial=first), block.max(initial=last)
    return (float(first), float(last)) if first <= last else None
