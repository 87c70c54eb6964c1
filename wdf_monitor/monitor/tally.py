"""Running counts of what became of each source's records."""

import copy
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from wdf_monitor.batch import Reason


@dataclass
class SourceCounts:
    accepted: int = 0
    repeated: int = 0  # of those accepted
    skipped: int = 0  # of those accepted
    dropped: int = 0
    rejected: Counter[Reason] = field(default_factory=Counter)
    refused: Counter[int] = field(default_factory=Counter)  # requests, by HTTP status
    last_record: float | None = None


class Tally:
    """Safe to use from any thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._sources: dict[str, SourceCounts] = {}

    @contextmanager
    def of(self, source: str) -> Iterator[SourceCounts]:
        with self._lock:
            yield self._sources.setdefault(source, SourceCounts())

    def open(self, source: str) -> None:
        """Make a source known before its first record, so that its counters start from 0."""
        with self.of(source):
            pass

    def refuse(self, source: str, status: int) -> None:
        with self.of(source) as counts:
            counts.refused[status] += 1

    def snapshot(self) -> dict[str, SourceCounts]:
        with self._lock:
            return copy.deepcopy(self._sources)
