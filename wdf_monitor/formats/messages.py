"""Messages in any format to batches."""

from collections.abc import Iterator, Sequence

from wdf_monitor.batch import Batch, Layout
from wdf_monitor.config.formats import Format
from wdf_monitor.formats.message import Message
from wdf_monitor.formats.record_messages import read_records


def read_messages(messages: Sequence[Message], settings: Format, layout: Layout) -> Iterator[Batch]:
    """Never raises for a bad message: it becomes a rejected record in its place."""
    return read_records(messages, layout)


def read_event(message: Message, settings: Format, layout: Layout) -> Iterator[Batch]:
    """One CloudEvent from KServe's logger."""
    raise NotImplementedError


def count_event_rows(message: Message) -> int:
    """How many rows an event holds, found cheaply, for one that is dropped unread."""
    raise NotImplementedError
