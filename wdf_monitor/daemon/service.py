"""Starts, watches and stops the daemon's threads."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from datetime import UTC
from functools import partial
from typing import Self

from apscheduler.schedulers.background import BackgroundScheduler

from wdf_monitor.config import Config, HttpSource, SourceConfig
from wdf_monitor.daemon.routes import build_routes
from wdf_monitor.daemon.worker import Worker
from wdf_monitor.errors import InputError
from wdf_monitor.export.prometheus import Reading
from wdf_monitor.monitor import Monitor
from wdf_monitor.serving import Listener
from wdf_monitor.sources.base import Source
from wdf_monitor.sources.files import FileFollower
from wdf_monitor.sources.http import HttpReceiver

log = logging.getLogger(__name__)

STALE_AFTER_PERIODS = 3
_JOIN_SECONDS = 10


class Daemon:
    """Runs from entering its context until leaving it."""

    def __init__(self, config: Config, *, clock: Callable[[], float] = time.time) -> None:
        self.monitor = Monitor(config, clock=clock)
        self.worker = Worker(self.monitor)
        self.addresses: dict[str, str] = {}  # of the HTTP sources, by name
        self._failures: list[str] = []
        self._stop = threading.Event()
        self._running = ExitStack()

    def __enter__(self) -> Self:
        config = self.monitor.config
        with ExitStack() as stack:
            try:
                server = Listener(config.server.listen, "server.listen")
                stack.callback(server.close)
                sources = [self._source(name, source, stack) for name, source in config.named_sources.items()]
            except InputError as error:
                raise InputError(f"{config.path}: {error}") from None
            self.address = server.address
            # Stopped in reverse: the sources first, so that the worker can answer the requests that they have accepted.
            self._start(stack, "worker", self.worker.run)
            stack.callback(self.worker.stop)
            self._start(stack, "server", partial(server.serve, build_routes(self.read, self.failures), self._stop))
            for source in sources:
                self._start(stack, f"source {source.name}", partial(source.run, self.worker.inbox, self._stop))
            stack.callback(self._stop.set)
            scheduler = BackgroundScheduler(timezone=UTC, job_defaults={"coalesce": True, "misfire_grace_time": None})
            scheduler.add_job(self.worker.request_evaluation, "interval", seconds=config.evaluate_every)
            scheduler.start()
            stack.callback(scheduler.shutdown)
            self._running = stack.pop_all()
        model = self.worker.report.model
        about = {"model_version": model.version, "engine": model.engine, "guarantee": model.guarantee}
        log.info("started", extra={"listen": self.address, "sources": self.addresses, **about})
        return self

    def __exit__(self, *_: object) -> None:
        self._running.close()
        log.info("stopped")

    def failures(self) -> list[str]:
        """The parts that have failed; empty while the daemon is healthy."""
        return list(self._failures)

    def read(self) -> Reading:
        """The last report, doubted if it is old or if a part has failed since. Safe from any thread."""
        report, failed = self.worker.report, bool(self._failures)
        age = self.monitor.clock() - report.evaluated_at
        if failed or age > STALE_AFTER_PERIODS * report.config.evaluate_every:
            report = report.as_stale()
        return Reading(report, self.monitor.tally.snapshot(), self.worker.evaluation_seconds, healthy=not failed)

    def _source(self, name: str, config: SourceConfig, stack: ExitStack) -> Source:
        self.monitor.tally.open(name)
        if isinstance(config, HttpSource):
            receiver = HttpReceiver(name, config, partial(self.monitor.tally.refuse, name))
            stack.callback(receiver.listener.close)
            self.addresses[name] = receiver.listener.address
            return receiver
        return FileFollower(name, config.path)

    def _start(self, stack: ExitStack, part: str, target: Callable[[], None]) -> None:
        def watched() -> None:
            try:
                target()
            except Exception:
                log.exception("failed", extra={"part": part})
            finally:
                if not self._stop.is_set():
                    self._failures.append(f"{part} has stopped")

        thread = threading.Thread(target=watched, name=part, daemon=True)
        thread.start()
        stack.callback(thread.join, _JOIN_SECONDS)
