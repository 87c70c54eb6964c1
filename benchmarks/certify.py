"""How fast `certify` is, as ratios within one run on one thread. Exits 1 if a target is missed.

The rows are synthetic, and are certified with room to spare, so every figure has to be worked out in full.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import sys
import time
import timeit

import numpy as np
from fairlearn.metrics import MetricFrame, false_positive_rate, true_positive_rate

from wdf_monitor.fairness import certify

ROWS = 100_000


def seconds(work, repeat):
    return min(timeit.repeat(work, timer=time.process_time, number=1, repeat=repeat))


def synthetic(rows, groups=2):
    random = np.random.default_rng(0)
    label = random.integers(2, size=rows)
    margin = random.normal(label - 0.5)
    return np.abs(margin), (margin >= 0).astype(int), random.integers(groups, size=rows), label


def certify_seconds(columns, repeat, epsilon=0.15):
    def work():
        certificate = certify(*columns, notion="equalized_odds", epsilon=epsilon, radius=0.01)
        assert certificate.status == "certified" and certificate.certified_radius > 0.01, certificate.reason

    return seconds(work, repeat)


def fairlearn_seconds(columns):
    _, prediction, group, label = columns
    rates = {"true": true_positive_rate, "false": false_positive_rate}
    return seconds(lambda: MetricFrame(metrics=rates, y_true=label, y_pred=prediction, sensitive_features=group), 3)


def main():
    columns = synthetic(ROWS)
    base, plain = certify_seconds(columns, 25), fairlearn_seconds(columns)
    tenfold = certify_seconds(synthetic(10 * ROWS), 10)
    many_groups = certify_seconds(synthetic(10 * ROWS, groups=64), 3, epsilon=0.4)
    columns = synthetic(100 * ROWS)
    hundredfold, sorting = certify_seconds(columns, 3), seconds(lambda: np.sort(columns[0]), 3)

    targets = [
        ("MetricFrame's rates against certify, 100,000 rows", plain, base, "at least", 50),
        ("1,000,000 rows against 100,000", tenfold, base, "at most", 13),
        ("10,000,000 rows against sorting their distances", hundredfold, sorting, "at most", 5),
        ("64 groups (8,064 sides) against 2, 1,000,000 rows", many_groups, tenfold, "at most", 30),
    ]
    missed = False
    for name, slow, fast, direction, target in targets:
        ratio = slow / fast
        met = ratio >= target if direction == "at least" else ratio <= target
        missed |= not met
        print(
            f"{name}: {ratio:.1f} times ({1000 * slow:.1f} ms / {1000 * fast:.1f} ms); "
            f"target {direction} {target}: {'met' if met else 'MISSED'}"
        )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
