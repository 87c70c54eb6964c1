"""One row for each id, joined from its prediction, its late label and its late attributes in any order."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wdf_monitor.arrays import Bools, Codes, Floats, Indices, Keys
from wdf_monitor.batch import REASONS, Reason, reason_code
from wdf_monitor.config import MAX_GROUPS
from wdf_monitor.scored import UNKNOWN, Kind, ScoredBatch
from wdf_monitor.state.table import Table, first_occurrence
from wdf_monitor.state.vocabulary import OVERFLOW, Vocabulary
from wdf_monitor.values import BLANKS, canonical

MAX_LABEL_VALUES = 12
_SCORED = ("decision", "distance", "estimated", "logged")


@dataclass(frozen=True)
class Intake:
    """What became of each record of a batch."""

    kind: Codes
    rejected: Codes
    repeated: Bools  # a prediction whose id was already held

    @cached_property
    def reasons(self) -> Counter[Reason]:
        counts = np.bincount(self.rejected, minlength=len(REASONS) + 1)[1:].tolist()
        return Counter({reason: count for reason, count in zip(REASONS, counts, strict=True) if count})


class Ledger:
    """Rejected records have rows too, so that a loss ages, repeats and is retried exactly as a prediction is."""

    def __init__(self, attributes: Mapping[str, Sequence[str] | None], *, subjects: bool) -> None:
        """`attributes` gives each plain attribute's listed groups, or None where each value is a group."""
        self.vocabularies = {name: Vocabulary(listed) for name, listed in attributes.items()}
        self.has_subjects = subjects
        groups = {_column(name): np.int8(UNKNOWN) for name in attributes}
        self.rows = Table(
            {
                "kind": np.int8(Kind.SKIPPED),
                "time": np.float64(0),
                "decision": np.False_,
                "distance": np.float32(0),
                "estimated": np.False_,
                "logged": np.int8(UNKNOWN),
                "label": np.int8(UNKNOWN),
                **groups,
                **({"subject": np.uint64(0)} if subjects else {}),
            }
        )
        self.subjects = Table({"time": np.float64(0), **groups})
        self.label_values: dict[str, str] = {}  # the first few, by canonical spelling
        self.saw_positive_label = False

    def add(self, batch: ScoredBatch, arrival: float) -> Intake:
        groups = {name: self.vocabularies[name].encode(column) for name, column in batch.groups.items()}
        kind, rejected = batch.kind.copy(), batch.rejected.copy()
        for codes in groups.values():
            overflow = (codes == OVERFLOW) & (kind != Kind.SKIPPED) & (kind != Kind.LOST)
            kind[overflow], rejected[overflow] = Kind.LOST, reason_code("too_many_groups")
        late, believed = kind == Kind.LATE, kind != Kind.LOST
        if self.has_subjects:
            self._add_subjects(batch, np.flatnonzero(late & (batch.subject != 0)), groups, arrival)
        taken = np.flatnonzero((kind != Kind.SKIPPED) & ~(late & (batch.key == 0)))
        rows = np.full(len(batch), -1, np.intp)
        rows[taken] = self.rows.locate(batch.key[taken])
        time = np.where(np.isnan(batch.time), arrival, batch.time)

        stands = self._settle(Kind.PREDICTION, taken[kind[taken] == Kind.PREDICTION], rows, batch, time)
        # A logged decision with no features, and no prediction to belong to, is a prediction that lost them.
        hollow = taken[late[taken] & (batch.logged[taken] != UNKNOWN)]
        hollow = hollow[self.rows["kind"][rows[hollow]] < Kind.PREDICTION]
        kind[hollow], rejected[hollow] = Kind.LOST, reason_code("missing_feature")
        stands |= self._settle(Kind.LOST, taken[kind[taken] == Kind.LOST], rows, batch, time)
        stands |= self._settle(Kind.LATE, taken[kind[taken] == Kind.LATE], rows, batch, np.full(len(batch), arrival))
        repeated = (kind == Kind.PREDICTION) & ~stands
        if len(clashing := self._clashing(np.flatnonzero(repeated), rows, batch)):
            rows[clashing] = self.rows.locate(_clash_keys(batch, clashing))
            stands |= self._settle(Kind.CLASH, clashing, rows, batch, time)

        # A label corrects an earlier one, whatever record brings it.
        labelled = taken[(batch.label[taken] != UNKNOWN) & believed[taken]]
        self.rows["label"][rows[labelled]] = batch.label[labelled]
        self._note_labels(batch, labelled)
        for name, codes in groups.items():
            held = self.rows[_column(name)]
            known = taken[codes[taken] != UNKNOWN]
            told = known[stands[known] | late[known] | (held[rows[known]] == UNKNOWN)]
            held[rows[told]] = codes[told]
        return Intake(kind, rejected, repeated)

    def _settle(self, kind: Kind, records: Indices, rows: Indices, batch: ScoredBatch, time: Floats) -> Bools:
        """Write the first of these records for each row that holds a lesser kind, and mark those that were written."""
        stands = np.zeros(len(batch), bool)
        if len(records := records[self.rows["kind"][rows[records]] < kind]):
            records = records[first_occurrence(rows[records]) == np.arange(len(records))]
            stands[records], targets = True, rows[records]
            self.rows["kind"][targets], self.rows["time"][targets] = kind, time[records]
            for name in (*_SCORED, "subject") if self.has_subjects else _SCORED:
                self.rows[name][targets] = getattr(batch, name)[records]
        return stands

    def _clashing(self, repeats: Indices, rows: Indices, batch: ScoredBatch) -> Indices:
        """The repeats that cannot be retries, as the model sees them differently. Ids that are reused hide rows."""
        held, distance = rows[repeats], batch.distance[repeats]
        same = np.isclose(self.rows["distance"][held], distance, rtol=0.02, atol=1e-4)
        same &= (self.rows["decision"][held] == batch.decision[repeats]) | (distance == 0)
        clashing: Indices = repeats[~same]
        return clashing

    def groups_of(self, attribute: str, rows: Indices) -> Codes:
        """The rows' codes, from their subjects' attribute records where they have none of their own."""
        codes: Codes = self.rows[_column(attribute)][rows]
        if len(self.subjects):
            unknown = np.flatnonzero(codes == UNKNOWN)
            found = self.subjects.find(self.rows["subject"][rows[unknown]])
            codes[unknown[found >= 0]] = self.subjects[_column(attribute)][found[found >= 0]]
        return codes

    def keep(self, mask: Bools, most_subjects: int) -> None:
        self.rows.keep(mask)
        if len(self.subjects) > most_subjects:
            self._forget_subjects(most_subjects)
        for name, vocabulary in self.vocabularies.items():
            vocabulary.retain(used_codes(table[_column(name)] for table in (self.rows, self.subjects)))

    def _add_subjects(self, batch: ScoredBatch, records: Indices, groups: Mapping[str, Codes], arrival: float) -> None:
        for name, codes in groups.items():
            known = records[codes[records] != UNKNOWN]
            rows = self.subjects.locate(batch.subject[known])
            self.subjects[_column(name)][rows], self.subjects["time"][rows] = codes[known], arrival

    def _forget_subjects(self, most: int) -> None:
        """Keep those that a held row refers to before any other, then the most recently told."""
        found = self.subjects.find(self.rows["subject"])
        worth = self.subjects["time"].copy()
        worth[found[found >= 0]] = np.inf
        mask = np.zeros(len(worth), bool)
        mask[np.argsort(worth, kind="stable")[-most:]] = True
        self.subjects.keep(mask)

    def _note_labels(self, batch: ScoredBatch, labelled: Indices) -> None:
        self.saw_positive_label |= bool((batch.label[labelled] == 1).any())
        for value in batch.label_values[: 4 * MAX_LABEL_VALUES]:
            if len(self.label_values) < MAX_LABEL_VALUES and (spelling := canonical(value[:40])) not in BLANKS:
                self.label_values.setdefault(spelling, value[:40].strip())


def _clash_keys(batch: ScoredBatch, records: Indices) -> Keys:
    """A key of the id and the content, so that a clash that is itself retried counts once."""
    content = batch.distance[records].view(np.uint32).astype(np.uint64) * np.uint64(2) + batch.decision[records]
    keys: Keys = batch.key[records] + (content + np.uint64(1)) * np.uint64(0xD6E8FEB86659FD93)
    return keys


def used_codes(columns: Iterable[Codes]) -> list[int]:
    seen = np.zeros(256, bool)
    for column in columns:
        seen[column.view(np.uint8)] = True
    return np.flatnonzero(seen[:MAX_GROUPS]).tolist()


def _column(attribute: str) -> str:
    return f"group:{attribute}"
