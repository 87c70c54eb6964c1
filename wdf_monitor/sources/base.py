"""What a transport hands to the pipeline."""

import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, Protocol

from wdf_monitor.batch import Batch, Layout
from wdf_monitor.formats.parcels import Parcel, Refusal

Content = Batch | Parcel | Refusal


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
    read: Callable[[Layout], Iterable[Content]]
    receipt: Future[Receipt] | None = None
    records: int = 1  # about how many it holds: the number that is charged as lost if it cannot be read
    #: How far the source has read once this is in, by keys of its choosing. The values are JSON, and None deletes one.
    #: They are saved in one transaction with the rows, and are the source's `saved` after a restart.
    positions: Mapping[str, Any] = field(default_factory=dict)
    #: Called on the pipeline's thread, in order of delivery, once the rows are saved. It must not block.
    on_saved: Callable[[], None] | None = None
    #: Counts its records, if they cannot be had again. They are charged as lost if the daemon stops before reading it.
    count_if_dropped: Callable[[], int] | None = None


class Inbox(Protocol):
    def put(self, delivery: Delivery, *, timeout: float = 0.0) -> bool:
        """Queue a delivery; false if there was no room within the timeout."""

    def withdraw(self, delivery: Delivery) -> bool:
        """Take a delivery back; false if it is no longer queued."""

    def saved(self, source: str) -> Mapping[str, Any]:
        """The source's positions as they were restored at start-up."""

    def drop(self, source: str, records: int) -> None:
        """Count records that will never be read, and charge them to the window."""

    def tell(self, source: str, *, up: bool, lag: int | None = None) -> None:
        """Say whether the source's server can be reached and, if it is known, how many records are still to be read."""

    def rebuilt(self, source: str) -> None:
        """Say that all which the source's topics held at start-up has been taken in."""


class Source(Protocol):
    name: str

    def run(self, inbox: Inbox, stop: threading.Event) -> None:
        """Deliver until told to stop, on a thread of its own. Returning early or raising fails the daemon's health."""
