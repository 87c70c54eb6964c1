"""The first half of the pipeline for a fleet: records in, scored rows out to a certifier."""

from wdf_monitor.publishing.forwarder import Forwarder
from wdf_monitor.publishing.outbox import Outbox

__all__ = ["Forwarder", "Outbox"]
