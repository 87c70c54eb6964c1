"""Reading deliveries into the monitor. Whatever a delivery holds, it is counted and the stream goes on."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from wdf_monitor.batch import Batch
from wdf_monitor.daemon.coalescing import concatenate
from wdf_monitor.errors import InputError
from wdf_monitor.formats import TooLargeError
from wdf_monitor.monitor import Monitor
from wdf_monitor.sources.base import Delivery

log = logging.getLogger(__name__)

_QUIET_SECONDS = 300  # between two warnings of one kind from one source
_SMALL_ROWS = 256  # batches under this are scored together


@dataclass
class Outcome:
    delivery: Delivery
    records: int = 0
    rejected: int = 0
    error: InputError | None = None  # it was unreadable as a whole


class Reader:
    def __init__(self, monitor: Monitor, between_batches: Callable[[], None]) -> None:
        self._monitor, self._between_batches = monitor, between_batches
        self._quiet_until: dict[tuple[str, str], float] = {}

    def read(self, outcomes: Sequence[Outcome]) -> None:
        """Take in deliveries of one source, in order, and fill in what became of each."""
        held: list[tuple[Outcome, Batch]] = []
        for outcome in outcomes:
            for batch in self._batches(outcome):
                if len(batch) >= _SMALL_ROWS or len(held) >= _SMALL_ROWS:
                    self._score(held)
                held.append((outcome, batch))
                if len(batch) >= _SMALL_ROWS:
                    self._score(held)
        self._score(held)

    def _batches(self, outcome: Outcome) -> Iterator[Batch]:
        delivery = outcome.delivery
        try:
            for batch in delivery.read(self._monitor.scorer.layout):
                outcome.records += len(batch)
                yield batch
        except TooLargeError as error:
            outcome.error = error
            if delivery.receipt:  # it is for the sender to split and send again
                return
        except InputError as error:
            outcome.error = error
        except Exception:  # a poison message must not stop the stream, nor come back after a restart
            outcome.error = InputError("the records could not be decoded")
            self._warn(delivery.source, "unreadable", str(outcome.error), trace=True)
        else:
            return
        self._monitor.reject(max(delivery.records - outcome.records, 1), delivery.source, "unreadable")
        if not delivery.receipt:
            self._warn(delivery.source, "unreadable", str(outcome.error))

    def _score(self, held: list[tuple[Outcome, Batch]]) -> None:
        if not held:
            return
        monitor, source = self._monitor, held[0][0].delivery.source
        batch = concatenate([batch for _, batch in held])
        try:
            scored = monitor.scorer.score(batch, monitor.clock())
        except Exception:  # scoring keeps no state, so nothing is left half done
            self._warn(source, "model_error", "a batch could not be scored", trace=True)
            monitor.reject(len(batch), source, "model_error")
            rejected = np.ones(len(batch), bool)
        else:
            intake = monitor.add(scored, source, batch)
            rejected = intake.rejected > 0
            for reason in intake.reasons:
                self._warn(source, reason, monitor.problems[reason])
        start = 0
        for outcome, own in held:
            outcome.rejected += int(np.count_nonzero(rejected[start : start + len(own)]))
            start += len(own)
        held.clear()
        self._between_batches()

    def _warn(self, source: str, reason: str, problem: str, *, trace: bool = False) -> None:
        now = time.monotonic()
        if now >= self._quiet_until.get((source, reason), now):
            self._quiet_until[source, reason] = now + _QUIET_SECONDS
            about = {"source": source, "reason": reason, "problem": problem}
            log.warning("rejecting records", extra=about, exc_info=trace)
