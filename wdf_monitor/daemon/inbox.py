"""The bounded queue between the sources and the one thread that owns the window."""

import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from wdf_monitor.monitor import Tally
from wdf_monitor.sources.base import Delivery, UnavailableError

_BYTES_PER_LANE = 16 << 20
_BYTES_PER_DELIVERY = 2048  # what holding even an empty one costs
_LEAST_TURN_BYTES, _MOST_TURN_BYTES = 16 << 10, 512 << 10
_TURN_SECONDS = 0.5
_BEHIND_SECONDS = 3.0  # once one sender has waited so long, others are turned away


@dataclass
class _Lane:
    queue: deque[tuple[float, Delivery]] = field(default_factory=deque)  # each with the time it came
    size: int = 0
    turn_bytes: float = _LEAST_TURN_BYTES

    def pace(self, size: int, seconds: float) -> None:
        """Size the next turn by the last, since a byte costs one model a thousand times what it costs another."""
        affordable = size * _TURN_SECONDS / max(seconds, 1e-6)
        self.turn_bytes = max(_LEAST_TURN_BYTES, min(affordable, 2 * self.turn_bytes, _MOST_TURN_BYTES))


class SourceQueues:
    """Lanes that are served in turn, so that no backlog can starve another.

    A source has one for the deliveries whose senders wait for a receipt, and one for the rest.
    """

    def __init__(self, tally: Tally, clock: Callable[[], float] = time.monotonic) -> None:
        self.positions: Mapping[str, Mapping[str, Any]] = {}  # as restored, by source
        self._tally, self._clock = tally, clock
        self._changed = threading.Condition()
        self._lanes: defaultdict[tuple[str, bool], _Lane] = defaultdict(_Lane)  # the next to be served is first
        self._last_turn: tuple[_Lane, int, float] | None = None
        self._uncharged = 0
        self._woken = False
        self._closed = False

    def put(self, delivery: Delivery, *, timeout: float = 0.0) -> bool:
        with self._changed:
            lane, cost = self._lane_of(delivery), _cost(delivery)
            if delivery.receipt and self._closed:
                raise UnavailableError("the monitor is not taking records; see its log")
            if delivery.receipt and lane.queue and self._clock() - lane.queue[0][0] > _BEHIND_SECONDS:
                return False

            def has_room() -> bool:
                return not self._closed and (not lane.queue or lane.size + cost <= _BYTES_PER_LANE)

            if not self._changed.wait_for(has_room, timeout):
                return False
            lane.queue.append((self._clock(), delivery))
            lane.size += cost
            self._changed.notify_all()
            return True

    def withdraw(self, delivery: Delivery) -> bool:
        with self._changed:
            lane = self._lane_of(delivery)
            place = next((place for place, (_, queued) in enumerate(lane.queue) if queued is delivery), None)
            if place is not None:
                del lane.queue[place]
                lane.size -= _cost(delivery)
                self.wake()  # the worker may have put off a save, expecting more
            return place is not None

    def saved(self, source: str) -> Mapping[str, Any]:
        return self.positions.get(source, {})

    def drop(self, source: str, records: int) -> None:
        with self._changed, self._tally.counting() as counts:
            counts.sources[source].dropped += records
            self._uncharged += records

    def tell(self, source: str, *, up: bool, lag: int | None = None) -> None:
        with self._tally.counting() as counts:
            counts.sources[source].up, counts.sources[source].lag = up, lag

    def rebuilt(self, source: str) -> None:
        with self._tally.counting() as counts:
            counts.sources[source].rebuilding = False
        self.wake()

    def refuse(self, source: str, status: int) -> None:
        with self._tally.counting() as counts:
            counts.sources[source].refused[status] += 1

    @property
    def is_empty(self) -> bool:
        with self._changed:
            return not any(lane.queue for lane in self._lanes.values())

    @property
    def backlog(self) -> int:
        """The most records of one stream that are still to be read, at its server and here."""
        with self._changed, self._tally.counting() as counts:
            lags = {name: each.lag for name, each in counts.sources.items() if each.lag is not None}
            queues = {name: lane.queue for (name, _), lane in self._lanes.items()}
            unread = [lag + sum(each.records for _, each in queues.get(name, ())) for name, lag in lags.items()]
        return max(unread, default=0)

    def take(self) -> list[Delivery]:
        """Wait for the next deliveries, all of one source; none if woken with nothing to take."""
        with self._changed:
            if self._last_turn:
                lane, size, started = self._last_turn
                lane.pace(size, self._clock() - started)
            self._changed.wait_for(lambda: not self.is_empty or self._woken)
            self._woken, self._last_turn = False, None
            if self.is_empty:
                return []
            key = next(key for key, lane in self._lanes.items() if lane.queue)
            lane = self._lanes[key] = self._lanes.pop(key)  # now last in line
            taken, size = [], 0
            while lane.queue and size < lane.turn_bytes:
                taken.append(lane.queue.popleft()[1])
                size += _cost(taken[-1])
            lane.size -= size
            self._last_turn = lane, size, self._clock()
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
        """Take no more, and give back what was still queued. What of it nobody will send again is dropped."""
        with self._changed:
            self._closed = True
            left = [delivery for lane in self._lanes.values() for _, delivery in lane.queue]
            self._lanes.clear()
        for delivery in left:
            if delivery.count_if_dropped:
                self.drop(delivery.source, delivery.count_if_dropped())
        return left

    def _lane_of(self, delivery: Delivery) -> _Lane:
        return self._lanes[delivery.source, delivery.receipt is not None]


def _cost(delivery: Delivery) -> int:
    return delivery.size + _BYTES_PER_DELIVERY
