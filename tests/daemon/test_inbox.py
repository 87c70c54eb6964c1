from concurrent.futures import Future

import pytest

from tests.support import Clock
from wdf_monitor.daemon.inbox import SourceQueues
from wdf_monitor.monitor import Tally
from wdf_monitor.sources.base import Delivery


def event(size=100_000, **more):
    return Delivery("http", size, lambda _: [], **more)


def post(size=100_000):
    return event(size, receipt=Future())


def test_a_post_does_not_wait_behind_a_backlog_of_events():
    inbox, waiting = SourceQueues(Tally()), post()
    while inbox.put(event()):
        pass
    assert inbox.put(waiting)
    inbox.take()
    assert inbox.take() == [waiting]


def test_posts_are_turned_away_while_one_has_waited_long_and_events_are_not():
    inbox = SourceQueues(Tally(), clock := Clock())
    assert [inbox.put(each) for each in (post(), event())] == [True, True]
    clock.now += 4
    assert [inbox.put(each) for each in (post(), event())] == [False, True]
    inbox.take()
    assert inbox.put(post())


@pytest.mark.parametrize(("seconds_each", "expected"), [(0.001, 16), (0.125, 4), (2, 1)])
def test_a_turn_is_as_large_as_the_model_can_score_in_a_moment(seconds_each, expected):
    inbox = SourceQueues(Tally(), clock := Clock())
    assert all(inbox.put(event(30 << 10)) for _ in range(200))
    for _ in range(8):
        taken = inbox.take()
        clock.now += seconds_each * len(taken)
    assert len(taken) == expected


def test_only_what_is_still_queued_can_be_withdrawn():
    inbox, first, second = SourceQueues(Tally()), post(), post()
    assert [inbox.put(first), inbox.put(second), inbox.take()] == [True, True, [first]]
    assert [inbox.withdraw(first), inbox.withdraw(second)] == [False, True]
    assert inbox.take() == []  # it does not block, so the first is saved and answered


def test_closing_drops_only_what_cannot_come_again():
    inbox = SourceQueues(tally := Tally())
    for delivery in (event(count_if_dropped=lambda: 7), event(records=100), post()):
        inbox.put(delivery)
    assert len(inbox.close()) == 3
    assert (tally.snapshot().sources["http"].dropped, inbox.take_drops()) == (7, 7)
