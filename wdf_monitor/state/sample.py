"""A window's rows as the mathematics wants them: grouped by one attribute."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from wdf_monitor.arrays import Codes, Indices
from wdf_monitor.config import MAX_GROUPS
from wdf_monitor.fairness import Sample
from wdf_monitor.scored import IGNORED, UNKNOWN
from wdf_monitor.state.ledger import Ledger, group_column
from wdf_monitor.state.vocabulary import OVERFLOW
from wdf_monitor.state.window import Window
from wdf_monitor.values import canonical


@dataclass(frozen=True)
class Grouped:
    sample: Sample
    unassigned: int
    too_many_groups: bool  # in a cross; then no row has a group
    overflowed: bool  # some group had no room, so none of its rows is here


def group_window(ledger: Ledger, window: Window, parts: Sequence[str]) -> Grouped:
    """Group by a plain attribute, or by the cross of several. The sample's rows are the window's `predictions`."""
    return group_in_place(ledger, Window(window.predictions, window.lost), parts)


def group_in_place(ledger: Ledger, window: Window, parts: Sequence[str]) -> Grouped:
    """The sample's rows are the window's `rows`, and one that is not inside is in no group and is not lost.

    Its columns may be the ledger's own, so it is good until the ledger next changes.
    """
    codes, names = _cross(ledger, {part: _groups_of(ledger, window, part) for part in parts})
    kept, lost = np.split(codes, [len(window.inside)])
    unassigned = window.size if names is None else int(np.count_nonzero(kept == UNKNOWN))
    columns = {name: ledger.rows[name][window.rows] for name in ("distance", "decision", "label", "logged")}
    sample = Sample(
        distance=columns["distance"],
        prediction=columns["decision"],
        group=kept,
        groups=names or (),
        label=columns["label"],
        logged=columns["logged"],
        lost_by_group=np.bincount(lost[lost >= 0], minlength=len(names or ())),
        lost_elsewhere=unassigned + int((lost == UNKNOWN).sum()),
    )
    return Grouped(sample, unassigned, too_many_groups=names is None, overflowed=bool((codes == OVERFLOW).any()))


def identified_only(ledger: Ledger, window: Window, grouped: Grouped) -> Grouped:
    """A row that lacks its subject has no group: it would count as a person of its own, which narrows the bound."""
    if not ledger.has_subjects:
        return grouped
    sample = grouped.sample
    is_nameless = (ledger.rows["subject"][window.rows] == 0) & (sample.group >= 0)
    count = int(np.count_nonzero(is_nameless))
    group = np.where(is_nameless, np.int8(UNKNOWN), sample.group)
    sample = replace(sample, group=group, lost_elsewhere=sample.lost_elsewhere + count)
    return replace(grouped, sample=sample, unassigned=grouped.unassigned + count)


def crossed(ledger: Ledger, rows: Indices, parts: Sequence[str]) -> tuple[Codes, tuple[str, ...] | None]:
    return _cross(ledger, {part: bytearray(ledger.groups_of(part, rows).data) for part in parts})


def _groups_of(ledger: Ledger, window: Window, part: str) -> bytearray:
    """The codes of the window's rows, and then of its losses."""
    rows, size = window.rows, len(window.inside)
    if not isinstance(rows, slice):
        own = ledger.groups_of(part, rows)
    elif len(ledger.subjects):
        own = ledger.groups_of(part, np.arange(rows.start, rows.stop))
    else:
        own = ledger.rows[group_column(part)][rows]
    data = bytearray(size + len(window.lost))
    kept, lost = np.split(np.frombuffer(data, np.int8), [size])
    # IGNORED where it is not inside. Arithmetic is many times faster than `where`.
    np.subtract(own, IGNORED, out=kept)
    kept *= window.inside
    kept += IGNORED
    lost[:] = ledger.groups_of(part, window.lost)
    return data


def _cross(ledger: Ledger, columns: Mapping[str, bytearray]) -> tuple[Codes, tuple[str, ...] | None]:
    """Codes come as bytes, which Python searches and translates faster than numpy does."""
    codes: Codes = np.empty(0, np.int8)
    names: list[list[str]] = []
    for part, data in columns.items():
        vocabulary = ledger.vocabularies[part]
        present = list(vocabulary.names)
        if not vocabulary.is_listed:
            present = sorted(filter(data.__contains__, present), key=lambda code: canonical(vocabulary.names[code]))
        names.append([vocabulary.names[code] for code in present])
        if math.prod(map(len, names)) > MAX_GROUPS:
            return np.full(len(data), UNKNOWN, np.int8), None
        positions = np.full(256, UNKNOWN, np.int8)
        positions[[OVERFLOW, IGNORED, *present]] = [OVERFLOW, IGNORED, *range(len(present))]
        own = np.frombuffer(data.translate(positions.tobytes()), np.int8)
        if len(names) > 1:
            # IGNORED is below UNKNOWN, so a row that one part ignores is ignored by the cross.
            least = np.minimum(codes, own)
            own = np.where(least < 0, least, codes * np.int8(len(present)) + own)
        codes = own
    return codes, tuple(" & ".join(combination) for combination in itertools.product(*names))
