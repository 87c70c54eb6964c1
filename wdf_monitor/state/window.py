"""Which rows of the ledger a certificate looks at."""

import math
from dataclasses import dataclass

import numpy as np

from wdf_monitor.arrays import Bools, Floats, Indices
from wdf_monitor.scored import UNKNOWN, Kind
from wdf_monitor.state.ledger import Ledger


@dataclass(frozen=True)
class Horizon:
    """The reach of a window. All the cells of a certificate share it, so that their weights are the stream's own."""

    labelled: bool  # `max_rows` counts labelled predictions only
    delay: float = 0.0
    max_age: float = math.inf
    max_rows: float = math.inf
    since: float = -math.inf
    until: float = math.inf  # not included

    def span(self, now: float) -> tuple[float, float]:
        # With no delay there is no upper end, since a timestamp may be a little ahead of our clock.
        start, end = now - self.delay - self.max_age, now - self.delay if self.delay else math.inf
        return max(start, self.since), min(end, math.nextafter(self.until, -math.inf))


@dataclass(frozen=True)
class Window:
    predictions: Indices  # in a labelled window, the span's unlabelled ones too: they show label coverage
    lost: Indices  # rejected, dropped, or hidden by a reused id


def select(ledger: Ledger, horizon: Horizon, now: float) -> Window:
    table = ledger.rows
    start, end = horizon.span(now)
    rows = np.flatnonzero(ledger.current() & (table["time"] >= start) & (table["time"] <= end))
    if ledger.has_subjects:
        rows = _newest_of_each_subject(ledger, rows)
    counted = table["kind"][rows] == Kind.PREDICTION
    if horizon.labelled:
        counted &= table["label"][rows] != UNKNOWN
    if counted.sum() > horizon.max_rows:
        rows = rows[back_to(table["time"][rows], counted, horizon.max_rows)]
    is_prediction = table["kind"][rows] == Kind.PREDICTION
    return Window(rows[is_prediction], rows[~is_prediction])


def back_to(time: Floats, counted: Bools, most: float) -> Bools:
    """Of over `most` counted rows, marks all back to the `most`-th newest. Of equal times, the later row is newer."""
    surplus = int(counted.sum() - most)
    times = time[counted]
    cut = np.partition(times, surplus)[surplus]
    tied = np.flatnonzero(counted & (time == cut))
    left_out = surplus - int((times < cut).sum())
    mask: Bools = time >= cut
    if left_out:
        end = tied[left_out - 1] + 1
        mask[:end] &= time[:end] > cut
    return mask


def _newest_of_each_subject(ledger: Ledger, rows: Indices) -> Indices:
    subject = ledger.rows["subject"][rows]
    order = np.lexsort((ledger.rows["time"][rows], subject))
    ordered = subject[order]
    newest = np.append(ordered[1:] != ordered[:-1], True)[: len(rows)] | (ordered == 0)
    kept: Indices = rows[np.sort(order[newest])]
    return kept
