"""`wdf-monitor run`."""

import signal
import threading
from typing import Annotated, Literal

import typer

from wdf_monitor.cli.logs import log_as_json
from wdf_monitor.cli.options import ConfigOption
from wdf_monitor.config import load_config
from wdf_monitor.daemon import Daemon


def run(
    config: ConfigOption,
    log_level: Annotated[Literal["info", "warning", "error"], typer.Option(help="The least that is logged.")] = "info",
) -> None:
    """Run the daemon until SIGTERM or Ctrl-C."""
    stop = stop_on_signal()
    log_as_json(log_level)
    with Daemon(load_config(config)):
        stop.wait()


def stop_on_signal() -> threading.Event:
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    return stop
