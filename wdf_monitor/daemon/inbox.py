"""The bounded queue between the sources and the one thread that owns the window."""

import threading
from collections import deque
from collections.abc import Mapping
from typing import Any

from wdf_monitor.monitor import Tally
from wdf_monitor.sources.base import Delivery, UnavailableError

_BYTES_PER_SOURCE = 16 << 20
_BYTES_PER_DELIVERY = 2048  # what holding even an empty one costs
_BYTES_PER_TURN = 512 << 10


class SourceQueues:
    """A queue for each source, served in turn, so that one source's backlog cannot starve another."""

    def __init__(self, tally: Tally) -> None:
        self.positions: Mapping[str, Mapping[str, Any]] = {}  # as restored, by source
        self._tally = tally
        self._changed = threading.Condition()
        self._queues: dict[str, deque[Delivery]] = {}
        self._bytes: dict[str, int] = {}
        self._uncharged = 0
        self._woken = False
        self._closed = False

    def put(self, delivery: Delivery, *, timeout: float = 0.0) -> bool:
        source, cost = delivery.source, _cost(delivery)

        def has_room() -> bool:
            return not self._closed and (source not in self._queues or self._bytes[source] + cost <= _BYTES_PER_SOURCE)

        with self._changed:
            if self._closed and delivery.receipt:
                raise UnavailableError("the monitor is not taking records; see its log")
            if not self._changed.wait_for(has_room, timeout):
                return False
            self._queues.setdefault(source, deque()).append(delivery)
            self._bytes[source] = self._bytes.get(source, 0) + cost
            self._changed.notify_all()
            return True

    def saved(self, source: str) -> Mapping[str, Any]:
        return self.positions.get(source, {})

    def drop(self, source: str, records: int) -> None:
        with self._changed, self._tally.counting() as counts:
            counts.sources[source].dropped += records
            self._uncharged += records

    def tell(self, source: str, *, up: bool, lag: int | None = None) -> None:
        with self._tally.counting() as counts:
            counts.sources[source].up, counts.sources[source].lag = up, lag

    def refuse(self, source: str, status: int) -> None:
        with self._tally.counting() as counts:
            counts.sources[source].refused[status] += 1

    @property
    def is_empty(self) -> bool:
        return not self._queues

    def take(self) -> list[Delivery]:
        """Wait for the next deliveries, all of one source; none if woken with nothing to take."""
        with self._changed:
            self._changed.wait_for(lambda: self._queues or self._woken)
            self._woken = False
            if not self._queues:
                return []
            source = next(iter(self._queues))
            queue, taken, size = self._queues.pop(source), [], 0
            while queue and size < _BYTES_PER_TURN:
                taken.append(queue.popleft())
                size += _cost(taken[-1])
            self._bytes[source] -= size
            if queue:
                self._queues[source] = queue  # now last in line
            self._changed.notify_all()
            return taken

    def take_drops(self) -> int:
        """How many records were dropped since the last call."""
        with self._changed:
            count, self._uncharged = self._uncharged, 0
            return count

    def wake(self) -> None:
        with self._changed:
            self._woken = True
            self._changed.notify_all()

    def close(self) -> list[Delivery]:
        """Take no more, and give back what was still queued."""
        with self._changed:
            self._closed = True
            left = [delivery for queue in self._queues.values() for delivery in queue]
            self._queues.clear()
            return left


def _cost(delivery: Delivery) -> int:
    return delivery.size + _BYTES_PER_DELIVERY
