"""The first part of a backlog says nothing of now."""

from tests.servers import call, report_when
from tests.support import NOW, fair_rows, write_config, write_log
from wdf_monitor.config import load_config
from wdf_monitor.daemon import Daemon


def test_the_fair_start_of_an_unfair_log_is_never_certified(tmp_path):
    unfair = [row | {"x": 1 if row["group"] == "a" else -1} for row in fair_rows(40_000, start=200_000)]
    log = write_log(tmp_path / "log.jsonl", [row | {"timestamp": NOW} for row in fair_rows(200_000) + unfair])
    settings = {"window": {"max_rows": 4000, "max_age": "50y"}, "evaluate_every": "100ms"}
    config = write_config(tmp_path, sources=[{"type": "file", "path": str(log)}], **settings)
    with Daemon(load_config(config)) as daemon:
        seen = set()

        def is_violated(report):
            seen.add(status := report["certificates"][0]["status"])
            return status == "violated"

        report_when(daemon.address, is_violated)
        seen |= {event["status"] for event in call(daemon.address, "/v1/history").json()["history"]}
    assert "certified" not in seen
