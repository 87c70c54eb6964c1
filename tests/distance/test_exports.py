import json

import numpy as np
import pytest

from tests.conftest import ROOT
from tests.distance.oracles import make_metric
from tests.model.exports import EXPORTS, features_of, load_export, read_table
from wdf_monitor.distance import Gauge
from wdf_monitor.fairness import certify
from wdf_monitor.model import load_model

#: The engine that `auto` picks, where it is a proven one.
PROVEN = dict.fromkeys(["logreg", "linear_svc", "columns_logreg", "columns_logreg_strlabels"], "linear")


@pytest.mark.parametrize("name", EXPORTS)
def test_every_export_is_measured(shared, name):
    model, rows = load_export(shared, name)
    width = len(model.numeric_names)
    metric = make_metric(width, scale=rows.numbers.std(axis=0), frozen=range(5, width), max_distance=0.25)
    gauge = Gauge(model, metric, sample=rows)
    measured = gauge.measure(rows if name in PROVEN else rows.take(slice(100)), nearest=True)
    assert (gauge.engine, gauge.guarantee) == ((PROVEN[name], "proven") if name in PROVEN else ("newton", "estimated"))
    assert not measured.failure.any()
    assert not (measured.distance > measured.upper + 1e-12).any()
    assert 0 < np.mean(measured.upper < 0.25) < 0.5


def test_adult_gives_the_expected_certificates():
    folder = ROOT / "config" / "adult"
    model, table = load_model(folder / "columns_logreg.onnx"), read_table(folder / "adult_test.csv.gz")
    scale = features_of(model, read_table(folder / "adult_train.csv.gz")).numbers.std(axis=0)
    measured = Gauge(model, make_metric(5, scale=scale)).measure(features_of(model, table))
    rows = measured.distance, measured.decision, table["sex"].to_numpy(), table["income"].to_numpy() == ">50K"
    for expected in json.loads((ROOT / "tests" / "data" / "adult.json").read_text())["certificates"]:
        certificate = certify(*rows, notion=expected["notion"], epsilon=0.1, radius=0.01)
        figures = {key: value for key, value in expected.items() if isinstance(value, float)}
        assert {key: getattr(certificate, key) for key in figures} == pytest.approx(figures, abs=1e-4)
