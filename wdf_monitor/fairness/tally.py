"""Counts of a sample's rows by group, decision and label, and the sets that a notion makes of them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .certificate import Cell, LabelCoverage
from .inputs import Criteria, Sample
from .terms import COMPARED_LABELS, Ints, needs_labels

_UNKNOWN = -1
_BINS_A_GROUP = 6  # two decisions, each with the labels unknown, 0 and 1
_BLOCK = 1 << 16  # rows sorted into bins at a time, so that a large window is dealt out within the processor's cache


def share(part: int | np.integer[Any], whole: int | np.integer[Any]) -> float | None:
    """A share of no rows is undefined: 0 would read as fair."""
    return float(part / whole) if whole else None


def _label_bins(label: int | None) -> slice:
    return slice(0, 3) if label is None else slice(label + 1, label + 2)


class Tally:
    """One pass over the rows. The tables are indexed by group, decision and label + 1.

    A *set* is the rows whose positive rate a notion compares. `sets` lists them as (group, label), label by label.
    """

    def __init__(self, sample: Sample, criteria: Criteria) -> None:
        self.groups = sample.groups
        self.labelled_only = needs_labels(criteria.notion)
        self._has_labels = sample.label is not None
        self._labels = COMPARED_LABELS[criteria.notion]
        self.sets = [(group, label) for label in self._labels for group in range(len(self.groups))]
        # A float64 keeps the comparison exact when the distances are float32.
        band = np.float64(criteria.radius if criteria.band is None else criteria.band)

        # The first group of bins takes the rows that have no group.
        size = (len(self.groups) + 1) * _BINS_A_GROUP
        tables = np.zeros((4, size), np.intp)
        rows, in_band, checked, mismatched = tables
        self._blocks: list[tuple[NDArray[np.floating[Any]], list[int]]] = []
        for start in range(0, len(sample.distance), _BLOCK):
            block = slice(start, start + _BLOCK)
            bins, distance = _bins(sample, block, size), sample.distance[block]
            order = np.argsort(bins, kind="stable")
            edges = np.searchsorted(bins.take(order), np.arange(size + 1, dtype=bins.dtype))
            self._blocks.append((distance.take(order), edges[_BINS_A_GROUP:].tolist()))
            rows += np.diff(edges)
            in_band += np.bincount(bins[distance <= band], minlength=size)
            if sample.logged is not None:
                logged = sample.logged[block]
                known = logged >= 0
                checked += np.bincount(bins[known], minlength=size)
                mismatched += np.bincount(bins[known & (logged != sample.prediction[block])], minlength=size)
        self.rows, self.in_band, self.checked, self.mismatched = tables.reshape(4, -1, 2, 3)[:, 1:]

    def counted(self, table: Ints) -> Ints:
        """The part of a table that the notion counts in N."""
        return table[:, :, 1:] if self.labelled_only else table

    def total(self, table: Ints) -> int:
        return int(self.counted(table).sum())

    def by_set(self, table: Ints) -> Ints:
        """A table indexed by set and decision."""
        return np.concatenate([table[:, :, _label_bins(label)].sum(axis=2) for label in self._labels])

    def distances(self) -> Iterator[list[NDArray[np.floating[Any]]]]:
        """The distances of each set and decision in turn, in unsorted pieces."""
        for group, label in self.sets:
            labels = _label_bins(label)
            for decision in (0, 1):
                first = group * _BINS_A_GROUP + decision * 3
                yield [block[edges[first + labels.start] : edges[first + labels.stop]] for block, edges in self._blocks]

    def sides(self, reference_group: str | None) -> Ints:
        """Every ordered pair of sets that the notion compares, as the columns of a two-row array."""
        compared = ~np.eye(len(self.groups), dtype=bool)
        if reference_group is not None:
            is_reference = np.array([group == reference_group for group in self.groups], dtype=bool)
            compared &= is_reference | is_reference[:, None]
        pairs = np.array(np.nonzero(compared))
        return np.concatenate([pairs + index * len(self.groups) for index in range(len(self._labels))], axis=1)

    def cells(self) -> list[Cell]:
        labels = (1, 0) if self.labelled_only else (1, 0, _UNKNOWN) if self._has_labels else (_UNKNOWN,)
        rows, in_band = self.rows.sum(axis=1), self.in_band.sum(axis=1)
        return [
            Cell(
                group=name,
                label=None if label == _UNKNOWN else label,
                rows=int(rows[group, label + 1]),
                positive_rate=share(self.rows[group, 1, label + 1], rows[group, label + 1]),
                margin_band_mass=share(in_band[group, label + 1], rows[group, label + 1]),
            )
            for group, name in enumerate(self.groups)
            for label in labels
        ]

    def label_coverage(self) -> list[LabelCoverage]:
        if not self.labelled_only:
            return []
        rows, labelled = self.rows.sum(axis=2), self.counted(self.rows).sum(axis=2)
        return [
            LabelCoverage(
                group=name,
                decision=decision,
                rows=int(rows[group, decision]),
                labelled=int(labelled[group, decision]),
                ratio=share(labelled[group, decision], rows[group, decision]),
            )
            for group, name in enumerate(self.groups)
            for decision in (1, 0)
        ]


def _bins(sample: Sample, block: slice, size: int) -> NDArray[np.unsignedinteger[Any]]:
    """Each row's bin, in the narrowest type: numpy sorts 8- and 16-bit keys in linear time."""
    group = sample.group[block]
    bins = (group.astype(np.int16) + 1) * (group >= 0) * _BINS_A_GROUP
    bins += sample.prediction[block] * np.int16(3)
    if sample.label is not None:
        bins += sample.label[block] + 1
    narrow: NDArray[np.unsignedinteger[Any]] = bins.astype(np.min_scalar_type(size))
    return narrow
