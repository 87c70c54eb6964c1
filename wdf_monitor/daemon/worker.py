"""The one thread that owns the monitor: it takes in deliveries, and evaluates when the schedule asks."""

import logging
import threading
import time

from wdf_monitor.daemon.inbox import SourceQueues
from wdf_monitor.errors import InputError
from wdf_monitor.formats import TooLargeError
from wdf_monitor.monitor import Monitor
from wdf_monitor.sources.base import Delivery, Receipt, UnavailableError

log = logging.getLogger(__name__)

_QUIET_SECONDS = 300  # between two warnings of one kind from one source


class Worker:
    def __init__(self, monitor: Monitor) -> None:
        self.inbox = SourceQueues()
        self._monitor = monitor
        self._due = threading.Event()
        self._stopping = threading.Event()
        self._statuses: dict[str, str] = {}
        self._warnings: set[str] = set()
        self._quiet_until: dict[tuple[str, str], float] = {}
        self._evaluate()

    def request_evaluation(self) -> None:
        self._due.set()
        self.inbox.wake()

    def stop(self) -> None:
        self._stopping.set()
        self.inbox.wake()

    def run(self) -> None:
        delivery = None
        try:
            while not self._stopping.is_set():
                if delivery := self.inbox.take():
                    self._take_in(delivery)
                self._evaluate_if_due()
        finally:
            self.inbox.close()
            if delivery and delivery.receipt and not delivery.receipt.done():
                delivery.receipt.set_exception(UnavailableError("the monitor has stopped; see its log"))

    def _take_in(self, delivery: Delivery) -> None:
        records = rejected = 0
        try:
            for batch in delivery.read(self._monitor.scorer.layout):
                reasons = self._monitor.ingest(batch, delivery.source).reasons
                records, rejected = records + len(batch), rejected + reasons.total()
                for reason in reasons:
                    self._warn(delivery.source, reason, self._monitor.problems[reason])
                self._evaluate_if_due()
                if self._stopping.is_set() and not delivery.receipt:
                    return
        except InputError as error:
            if not isinstance(error, TooLargeError):  # that one is for its sender to split and send again
                self._monitor.lose(max(delivery.records - records, 1), delivery.source, "unreadable")
            if delivery.receipt:
                delivery.receipt.set_exception(error)
            else:
                self._warn(delivery.source, "unreadable", str(error))
        else:
            if delivery.receipt:
                delivery.receipt.set_result(Receipt(records - rejected, rejected))

    def _warn(self, source: str, reason: str, problem: str) -> None:
        now = time.monotonic()
        if now >= self._quiet_until.get((source, reason), now):
            self._quiet_until[source, reason] = now + _QUIET_SECONDS
            log.warning("rejecting records", extra={"source": source, "reason": reason, "problem": problem})

    def _evaluate_if_due(self) -> None:
        if self._due.is_set():
            self._due.clear()
            self._evaluate()

    def _evaluate(self) -> None:
        started = time.perf_counter()
        self.report = self._monitor.evaluate()
        self.evaluation_seconds = time.perf_counter() - started
        for warning in set(self.report.warnings) - self._warnings:
            log.warning("check the configuration", extra={"problem": warning})
        self._warnings = set(self.report.warnings)
        for entry in self.report.entries:
            name, result = entry.section.title, entry.certificate
            if self._statuses.get(name) != result.status:
                self._statuses[name] = result.status
                log.info("status", extra={"certificate": name, "status": result.status, "reason": result.reason})
