"""A window's rows as the mathematics wants them: grouped by one attribute."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wdf_monitor.arrays import Codes, Indices
from wdf_monitor.config import MAX_GROUPS
from wdf_monitor.fairness import Sample
from wdf_monitor.scored import IGNORED, UNKNOWN
from wdf_monitor.state.ledger import Ledger, used_codes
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
    """Group by a plain attribute, or by the cross of several."""
    size = len(window.predictions)
    codes, names = crossed(ledger, np.concatenate([window.predictions, window.lost]), parts)
    kept, lost = codes[:size], codes[size:]
    unassigned = int((kept == UNKNOWN).sum())
    columns = {name: ledger.rows[name][window.predictions] for name in ("distance", "decision", "label", "logged")}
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


def crossed(ledger: Ledger, rows: Indices, parts: Sequence[str]) -> tuple[Codes, tuple[str, ...] | None]:
    codes = np.zeros(len(rows), np.int8)
    names: list[list[str]] = []
    for part in parts:
        vocabulary, own = ledger.vocabularies[part], ledger.groups_of(part, rows)
        present = list(vocabulary.names)
        if not vocabulary.is_listed:
            present = sorted(used_codes([own]), key=lambda code: canonical(vocabulary.names[code]))
        names.append([vocabulary.names[code] for code in present])
        if math.prod(map(len, names)) > MAX_GROUPS:
            return np.full(len(rows), UNKNOWN, np.int8), None
        positions = np.array([*[UNKNOWN] * MAX_GROUPS, OVERFLOW, IGNORED, UNKNOWN], np.int8)
        positions[present] = np.arange(len(present))
        own = positions[own]
        # IGNORED is below UNKNOWN, so a row that one part ignores is ignored by the cross.
        least = np.minimum(codes, own)
        codes = np.where(least < 0, least, codes * np.int8(len(present)) + own)
    return codes, tuple(" & ".join(combination) for combination in itertools.product(*names))
