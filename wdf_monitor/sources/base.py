"""What a transport hands to the pipeline."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Protocol

from wdf_monitor.batch import Batch, Layout


class UnavailableError(Exception):
    """The pipeline has stopped, so the delivery was not taken in."""


@dataclass(frozen=True)
class Receipt:
    accepted: int
    rejected: int


@dataclass(frozen=True)
class Delivery:
    """Bytes that a source has received, with the way to decode them.

    Decoding happens on the pipeline's thread, so a source knows nothing of the model. `read` raises InputError if
    the whole is unreadable; without a `receipt` to carry that error, it is logged and its records count as rejected.
    """

    source: str
    size: int  # bytes held in memory until it is read
    read: Callable[[Layout], Iterable[Batch]]
    receipt: Future[Receipt] | None = None
    records: int = 1  # about how many it holds: the number that is charged as lost if it cannot be read


class Inbox(Protocol):
    def put(self, delivery: Delivery, *, timeout: float = 0.0) -> bool:
        """Queue a delivery; false if there was no room within the timeout."""


class Source(Protocol):
    name: str

    def run(self, inbox: Inbox, stop: threading.Event) -> None:
        """Deliver until told to stop, on a thread of its own. Returning early or raising fails the daemon's health."""
