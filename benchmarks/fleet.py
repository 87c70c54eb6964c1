"""What `workers` and the two roles gain, as ratios within one run. Exits 1 if a target is missed.

The linear model gets the synthetic rows of benchmarks/intake.py. The tree model is ../shared/models/columns_gbm.onnx,
on Adult's test rows, repeated under new ids. Roles are charged the CPU time of their processes, with a real Kafka
broker between them (run .ci/kafka). Workers are compared by the time that passes, which needs two idle cores.
"""

import csv
import gzip
import itertools
import os
import signal
import sys
import tempfile
import time
import uuid
from contextlib import closing
from functools import partial
from pathlib import Path

from benchmarks.intake import ROWS, cpu_seconds, write_log
from benchmarks.memory import NOTIONS, wide_config
from tests.brokers import Kafka
from tests.servers import daemon_process, metric
from tests.support import ADULT, ROOT, eventually, lines, write_config
from wdf_monitor.auditing import Evidence, audit_files
from wdf_monitor.config import load_config

LEAST_SPEEDUP, LEAST_RATIO, REPEATS = 1.6, 5, 3
FOLLOWED = [{"type": "file", "path": "*.jsonl"}]


def write_adult(path):
    with gzip.open(ADULT / "adult_test.csv.gz", "rt") as file:
        rows = [
            {key: int(text) if text.isdecimal() else text for key, text in row.items()} for row in csv.DictReader(file)
        ]
    path.write_bytes(lines(row | {"id": f"r{n}"} for n, row in zip(range(ROWS), itertools.cycle(rows))))


def tree_config(folder, **settings):
    own = {
        "model": {"path": str(ROOT.parent / "shared/models/columns_gbm.onnx")},
        "features": {"reference": str(ADULT / "adult_train.csv.gz")},
        "attributes": {"sex": {}},
        "certificates": [{"attribute": "sex", "notion": notion, "epsilon": 0.1} for notion in NOTIONS],
    }
    return write_config(folder, **own | settings)


def new_config(make, log, **settings):
    return make(Path(tempfile.mkdtemp(dir=log.parent)), **{"evaluate_every": "30s", "sources": FOLLOWED} | settings)


def seconds_to_take_in(daemon, start, clock, counter="wdf_records_total"):
    started = clock(daemon.process)
    start()
    eventually(lambda: time.sleep(0.2) or metric(daemon.address, counter) == [ROWS], 600)
    return clock(daemon.process) - started


def following(config, log, clock=cpu_seconds, **options):
    with daemon_process(config) as daemon:
        return seconds_to_take_in(daemon, partial(os.link, log, config.with_name("log.jsonl")), clock, **options)


def auditing(config, log):
    """From the first bytes read, since loading the model takes the same time however long the log is."""
    times = []
    audit_files(load_config(config), Evidence([log]), lambda _: times.append(time.monotonic()))
    return time.monotonic() - times[0]


def workers(log):
    met = []
    for name, measure in (("run", partial(following, clock=lambda _: time.monotonic())), ("audit", auditing)):
        runs = [[measure(new_config(tree_config, log, workers=n), log) for n in (1, 2)] for _ in range(REPEATS)]
        one, two = map(min, zip(*runs, strict=True))
        print(f"trees, {name}: {ROWS / one:,.0f} rows/s with one worker, {one / two:.2f} times that with two")
        met.append(one / two >= LEAST_SPEEDUP)
    return all(met)


def split(broker, make, log):
    """The certifier is suspended while the scorer fills the topic, so that it is not charged for waiting."""
    broker.create(topic := str(uuid.uuid4()))
    kafka = {"type": "kafka", "brokers": broker.address}
    sources = [kafka | {"topics": [topic], "group": topic, "format": "scored"}]
    with daemon_process(new_config(make, log, role="certifier", sources=sources)) as certifier:
        eventually(lambda: metric(certifier.address, "wdf_source_rebuilding") == [0])
        certifier.process.send_signal(signal.SIGSTOP)
        config = new_config(make, log, role="scorer", publish=kafka | {"topic": topic})
        scoring = following(config, log, counter="wdf_published_rows_total")
        certifying = seconds_to_take_in(certifier, partial(certifier.process.send_signal, signal.SIGCONT), cpu_seconds)
    return scoring, certifying, sum(file.stat().st_size for file in broker.folder.glob(f"data/{topic}-0/*.log"))


def roles(broker, name, make, log):
    runs = [(following(new_config(make, log), log), *split(broker, make, log)) for _ in range(REPEATS)]
    single, scoring, certifying, size = map(min, zip(*runs, strict=True))
    print(
        f"{name}, rows/s: single process {ROWS / single:,.0f}, scorer {ROWS / scoring:,.0f}, certifier "
        f"{ROWS / certifying:,.0f} ({single / certifying:.1f} times the first); {size / ROWS:.1f} bytes a stored row"
    )
    return single / certifying >= LEAST_RATIO


def main():
    parts, met = sys.argv[1:] or ["workers", "roles"], []
    with tempfile.TemporaryDirectory() as folder:
        write_adult(adult := Path(folder) / "adult")
        if "workers" in parts:
            met.append(workers(adult))
        if "roles" in parts:
            write_log(wide := Path(folder) / "wide", nested=False)
            with closing(Kafka(Path(folder))) as broker:
                broker.start()
                met += [roles(broker, "linear", wide_config, wide), roles(broker, "trees", tree_config, adult)]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
