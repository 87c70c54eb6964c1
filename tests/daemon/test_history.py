"""Which certificates count as held, and so warn when they are lost."""

import pytest

from wdf_monitor.daemon.history import History


@pytest.mark.parametrize(
    ("events", "is_held"),
    [
        (["v1 a inconclusive"], False),
        (["v1 a certified", "v1 a insufficient_data"], True),
        (["v1 a certified", "v1 b inconclusive"], False),
        (["v1 a certified", "v2 a certified", "v1 a inconclusive"], True),
        (["v1 a certified", "v2 a certified", "v1 a insufficient_data"], False),
    ],
)
def test_a_pass_is_remembered_until_the_window_starts_again(events, is_held):
    fields = ("model_version", "config_sha256", "status")
    history = History({"certificate": "c", **dict(zip(fields, each.split(), strict=True))} for each in events)
    assert (("c", "v1") in history.held) == is_held
