"""Adds drift and an explanation to each certificate. Nothing here can change a status."""

import math
from dataclasses import dataclass

from wdf_monitor.batch import Batch
from wdf_monitor.config import Config
from wdf_monitor.diagnosis.baselines import Baselines
from wdf_monitor.diagnosis.changes import Changes
from wdf_monitor.diagnosis.comparison import compare
from wdf_monitor.diagnosis.features import drifted_features, rows_moved
from wdf_monitor.diagnosis.portrait import frozen_shifts
from wdf_monitor.diagnosis.sentences import about_feature, about_worst_case
from wdf_monitor.diagnosis.specimens import Specimens
from wdf_monitor.diagnosis.view import View
from wdf_monitor.fairness.drift import SetName
from wdf_monitor.findings import Drift, Explanation
from wdf_monitor.scored import ScoredBatch
from wdf_monitor.scoring import Scorer
from wdf_monitor.state import Intake, Ledger


@dataclass(frozen=True)
class Findings:
    drift: Drift | None
    explanation: Explanation | None
    changes: dict[SetName, int]


class Diagnosis:
    """It serves one configuration, and takes over from the one `before` what still holds."""

    def __init__(
        self, config: Config, ledger: Ledger, scorer: Scorer | None, before: "Diagnosis | None", *, is_live: bool
    ) -> None:
        self._config, self._scorer = config, scorer
        self._reach = max(config.window_of(each).max_rows for each in config.certificates) if is_live else math.inf
        self._subject = (ledger, ledger.generation.code, ledger.generation.fingerprint)
        self._baselines: Baselines | None = None
        self._specimens: Specimens | None = None
        self._changes: Changes | None = None
        if config.drift.enabled:
            self._baselines = Baselines(config, ledger, scorer)
            if before and before._subject == self._subject:
                self._specimens = before._specimens
                # Distances in another clip would look like a change.
                self._changes = before._changes if before._config.max_distance == config.max_distance else None
            if scorer and not self._specimens:
                self._specimens = Specimens(ledger, len(scorer.model.features))
            self._changes = self._changes or (Changes(ledger) if is_live else None)

    @property
    def has_seen_change(self) -> bool:
        """Since the last evaluation."""
        return bool(self._changes and self._changes.found)

    def sample(self, batch: Batch, scored: ScoredBatch) -> ScoredBatch:
        return self._specimens.offer(batch, scored, self._reach) if self._specimens else scored

    def watch(self, intake: Intake) -> None:
        if self._changes:
            self._changes.watch(self._config, intake)

    def catch_up(self) -> None:
        if self._changes:
            self._changes.catch_up(self._config)

    def examine(self, view: View) -> Findings:
        scorer, worst = self._scorer, view.study.worst_case
        described = self._specimens.of(view.window, view.sample) if self._specimens else None
        drift, drifted, changes = None, [], {}
        if self._baselines and (baseline := self._baselines.of(view, described)):
            portrait = baseline.stored.portrait
            frozen = frozen_shifts(portrait, described, scorer) if described and scorer else {}
            drift = compare(view, baseline, self._config.max_distance, frozen)
            if described and scorer and (drift.distance or 0) > (drift.noise_floor or 0):
                drifted = drifted_features(portrait, described, scorer)
        if self._changes:
            changes, self._changes.found = self._changes.counts(view.section, view.sample.groups), False
        if not worst:
            return Findings(drift, None, changes)
        moves = [rows_moved(move, described, scorer) for move in worst.moves]
        sentences = [*about_worst_case(worst, moves, view.criteria.radius), *map(about_feature, drifted)]
        pair = [move.group for move in moves]
        return Findings(drift, Explanation(sentences, pair, worst.gap_before, worst.gap_after, moves, drifted), changes)
