"""The worker of a single process or a certifier: it evaluates, and makes rows safe by saving them."""

import logging
import time
from collections.abc import Callable
from dataclasses import replace

from starlette.applications import Starlette

from wdf_monitor.daemon.history import Event, History
from wdf_monitor.daemon.routes import certifying_routes
from wdf_monitor.daemon.worker import Worker
from wdf_monitor.export.reading import Reading, Vitals
from wdf_monitor.monitor import Certifier, Monitor
from wdf_monitor.report import Report
from wdf_monitor.state.store import Positions, Saved

log = logging.getLogger(__name__)

STALE_AFTER_PERIODS = 3
STALE_BACKLOG = 10_000  # records; a stream that is kept up with has fewer waiting


class CertifyingWorker(Worker):
    def __init__(self, monitor: Monitor | Certifier, has_failures: Callable[[], bool]) -> None:
        super().__init__(monitor, has_failures)
        self._monitor = monitor
        self._history = History()
        self._unsaved_events: list[Event] = []
        self._warnings: set[str] = set()
        self._evaluated = self._evaluation_seconds = 0.0
        self._was_rebuilding = self._was_behind = False  # at the last evaluation
        self._last = monitor.evaluate()

    def routes(self, vitals: Callable[[], Vitals]) -> Starlette:
        return certifying_routes(lambda: self.read(vitals()))

    def read(self, vitals: Vitals) -> Reading:
        """The last report, doubted if it is old or if a part has failed since. Safe from any thread."""
        report, unready = self._last, vitals.unready
        age = self._monitor.clock() - report.evaluated_at
        if vitals.failures or unready or age > STALE_AFTER_PERIODS * report.config.evaluate_every:
            report = report.as_stale()
        return Reading(
            **vars(vitals),
            report=report.obstructed(f"Nothing is certified: {unready}.") if unready else report,
            history=self._history.events,
            held=self._history.held,
            evaluation_seconds=self._evaluation_seconds,
        )

    def _begin(self, saved: Saved | None) -> None:
        if saved:
            self._monitor.adopt(saved.ledger)
            self.inbox.positions, self._history = saved.positions, History(saved.history)
        self._report()
        self._save()

    def _commit(self, positions: Positions) -> None:
        if self._store:
            self._store.save(self._monitor.ledger, positions, self._unsaved_events)
        self._unsaved_events = []

    def _has_news(self) -> bool:
        if self._was_rebuilding:
            return not self._is_rebuilding()
        # A stream that keeps changing must not spend more than a tenth of its time on evaluations.
        is_rested = time.perf_counter() - self._evaluated > 10 * self._evaluation_seconds
        has_caught_up = self._was_behind and self.inbox.is_empty and self.inbox.backlog <= STALE_BACKLOG
        return is_rested and (has_caught_up or self._monitor.has_seen_change)

    def _is_rebuilding(self) -> bool:
        with self._monitor.tally.counting() as counts:
            return any(source.rebuilding for source in counts.sources.values())

    def _report(self) -> None:
        started, self._was_rebuilding = time.perf_counter(), self._is_rebuilding()
        self._was_behind = self.inbox.backlog > STALE_BACKLOG
        report = self._monitor.evaluate()
        self._evaluated = time.perf_counter()
        self._evaluation_seconds = self._evaluated - started
        if self._was_rebuilding:  # the rows so far are the topic's oldest, and say nothing of now
            self._last = report.as_stale().obstructed("The window is still being rebuilt from its topics.")
            return
        self._last = report.as_stale() if self._was_behind else report
        self._record(_without_passes(report) if self._was_behind else report)

    def _record(self, report: Report) -> None:
        self._unsaved_events += self._history.record(report.as_stale() if self._has_failures() else report)
        for warning in set(report.warnings) - self._warnings:
            log.warning("check the configuration", extra={"problem": warning})
        self._warnings = set(report.warnings)


def _without_passes(report: Report) -> Report:
    """A pass on a part of a backlog is no event. Nor is its doubt, or every burst would fill the history."""
    entries = tuple(each for each in report.entries if each.certificate.status != "certified")
    return replace(report, entries=entries, others=tuple(map(_without_passes, report.others)))
