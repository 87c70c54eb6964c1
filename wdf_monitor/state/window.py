"""Which rows of the ledger a certificate looks at, and which can be forgotten."""

import math
from collections.abc import Iterable, Mapping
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

    def span(self, now: float) -> tuple[float, float]:
        # With no delay there is no upper end, since a timestamp may be a little ahead of our clock.
        return now - self.delay - self.max_age, now - self.delay if self.delay else math.inf


@dataclass(frozen=True)
class Window:
    predictions: Indices  # in a labelled window, the span's unlabelled ones too: they show label coverage
    lost: Indices  # rejected, dropped, or hidden by a reused id


def select(ledger: Ledger, horizon: Horizon, now: float) -> Window:
    table = ledger.rows
    start, end = horizon.span(now)
    rows = np.flatnonzero((table["kind"] >= Kind.LOST) & (table["time"] >= start) & (table["time"] <= end))
    if ledger.has_subjects:
        rows = _newest_of_each_subject(ledger, rows)
    counted = table["kind"][rows] == Kind.PREDICTION
    if horizon.labelled:
        counted &= table["label"][rows] != UNKNOWN
    rows = rows[_back_to(table["time"][rows], counted, horizon.max_rows)]
    is_prediction = table["kind"][rows] == Kind.PREDICTION
    return Window(rows[is_prediction], rows[~is_prediction])


def needed(ledger: Ledger, windows: Mapping[Horizon, Window], now: float, max_waiting: int) -> Bools:
    """The rows that some window holds, or may come to hold. Their number is bounded whatever the stream sends."""
    kind, time = ledger.rows["kind"], ledger.rows["time"]
    mask = np.zeros(len(kind), bool)
    for horizon, window in windows.items():
        # Once losses outnumber all that a window can hold, older ones can make it no more doubtful.
        most = horizon.max_rows + (max_waiting if horizon.labelled else 0)
        if horizon.labelled:
            # Too many waiting rows shorten the span, for labelled rows too; thinning it would favour early labels.
            candidates = (kind >= Kind.LOST) & (time > horizon.span(now)[1])
            candidates[window.predictions] = candidates[window.lost] = True
            _mark_newest(mask, time, [np.flatnonzero(candidates)], most)
        else:
            _mark_newest(mask, time, [window.predictions, window.lost], most)
    longest = max(horizon.max_age for horizon in windows)
    _mark_newest(mask, time, [np.flatnonzero((kind == Kind.LATE) & (time >= now - longest))], max_waiting)
    return mask


def _mark_newest(mask: Bools, time: Floats, row_sets: Iterable[Indices], most: float) -> None:
    for rows in row_sets:
        mask[rows if len(rows) <= most else rows[_back_to(time[rows], np.ones(len(rows), bool), most)]] = True


def _back_to(time: Floats, counted: Bools, most: float) -> Bools:
    """Marks the rows no older than the `most`-th newest counted one. Of equal times, the later arrival is newer."""
    surplus = int(max(counted.sum() - most, 0))
    if not surplus:
        return np.ones(len(time), bool)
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
