"""Cases whose answers were worked out independently, with a linear-programming solver."""

import json
from pathlib import Path

import numpy as np
import pytest

from wdf_monitor.fairness import certify

CASES = [json.loads(line) for line in (Path(__file__).parents[1] / "data" / "margins.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['notion']}-{case['order']}-{case['radius']}")
def test_every_figure_matches(case):
    margin = np.array(case["margin"])
    settings = {name: case[name] for name in ("notion", "epsilon", "radius", "order", "confidence")}
    certificate = certify(np.abs(margin), margin >= 0, case["group"], case["label"], **settings)
    for name, expected in case["expected"].items():
        assert getattr(certificate, name) == pytest.approx(expected, abs=1e-4 if name == "alpha" else 1e-6), name
