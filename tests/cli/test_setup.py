"""`init`, `check` and `demo`."""

import re

import numpy as np
import pytest

import wdf_monitor
from tests.graphs import linear_model
from tests.support import ADULT, cli, write_config, write_log
from wdf_monitor.config import load_config


def drafted(tmp_path, model, sample, *options):
    result = cli("init", "--model", model, "--sample", sample, *options)
    assert result.returncode == 0, result.stderr
    (tmp_path / "drafted.yaml").write_text(result.stdout)
    return tmp_path / "drafted.yaml"


def test_init_drafts_a_working_configuration_for_adult(tmp_path):
    log = ADULT / "adult_test.csv.gz"
    path = drafted(tmp_path, ADULT / "columns_logreg.onnx", log, "--attribute", "sex", "--label", "income")
    config, report = load_config(path), wdf_monitor.audit(path, log)
    assert (config.records.positive_label, set(config.attributes["sex"].groups)) == (">50K", {"Male", "Female"})
    assert [round(certificate.gap, 4) for certificate in report.certificates] == [0.171, 0.0755]
    assert report.certificates[0].margin_band_mass < config.alerts.margin_band_mass < 0.05
    checked = cli("check", "--config", path)
    assert (checked.returncode, checked.stderr) == (0, "")


@pytest.mark.parametrize("shape", ["flat", "object", "list"])
def test_init_finds_a_tensors_columns_and_keeps_users_text_as_text(tmp_path, shape):
    groups, rows = ['no: "x" #y\n', "${HOME}"], []
    for n, values in enumerate(np.random.default_rng(0).normal(size=(400, 2)).tolist()):
        named = dict(zip(("b", "a"), values, strict=True))
        features = {"flat": named, "object": {"features": named}, "list": {"features": values}}[shape]
        rows.append({"id": n, "city": "Oslo", **features, "kind": groups[n % 2], "prediction": int(values[0] > 0)})
    log = write_log(tmp_path / "log.jsonl", rows)
    report = wdf_monitor.audit(
        drafted(tmp_path, linear_model(tmp_path / "m.onnx", [1, 0], 0), log, "--attribute", "kind"), log
    )
    assert (report.certificates[0].rows, report.checked_decisions, report.mismatched_decisions) == (400, 400, 0)


def test_init_bins_a_numeric_attribute(tmp_path):
    path = drafted(tmp_path, ADULT / "columns_logreg.onnx", ADULT / "adult_test.csv.gz", "--attribute", "age")
    assert load_config(path).attributes["age"].listed == ("<31", "31-44", ">=44")


def test_init_lists_the_fields_when_the_attribute_is_not_one():
    result = cli(
        "init",
        "--model",
        ADULT / "columns_logreg.onnx",
        "--sample",
        ADULT / "adult_test.csv.gz",
        "--attribute",
        "gender",
    )
    assert result.returncode == 2
    assert "gender" in result.stderr
    assert "sex, race" in result.stderr


def test_check_names_the_engine_and_warns(tmp_path):
    result = cli("check", "--config", write_config(tmp_path, window={"max_rows": 100}))
    assert result.returncode == 0
    assert "engine: linear (proven)" in result.stdout
    assert "  x: 1\n" in result.stdout
    assert "too small" in result.stderr
    assert "no features.reference" in result.stderr


def test_the_demo_goes_from_certified_through_fragile_to_violated():
    result = cli("demo", "--seconds", 1, "--listen", "127.0.0.1:0")
    statuses = re.findall(r"^  (\w+) +gap", result.stdout, re.MULTILINE)
    assert (result.returncode, result.stderr) == (0, "")
    assert statuses.index("certified") < statuses.index("fragile") < statuses.index("violated")
    assert "/metrics" in result.stdout
