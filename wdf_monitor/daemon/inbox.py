"""The bounded queue between the sources and the one thread that owns the window."""

import threading
from collections import deque

from wdf_monitor.sources.base import Delivery, UnavailableError

_BYTES_PER_SOURCE = 16 << 20
_BYTES_PER_DELIVERY = 2048  # what holding even an empty one costs


class SourceQueues:
    """A queue for each source, served in turn, so that one source's backlog cannot starve another."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._queues: dict[str, deque[Delivery]] = {}
        self._bytes: dict[str, int] = {}
        self._woken = False
        self._closed = False

    def put(self, delivery: Delivery, *, timeout: float = 0.0) -> bool:
        source, cost = delivery.source, delivery.size + _BYTES_PER_DELIVERY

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

    def take(self) -> Delivery | None:
        """Wait for the next delivery; None if woken with nothing to take."""
        with self._changed:
            self._changed.wait_for(lambda: self._queues or self._woken)
            self._woken = False
            if not self._queues:
                return None
            source = next(iter(self._queues))
            queue = self._queues.pop(source)
            delivery = queue.popleft()
            self._bytes[source] -= delivery.size + _BYTES_PER_DELIVERY
            if queue:
                self._queues[source] = queue  # now last in line
            self._changed.notify_all()
            return delivery

    def wake(self) -> None:
        with self._changed:
            self._woken = True
            self._changed.notify_all()

    def close(self) -> None:
        """Take no more, and tell whoever still waits for a receipt."""
        with self._changed:
            self._closed = True
            for queue in self._queues.values():
                for delivery in queue:
                    if delivery.receipt:
                        delivery.receipt.set_exception(UnavailableError("the monitor is stopping"))
            self._queues.clear()
