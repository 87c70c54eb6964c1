"""Score, remember, evaluate. One thread owns a monitor; others may read only its tally."""

import math
import time
from collections.abc import Callable
from dataclasses import replace

from wdf_monitor.batch import Batch, Reason, reason_code
from wdf_monitor.config import CertificateSection, Config
from wdf_monitor.diagnosis import Diagnosis
from wdf_monitor.fairness import needs_labels
from wdf_monitor.monitor.evaluation import UNTIMED, build_report, explained
from wdf_monitor.monitor.tally import Tally
from wdf_monitor.monitor.upkeep import Upkeep
from wdf_monitor.report import Entry, ModelInfo, Report
from wdf_monitor.scored import Kind, ScoredBatch
from wdf_monitor.scoring import Scorer
from wdf_monitor.state import Horizon, Intake, Ledger, Window, join, select

_MOST_LOSSES = 1_000_000  # charged at one go; so many put any window in doubt


class Monitor:
    def __init__(
        self, config: Config, *, clock: Callable[[], float] = time.time, period: tuple[float, float] | None = None
    ) -> None:
        """With a `period`, as in an audit, windows cover just that and have no limit of rows or age."""
        self.clock = clock
        self.tally = Tally()
        self.problems: dict[Reason, str] = {}  # the latest of each kind: its place and its fix
        self.config, self.scorer = config, Scorer(config)
        self._period = period
        self.diagnosis: Diagnosis
        self.adopt(Ledger())

    def adopt(self, ledger: Ledger) -> None:
        """Go on from this ledger, which may have been filled under another configuration."""
        self.ledger = ledger
        self._upkeep = Upkeep(ledger, self.tally, self.clock())
        self.configure(self.config, self.scorer)

    def configure(self, config: Config, scorer: Scorer) -> None:
        """New criteria apply to the rows already held. A new model or metric starts windows of its own."""
        if before := getattr(self, "diagnosis", None):
            before.catch_up()
        self.config, self.scorer = config, scorer
        self.ledger.configure(config)
        self.ledger.activate(scorer.fingerprint, scorer.version, self.clock())
        self.diagnosis = Diagnosis(config, self.ledger, scorer, before, is_live=not self._period)
        self._horizons = {section.title: self._horizon(section) for section in config.certificates}
        self._newest = float(self.ledger.rows["time"].max(where=self.ledger.current(), initial=-math.inf))

    def ingest(self, batch: Batch, source: str) -> Intake:
        return self.add(self.scorer.score(batch, self.clock()), source, batch)

    def add(self, scored: ScoredBatch, source: str, batch: Batch | None = None) -> Intake:
        """`batch` is what was scored, where it is at hand for explanations and to say why records were rejected."""
        now = self.clock()
        intake = self._join(scored if batch is None else self.diagnosis.sample(batch, scored), now)
        oldest = min((each.span(now)[0] for each in self._horizons.values() if each.labelled), default=-math.inf)
        too_late = int((intake.joined < oldest).sum())
        with self.tally.counting() as counts:
            counts.joined += len(intake.joined) - too_late
            counts.orphaned += too_late
            counts.corrected += intake.corrected
            own = counts.sources[source]
            own.accepted += len(scored) - intake.reasons.total()
            own.rejected += intake.reasons
            own.repeated += intake.repeated
            own.skipped += int((scored.kind == Kind.SKIPPED).sum())
            if len(intake.times):
                own.last_record, self._newest = now, max(self._newest, intake.times.max())
        if batch is not None:
            self.problems |= {reason: self.scorer.explain(reason, batch) for reason in intake.reasons}
        return intake

    def reject(self, count: int, source: str, reason: Reason) -> None:
        """Count records that never became a batch, and charge them to the window."""
        self.add(ScoredBatch.of_losses(min(count, _MOST_LOSSES), reason_code(reason)), source)

    def charge(self, count: int) -> None:
        """Charge records that were dropped, and already counted, to the window."""
        self._join(ScoredBatch.of_losses(min(count, _MOST_LOSSES)), self.clock())

    def evaluate(self) -> Report:
        now = self.clock()
        self.diagnosis.catch_up()
        self._upkeep.settle_rollout(self.config, now)
        windows = self._windows(now)
        by_name = {name: (horizon, windows[horizon]) for name, horizon in self._horizons.items()}
        report = build_report(self.config, self._model_info(), self.ledger, by_name, self.diagnosis, now)
        entries = tuple(self._explain_if_empty(entry, *by_name[entry.section.title], now) for entry in report.entries)
        if not self._period:
            self._upkeep.clear_out(self.config, windows, now)
        return replace(report, entries=entries)

    def window_of(self, section: CertificateSection, now: float) -> Window:
        return select(self.ledger, self._horizons[section.title], now)

    def _join(self, scored: ScoredBatch, now: float) -> Intake:
        intake = join(self.ledger, scored, arrival=UNTIMED if self._period else now)
        self.diagnosis.watch(intake)
        if not self._period and self._upkeep.is_due:
            self.diagnosis.catch_up()
            self._upkeep.clear_out(self.config, self._windows(now), now)
        return intake

    def _horizon(self, section: CertificateSection) -> Horizon:
        labelled, window = needs_labels(section.notion), self.config.window_of(section)
        delay = self.config.labels.delay if labelled else 0.0
        if self._period:
            return Horizon(labelled, delay, since=self._period[0], until=self._period[1])
        return Horizon(labelled, delay, window.max_age, window.max_rows)

    def _windows(self, now: float) -> dict[Horizon, Window]:
        return {horizon: select(self.ledger, horizon, now) for horizon in set(self._horizons.values())}

    def _explain_if_empty(self, entry: Entry, horizon: Horizon, window: Window, now: float) -> Entry:
        if len(window.predictions) or self._newest == -math.inf:
            return entry
        if horizon.delay and self._newest > now - horizon.delay:
            cause = "No prediction is yet as old as labels.delay."
        elif self._period:
            cause = "No prediction was made in the period."
        else:
            cause = "The window is empty: every prediction so far is older than window.max_age."
        return replace(entry, certificate=explained(entry.certificate, cause))

    def _model_info(self) -> ModelInfo:
        scorer = self.scorer
        return ModelInfo(
            version=self.ledger.generation.label,
            started=self.ledger.generation.started,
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
