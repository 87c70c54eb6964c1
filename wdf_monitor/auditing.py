"""Certifying whole files as one window."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from wdf_monitor.batch import Batch, Layout, Reason
from wdf_monitor.config import Config, load_config
from wdf_monitor.errors import InputError
from wdf_monitor.export.document import to_document
from wdf_monitor.fairness import needs_labels
from wdf_monitor.formats import read_file
from wdf_monitor.monitor import Monitor
from wdf_monitor.monitor.evaluation import missing_positive_label
from wdf_monitor.report import Report
from wdf_monitor.scored import Kind

log = logging.getLogger(__name__)

AnyPath = str | os.PathLike[str]
Progress = Callable[[int], None]  # told the bytes read so far, over all the files


class Fields(dict[str, Any]):
    """A JSON object whose keys are attributes too, as a certificate's are."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


def audit(config: AnyPath, logs: AnyPath | Iterable[AnyPath]) -> Fields:
    """Certify log files as one window, as `wdf-monitor audit --json` does, and return the same report.

    Raises ValueError, with the place and the fix, for a wrong configuration, model or file.
    """
    paths = [Path(logs)] if isinstance(logs, str | os.PathLike) else [Path(each) for each in logs]
    report: Fields = _with_attributes(to_document(audit_files(load_config(config), paths)))
    return report


def audit_files(config: Config, logs: Sequence[Path], progress: Progress | None = None) -> Report:
    monitor = Monitor(config, bounded=False)
    predictions = 0
    for path, batch in read_logs(logs, monitor.scorer.layout, progress):
        intake = monitor.ingest(batch, str(path))
        predictions += int((intake.kind == Kind.PREDICTION).sum())
        if "too_many_groups" in monitor.problems:
            raise InputError(f"{path}: {monitor.problems['too_many_groups']}")
    if not predictions and monitor.problems:
        raise InputError(f"{logs[0]}: no row can be scored: {next(iter(monitor.problems.values()))}")
    if any(needs_labels(section.notion) for section in config.certificates):
        # One value alone may be a true sample with no deserving row; two that both differ are a wrong setting.
        problem = missing_positive_label(config, monitor.ledger)
        if problem and len(monitor.ledger.label_values) > 1:
            raise InputError(f"{config.path}: {problem} Set it to the one that deserves the favourable decision.")
    report = monitor.evaluate()
    _tell_of_rows_left_out(monitor, report)
    return report


def _tell_of_rows_left_out(monitor: Monitor, report: Report) -> None:
    sources = monitor.tally.snapshot().values()
    warn_of_rejections(sum((counts.rejected for counts in sources), Counter()), monitor.problems)
    if repeated := sum(counts.repeated for counts in sources):
        log.warning("%d rows repeat an id, and each id counts once", repeated)
    if skipped := sum(counts.skipped for counts in sources):
        log.warning("%d rows of another version than model.version are left out", skipped)
    kinds = np.bincount(monitor.ledger.rows["kind"], minlength=len(Kind))
    if kinds[Kind.LATE]:
        log.warning("%d records without features belong to no prediction", kinds[Kind.LATE])
    if unused := kinds[Kind.PREDICTION] - report.rows:
        log.warning("%d rows are left out as not their subject's newest, or as younger than labels.delay", unused)
    for warning in report.warnings:
        log.warning("%s", warning)


def warn_of_rejections(rejected: Mapping[Reason, int], problems: Mapping[Reason, str]) -> None:
    for reason, count in rejected.items():
        log.warning("%d rejected as %s: %s", count, reason, problems[reason])


def read_logs(logs: Sequence[Path], layout: Layout, progress: Progress | None = None) -> Iterator[tuple[Path, Batch]]:
    """The batches of each file in turn. A file named twice is read once: doubled rows would narrow the bound."""
    distinct: dict[Path, Path] = {}
    for path in logs:
        if not path.exists():  # before any long read
            raise InputError(f"{path}: no such file; check the path")
        distinct.setdefault(path.resolve(), path)
    before = 0

    def advance(done: int) -> None:
        if progress:
            progress(before + done)

    for path in distinct.values():
        for batch in read_file(path, layout, progress=advance):
            yield path, batch
        before += path.stat().st_size


def _with_attributes(value: Any) -> Any:
    if isinstance(value, dict):
        return Fields({key: _with_attributes(item) for key, item in value.items()})
    return [_with_attributes(item) for item in value] if isinstance(value, list) else value
