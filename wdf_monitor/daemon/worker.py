"""The one thread that owns the monitor. It takes in deliveries, saves them, and only then acknowledges them."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable

from wdf_monitor.config import Config
from wdf_monitor.daemon.history import Event, History
from wdf_monitor.daemon.inbox import SourceQueues
from wdf_monitor.daemon.intake import Outcome, Reader
from wdf_monitor.monitor import Monitor
from wdf_monitor.scoring import Scorer
from wdf_monitor.sources.base import Receipt, UnavailableError
from wdf_monitor.state.store import Store, UnusableStateError

log = logging.getLogger(__name__)

_SAVE_SECONDS = 0.2  # under load, this much work shares one write to disk
_DRAIN_SECONDS = 5.0


class Worker:
    def __init__(self, monitor: Monitor, has_failures: Callable[[], bool]) -> None:
        self.inbox = SourceQueues(monitor.tally)
        self.history = History()
        self.report, self.evaluation_seconds = monitor.evaluate(), 0.0
        self.started = threading.Event()  # restoring has ended, well or not
        self.unready: str | None = "the state is being restored"
        self._monitor, self._has_failures = monitor, has_failures
        self._reader = Reader(monitor, self._evaluate_if_due)
        self._store: Store | None = None
        self._due, self._stopping = threading.Event(), threading.Event()
        self._next: deque[tuple[Config, Scorer]] = deque(maxlen=1)
        self._unsaved: list[Outcome] = []
        self._unsaved_events: list[Event] = []
        self._saved_at = self._evaluated = 0.0
        self._warnings: set[str] = set()

    def request_evaluation(self) -> None:
        self._due.set()
        self.inbox.wake()

    def reconfigure(self, config: Config, scorer: Scorer) -> None:
        self._next.append((config, scorer))
        self.inbox.wake()

    def stop(self) -> None:
        self._stopping.set()
        self.inbox.wake()

    def run(self, store: Store | None) -> None:
        self._store = store
        try:
            self._restore()
            while not self._stopping.is_set():
                self._turn()
            # KServe's logger was answered at once and never sends again, so what is queued is worth finishing.
            deadline = time.monotonic() + _DRAIN_SECONDS
            while not self.inbox.is_empty and time.monotonic() < deadline:
                self._turn()
            self._save()
        except UnusableStateError as error:
            # Not a failure of health: a restart would mend nothing, and a sidecar must not crash-loop.
            self.unready = str(error)
            log.error("state not restored; certifying nothing", extra={"problem": str(error)})
            self._give_up()
            self._stopping.wait()
        finally:
            self._give_up()

    def _restore(self) -> None:
        if self._store:
            saved = self._store.load()
            self._monitor.adopt(saved.ledger)
            self.inbox.positions, self.history = saved.positions, History(saved.history)
        self._evaluate()
        self._save()
        self.unready = None
        self.started.set()

    def _turn(self) -> None:
        outcomes = [Outcome(delivery) for delivery in self.inbox.take()]
        self._unsaved += outcomes
        if self._next:
            self._monitor.configure(*self._next.pop())
            self._due.set()
        self._reader.read(outcomes)
        self._evaluate_if_due()
        if self.inbox.is_empty or time.monotonic() - self._saved_at > _SAVE_SECONDS or len(self._unsaved) > 1000:
            self._save()

    def _save(self) -> None:
        self._charge_drops()
        if self._store:
            deliveries = [outcome.delivery for outcome in self._unsaved]
            positions = {(each.source, key): value for each in deliveries for key, value in each.positions.items()}
            self._store.save(self._monitor.ledger, positions, self._unsaved_events)
        for outcome in self._unsaved:
            _acknowledge(outcome)
        self._unsaved, self._unsaved_events, self._saved_at = [], [], time.monotonic()

    def _give_up(self) -> None:
        for delivery in (*(outcome.delivery for outcome in self._unsaved), *self.inbox.close()):
            if delivery.receipt and not delivery.receipt.done():
                delivery.receipt.set_exception(UnavailableError("the monitor is not taking records; see its log"))
        self.started.set()

    def _charge_drops(self) -> None:
        if dropped := self.inbox.take_drops():
            self._monitor.charge(dropped)

    def _evaluate_if_due(self) -> None:
        # A stream that keeps changing must not spend more than a tenth of its time on evaluations.
        is_rested = time.perf_counter() - self._evaluated > 10 * self.evaluation_seconds
        if self._due.is_set() or (is_rested and self._monitor.has_seen_change):
            self._due.clear()
            self._evaluate()

    def _evaluate(self) -> None:
        self._charge_drops()
        started = time.perf_counter()
        self.report = report = self._monitor.evaluate()
        self._evaluated = time.perf_counter()
        self.evaluation_seconds = self._evaluated - started
        self._unsaved_events += self.history.record(report.as_stale() if self._has_failures() else report)
        for warning in set(report.warnings) - self._warnings:
            log.warning("check the configuration", extra={"problem": warning})
        self._warnings = set(report.warnings)


def _acknowledge(outcome: Outcome) -> None:
    delivery = outcome.delivery
    if delivery.on_saved:
        delivery.on_saved()
    if delivery.receipt and outcome.error:
        delivery.receipt.set_exception(outcome.error)
    elif delivery.receipt:
        delivery.receipt.set_result(Receipt(outcome.records - outcome.rejected, outcome.rejected))
