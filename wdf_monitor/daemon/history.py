"""The log of every change of status, for auditors."""

import logging
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from wdf_monitor.export.document import iso_time
from wdf_monitor.report import Report
from wdf_monitor.state.store import MAX_HISTORY

log = logging.getLogger(__name__)

_LEFT_OUT = ("cells", "label_coverage", "conditions")  # they can be long
_WATCHED = ("status", "model_version", "config_sha256")  # the same status under new terms is a new claim

Event = dict[str, Any]


class History:
    def __init__(self, earlier: Iterable[Event] = ()) -> None:
        self.events = tuple(earlier)  # oldest first; replaced whole, so any thread may read it
        self._latest = {event["certificate"]: event for event in self.events}

    def record(self, report: Report) -> list[Event]:
        """Add and return an event for each certificate that has changed."""
        new = []
        for entry in report.entries:
            name = entry.section.title
            last = self._latest.get(name, {})
            event = {
                "time": iso_time(report.evaluated_at),
                "certificate": name,
                "attribute": entry.section.attribute,
                "previous_status": last.get("status"),
                "model_version": report.model.version,
                "model_sha256": report.model.sha256,
                "config_sha256": report.config.sha256,
                **{key: value for key, value in asdict(entry.certificate).items() if key not in _LEFT_OUT},
            }
            if any(event[key] != last.get(key) for key in _WATCHED):
                self._latest[name] = event
                new.append(event)
                log.info("status", extra={key: event[key] for key in ("certificate", "status", "reason")})
        if new:
            self.events = (*self.events, *new)[-MAX_HISTORY:]
        return new
