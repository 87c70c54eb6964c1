"""The script that repeats the paper's experiments, on synthetic data."""

import gzip

import numpy as np
import pytest

from benchmarks.paper.__main__ import main
from benchmarks.paper.experiments import CALIBRATIONS, NOTIONS, RADIUS, Window, plain_gaps, population_window
from benchmarks.paper.populations import Design, Population
from tests.fairness.samples import gaussian
from wdf_monitor.fairness import Criteria, evaluate, needs_labels

HEADER = "AGEP,SCHL,WKHP,SEX,income_gt_50k"


def test_its_figures_are_those_of_a_certificate():
    sample = gaussian(500, lift=0.3)
    columns = sample.prediction, sample.group, sample.label
    for notion, gap in zip(NOTIONS, plain_gaps(*columns), strict=True):
        found = [evaluate(sample, Criteria(notion, 0.1, RADIUS, calibration=it)) for it in CALIBRATIONS.values()]
        assert gap == pytest.approx(found[0].gap)
        expected = [found[0].robust_gap, *(certificate.bound for certificate in found)]
        assert Window(notion, sample.distance, *columns).estimates() == pytest.approx(expected)


@pytest.mark.parametrize("notion", ["demographic_parity", "equalized_odds"])
def test_its_truth_is_the_population_with_the_small_group_repeated_until_balanced(notion):
    sample, group = gaussian(400), np.repeat([0, 1], [100, 300])
    columns = sample.prediction, group, sample.label
    design = Design(Population(None, group, sample.label), 600, by_label=needs_labels(notion))
    assert np.bincount(group[design.draw(np.random.default_rng(0))]).tolist() == [300, 300]
    balanced = Window(notion, *(column.repeat(3 - 2 * group) for column in (sample.distance, *columns)))
    truth = population_window(notion, design, sample.distance, columns)
    assert truth.robust_gap() == pytest.approx(balanced.robust_gap())


def test_it_runs_every_family_through_a_proven_engine(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("benchmarks.paper.__main__.ROWS", 100)
    random = np.random.default_rng(0)
    features = random.normal(size=(300, 3))
    rows = np.c_[features, random.integers(1, 3, 300), features.sum(axis=1) > 0]
    np.savetxt(tmp_path / "acs_income.csv.gz", rows, "%g", ",", header=HEADER, comments="")
    main([str(tmp_path), "--models", "2", "--draws", "5"])
    tables, progress = capsys.readouterr()
    assert [line.split(": ")[1].split()[0] for line in progress.splitlines()] == [
        "linear",
        "linear",
        "kernel",
        "network",
    ]
    assert tables.count("`finite_sample` | 20 of 20") == 2
    assert "nan" not in tables


@pytest.mark.parametrize(
    ("text", "complaint"),
    [(None, "none of the data sets"), ("a,b\n1,2\n", "cannot be read"), (f"{HEADER}\n1,2,3,1,0\n", "both groups")],
)
def test_unusable_data_exits_2_with_the_place(tmp_path, capsys, text, complaint):
    if text:
        (tmp_path / "acs_income.csv.gz").write_bytes(gzip.compress(text.encode()))
    with pytest.raises(SystemExit, match="2"):
        main([str(tmp_path)])
    message = capsys.readouterr().err
    assert message.startswith(str(tmp_path))
    assert complaint in message
