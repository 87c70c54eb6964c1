"""Logs on standard error: JSON lines from the daemon, plain lines from the other commands."""

import json
import logging
import sys
import traceback
from datetime import UTC, datetime
from typing import Any

_STANDARD = {*logging.makeLogRecord({}).__dict__, "message", "color_message"}


def _fields(record: logging.LogRecord) -> dict[str, Any]:
    fields = {key: value for key, value in record.__dict__.items() if key not in _STANDARD}
    if record.exc_info and (error := record.exc_info[1]):
        # An exception's own text may quote a row, so only its type and its place are kept.
        code = getattr(error, "strerror", None) or getattr(error, "sqlite_errorname", None)
        fields["error"] = type(error).__name__ + (f": {code}" if code else "")
        fields["traceback"] = "".join(traceback.format_tb(error.__traceback__))
    return fields


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        line = {"time": time, "level": record.levelname.lower(), "message": record.getMessage(), **_fields(record)}
        return json.dumps(line, default=str)


class _Plain(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        details = ", ".join(f"{key}: {value}" for key, value in _fields(record).items())
        return f"{record.levelname.lower()}: {record.getMessage()}" + (f" ({details})" if details else "")


class _StandardError(logging.Handler):
    """Looks the stream up each time, since a progress bar swaps it to keep lines clear of the bar."""

    def emit(self, record: logging.LogRecord) -> None:
        sys.stderr.write(self.format(record) + "\n")


def _install(formatter: logging.Formatter, level: str) -> None:
    handler = _StandardError()
    handler.setFormatter(formatter)
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("wdf_monitor").setLevel(level.upper())
    logging.captureWarnings(True)


def log_for_people() -> None:
    _install(_Plain(), "warning")


def log_as_json(level: str) -> None:
    _install(_Json(), level)
