"""The daemon's peak memory with a full default window of 40 features. Exits 1 above the target.

The rows are synthetic. Three windows' worth go through, so that old rows have been cleared out as well.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from tests.graphs import linear_model
from tests.servers import call, daemon_process, report_when
from tests.support import lines, write_config

FEATURES = [f"feature_{n}" for n in range(40)]
WINDOW, TARGET_MIB = 100_000, 350
NOTIONS = ("demographic_parity", "equal_opportunity", "equalized_odds")


def wide_config(folder, **settings):
    linear_model(folder / "model.onnx", np.random.default_rng(0).normal(size=len(FEATURES)), 0.0)
    certificates = [{"attribute": "group", "notion": notion, "epsilon": 0.1} for notion in NOTIONS]
    return write_config(
        folder, **{"features": {"names": FEATURES, "scale": 1}, "certificates": certificates} | settings
    )


def wide_rows(start, count):
    values = np.random.default_rng(start).normal(size=(count, len(FEATURES))).round(4).tolist()
    return [
        {"id": f"row-{n}", **dict(zip(FEATURES, row, strict=True)), "group": "ab"[n % 2], "label": n // 2 % 2}
        for n, row in enumerate(values, start)
    ]


def mebibytes(process, field):
    status = dict(line.split(":", 1) for line in Path(f"/proc/{process.pid}/status").read_text().splitlines())
    return int(status[field].split()[0]) / 1024


def main():
    with tempfile.TemporaryDirectory() as folder, daemon_process(wide_config(Path(folder))) as daemon:
        idle = mebibytes(daemon.process, "VmRSS")
        for start in range(0, 3 * WINDOW, 10_000):
            assert call(daemon.sources["http"], "/v1/records", lines(wide_rows(start, 10_000))).json()["rejected"] == 0
        report_when(daemon.address, lambda report: report["rows"] == WINDOW)
        peak = mebibytes(daemon.process, "VmHWM")
    print(f"idle {idle:.0f} MiB; peak with a full window {peak:.0f} MiB (target: under {TARGET_MIB})")
    return int(peak >= TARGET_MIB)


if __name__ == "__main__":
    sys.exit(main())
