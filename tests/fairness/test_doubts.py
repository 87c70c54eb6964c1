from dataclasses import replace

import numpy as np
import pytest

from tests.fairness.samples import gaussian, with_rates
from wdf_monitor.fairness import DOUBTS, Calibration, Criteria, evaluate, with_doubt

PARITY = Criteria("demographic_parity", 0.2, 0.01)
ODDS = Criteria("equalized_odds", 0.2, 0.01)
UNEVEN = with_rates([0.5, 0.5], [19_000, 1000])
LABELLED = gaussian(20_000)


def overridden(rows):
    """The log differs from the model in the last rows, which are the minority's."""
    logged = UNEVEN.prediction.astype(np.int8)
    logged[-rows:] ^= 1
    return replace(UNEVEN, logged=logged)


def labelled_with_chance(sample, chance, seed=0):
    known = np.random.default_rng(seed).random(len(sample.label)) < chance
    return replace(sample, label=np.where(known, sample.label, np.int8(-1)))


@pytest.mark.parametrize(
    ("doubt", "sample", "criteria"),
    [
        ("model_mismatch", overridden(6), PARITY),
        ("rows_lost", replace(UNEVEN, lost_by_group=np.array([0, 11])), PARITY),
        ("rows_lost", replace(UNEVEN, lost_by_group=np.array([100, 0]), lost_elsewhere=103), PARITY),
        ("selective_labels", labelled_with_chance(LABELLED, np.where(LABELLED.prediction, 1, 0.75)), ODDS),
        ("selective_labels", labelled_with_chance(LABELLED, np.where(LABELLED.prediction, 0.7, 1)), ODDS),
        ("one_decision", with_rates([1, 1], 1000), PARITY),
        ("one_decision", with_rates([0, 0], 1000), PARITY),
        ("unproven_calibration", UNEVEN, replace(PARITY, calibration=Calibration("asymptotic"))),
        ("unproven_calibration", UNEVEN, replace(PARITY, calibration=Calibration("fixed", alpha=1))),
    ],
)
def test_a_doubt_alone_blocks_a_certificate_until_it_is_accepted(doubt, sample, criteria):
    blocked = evaluate(sample, criteria)
    accepted = evaluate(sample, replace(criteria, accept_doubts=frozenset({doubt})))
    assert (blocked.status, blocked.doubts) == ("unverified", [doubt])
    assert (accepted.status, accepted.doubts) == ("certified", [doubt])
    assert blocked.reason.startswith(accepted.reason.removesuffix(".") + "; however, ")


@pytest.mark.parametrize(
    ("sample", "criteria"),
    [
        (overridden(5), PARITY),
        (replace(UNEVEN, lost_by_group=np.array([0, 10])), PARITY),
        (replace(UNEVEN, lost_elsewhere=202), PARITY),
        (replace(labelled_with_chance(LABELLED, 0.5), lost_elsewhere=200), ODDS),
        (labelled_with_chance(LABELLED, np.where(LABELLED.prediction, 1, 0.85)), ODDS),
        (labelled_with_chance(LABELLED, np.where(LABELLED.group, 1, 0.3)), ODDS),
        (labelled_with_chance(LABELLED, LABELLED.prediction), PARITY),
        (with_rates([1, 0.999], 1000), PARITY),
    ],
)
def test_no_doubt_within_the_limits(sample, criteria):
    certificate = evaluate(sample, criteria)
    assert (certificate.status, certificate.doubts) == ("certified", [])


def test_mismatch_is_a_share_of_the_decisions_that_were_logged():
    sample = overridden(1)
    sample.logged[:-100] = -1
    certificate = evaluate(sample, PARITY)
    assert (certificate.checked_decisions, certificate.mismatched_decisions) == (100, 1)
    assert certificate.doubts == ["model_mismatch"]


def test_labels_for_one_groups_approvals_only_are_noticed_in_a_small_window():
    sample = gaussian(100)
    sample = labelled_with_chance(sample, sample.prediction | (sample.group == 0))
    assert evaluate(sample, ODDS).doubts == ["selective_labels"]


@pytest.mark.parametrize(
    ("rows", "groups", "chance"), [(100, 2, 0.5), (2000, 2, 0.01), (2000, 20, 0.3), (300, 5, 0.95)]
)
def test_even_labelling_is_not_called_selective_by_chance(rows, groups, chance):
    criteria = replace(ODDS, radius=0, order=np.inf, min_rows=10_000)
    for seed in range(100):
        sample = labelled_with_chance(gaussian(rows, seed, groups), chance, seed + 1000)
        assert "selective_labels" not in evaluate(sample, criteria).doubts


@pytest.mark.parametrize("doubt", DOUBTS)
@pytest.mark.parametrize("accepted", [frozenset(), frozenset({"stale"}), frozenset(DOUBTS)])
@pytest.mark.parametrize("sample", [UNEVEN, overridden(50), with_rates([0.1, 0.9], 500), with_rates([1, 1], 5)])
def test_adding_a_doubt_later_is_the_same_as_knowing_it_at_first(doubt, accepted, sample):
    criteria = replace(PARITY, accept_doubts=accepted)
    before = evaluate(sample, criteria)
    after = with_doubt(before, doubt, accepted)
    assert after == evaluate(sample, criteria, doubts=[doubt]) == with_doubt(after, doubt, accepted)
    assert doubt in after.doubts
    assert after.status == ("unverified" if before.status == "certified" and doubt not in accepted else before.status)


def test_the_reason_names_every_blocking_doubt():
    reason = evaluate(UNEVEN, PARITY, doubts=["stale", "estimated_distances"]).reason
    assert reason.endswith("are only estimates, and the evaluation is out of date.")


def test_a_misspelt_doubt_is_not_dropped_in_silence():
    with pytest.raises(ValueError, match="a doubt must be one of"):
        evaluate(UNEVEN, PARITY, doubts=["stail"])
