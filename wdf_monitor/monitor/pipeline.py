"""Score, remember, evaluate. One thread owns a monitor; others may read only its tally."""

import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from wdf_monitor.batch import Batch, Reason, reason_code
from wdf_monitor.config import Config
from wdf_monitor.monitor.evaluation import UNTIMED, build_report, explained, horizon_of
from wdf_monitor.monitor.tally import Tally
from wdf_monitor.report import ModelInfo, Report
from wdf_monitor.scored import Kind, ScoredBatch
from wdf_monitor.scoring import Scorer
from wdf_monitor.state import Horizon, Intake, Ledger, Window, needed, select

_LEAST_GROWTH = 50_000  # rows between two clear-outs of the ledger, so that their cost per row stays small


class Monitor:
    def __init__(self, config: Config, *, clock: Callable[[], float] = time.time, bounded: bool = True) -> None:
        """Without `bounded`, windows have no limit of rows or age, as in an audit."""
        self.config = config
        self.clock = clock
        self.scorer = Scorer(config)
        self.tally = Tally()
        self.problems: dict[Reason, str] = {}  # the latest of each kind: its place and its fix
        plain = {name: attribute.listed for name, attribute in config.attributes.items() if not attribute.cross}
        self.ledger = Ledger(plain, subjects=config.records.subject is not None)
        self._bounded = bounded
        self._horizons = {
            section.title: horizon_of(config, section, bounded=bounded) for section in config.certificates
        }
        self._clear_out_at = _LEAST_GROWTH
        self._newest = -np.inf

    def ingest(self, batch: Batch, source: str) -> Intake:
        intake = self.add(self.scorer.score(batch, self.clock()), source)
        self.problems |= {reason: self.scorer.explain(reason, batch) for reason in intake.reasons}
        return intake

    def lose(self, count: int, source: str, reason: Reason) -> None:
        """Charge records that never became a batch to the window."""
        self.add(ScoredBatch.of_losses(count, reason_code(reason)), source)

    def add(self, scored: ScoredBatch, source: str) -> Intake:
        now = self.clock()
        intake = self.ledger.add(scored, arrival=now if self._bounded else UNTIMED)
        rejected = intake.reasons
        predictions = intake.kind == Kind.PREDICTION
        with self.tally.of(source) as counts:
            counts.accepted += len(scored) - rejected.total()
            counts.rejected += rejected
            counts.repeated += int(intake.repeated.sum())
            counts.skipped += int((intake.kind == Kind.SKIPPED).sum())
            if predictions.any():
                counts.last_record = now
                self._newest = max(self._newest, np.nan_to_num(scored.time[predictions], nan=now).max())
        if self._bounded and len(self.ledger.rows) + len(self.ledger.subjects) >= self._clear_out_at:
            self._clear_out(self._windows(now), now, least_share=0.0)
        return intake

    def evaluate(self) -> Report:
        now = self.clock()
        windows = self._windows(now)
        by_name = {name: windows[horizon] for name, horizon in self._horizons.items()}
        report = build_report(self.config, self._model_info(), self.ledger, by_name, now)
        entries = (
            replace(entry, certificate=explained(entry.certificate, self._why_empty(entry.section.title, windows, now)))
            for entry in report.entries
        )
        report = replace(report, entries=tuple(entries))
        if self._bounded:
            crowded = any(vocabulary.is_full for vocabulary in self.ledger.vocabularies.values())
            self._clear_out(windows, now, least_share=0.0 if crowded else 0.1)
        return report

    def _windows(self, now: float) -> dict[Horizon, Window]:
        return {horizon: select(self.ledger, horizon, now) for horizon in set(self._horizons.values())}

    def _why_empty(self, name: str, windows: dict[Horizon, Window], now: float) -> str | None:
        horizon = self._horizons[name]
        if len(windows[horizon].predictions) or self._newest == -np.inf:
            return None
        start, end = horizon.span(now)
        if self._newest < start:
            return "The window is empty: every prediction so far is older than window.max_age."
        return "No prediction is yet as old as labels.delay." if self._newest > end else None

    def _clear_out(self, windows: dict[Horizon, Window], now: float, *, least_share: float) -> None:
        """Forget the rows that no window needs, if they are at least that share of the ledger."""
        max_waiting = self.config.labels.max_waiting
        mask = needed(self.ledger, windows, now, max_waiting)
        if len(mask) - mask.sum() >= least_share * len(mask):
            self.ledger.keep(mask, most_subjects=max_waiting)
            held = len(self.ledger.rows) + len(self.ledger.subjects)
            self._clear_out_at = held + max(held // 2, _LEAST_GROWTH)

    def _model_info(self) -> ModelInfo:
        scorer = self.scorer
        return ModelInfo(
            version=scorer.version,
            sha256=scorer.model.sha256,
            engine=scorer.gauge.engine,
            guarantee=scorer.gauge.guarantee,
            fingerprint=scorer.fingerprint,
            positive_class=str(scorer.model.positive_class),
            threshold=scorer.model.threshold,
            scales=scorer.scales,
            frozen=scorer.frozen,
            integer=scorer.integer,
        )
