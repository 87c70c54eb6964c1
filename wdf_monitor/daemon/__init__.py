"""The long-running process: threads, schedule, routes."""

from wdf_monitor.daemon.service import Daemon

__all__ = ["Daemon"]
