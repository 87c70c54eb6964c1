import threading

from tests.daemon.overload import flood, settled_counts, slow_config
from tests.servers import Running, call, report_when
from wdf_monitor.config import load_config
from wdf_monitor.daemon import Daemon
from wdf_monitor.sources.base import Delivery


def test_under_overload_events_are_answered_and_every_row_is_accounted_for(tmp_path, monkeypatch):
    monkeypatch.setattr("wdf_monitor.daemon.inbox._BYTES_PER_SOURCE", 1 << 19)
    release = threading.Event()
    with Daemon(load_config(slow_config(tmp_path))) as daemon:
        running = Running(None, daemon.address, daemon.addresses)
        daemon.worker.inbox.put(Delivery("http", 0, lambda _: release.wait() and []))
        scrapes = []

        def scrape():
            scrapes.append(call(daemon.address, "/metrics").status)
            if len(scrapes) == 3:  # until now the worker has done nothing at all
                release.set()

        _, sent, refused = flood(running, 100, between=scrape)
        accepted, rejected, dropped = settled_counts(running, sent - refused)
        assert (accepted + rejected + dropped + refused, set(scrapes)) == (sent, {200})
        assert (accepted > 0, rejected, dropped > 0) == (True, 0, True)
        report_when(daemon.address, lambda report: "rows_lost" in report["certificates"][0]["doubts"])
