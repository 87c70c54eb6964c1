"""Scores rows and measures their distances, and holds the engine to what onnxruntime decides."""

import logging
from dataclasses import dataclass

import numpy as np

from wdf_monitor.arrays import Array, Bools, Codes, Floats
from wdf_monitor.distance.engine import Engine, Found, Guarantee, NeverFlipsError
from wdf_monitor.distance.metric import Metric
from wdf_monitor.distance.probes import boundary_pairs, confirm, joined, probe_rows
from wdf_monitor.distance.registry import ENGINES, REGISTRY, Entry
from wdf_monitor.errors import InputError
from wdf_monitor.model import Features, Model
from wdf_monitor.model.graph import UnreadableError
from wdf_monitor.model.runtime import CHUNK

#: Why a row was not scored. `Measured.failure` is 1 + a position here.
FAILURES = ("missing_value", "not_finite", "not_whole", "model_error")
_MISSING, _NOT_FINITE, _NOT_WHOLE, _MODEL_ERROR = range(1, 5)
_DISAGREES = "its reading of the graph does not decide as onnxruntime does"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Measured:
    """The result for each row. A row whose `failure` is not 0 has decision False and distance 0."""

    failure: Codes
    decision: Bools
    distance: Floats
    unfinished: Bools
    #: Whether an estimated engine gave any of these distances.
    estimated: bool
    #: With `nearest`: a point that onnxruntime decides otherwise, and its distance. NaN if none was found.
    upper: Floats | None = None
    point: Floats | None = None


@dataclass(frozen=True)
class _Chosen:
    """Replaced as a whole, so that another thread never sees one engine under another's guarantee."""

    name: str
    guarantee: Guarantee
    engine: Engine | None
    explanation: tuple[str, ...]


class Gauge:
    """The best engine that can read a model, or the one named. `sample` holds reference rows, if there are any."""

    def __init__(self, model: Model, metric: Metric, engine: str = "auto", sample: Features | None = None) -> None:
        self._model, self._metric = model, metric
        numeric = [feature for feature in model.features if feature.kind != "text"]
        self._needs_value = np.array([not feature.accepts_missing for feature in numeric], bool)
        self._check(engine)
        if sample is not None:
            sample = sample.take(self._screen(sample.numbers) == 0)
        self._probes = probe_rows(model, metric, sample)
        try:
            self._chosen = self._choose([entry for entry in REGISTRY if engine in ("auto", entry.name)], ())
        except NeverFlipsError:
            raise self._never_flips() from None
        if self._chosen.engine is None:
            fix = "Export it with its class scores as an output." if engine == "auto" else "Set model.engine to auto."
            raise InputError(f"{model.path}: model.engine is {engine}. {' '.join(self.explanation[:-1])} {fix}")

    @property
    def engine(self) -> str:
        return self._chosen.name

    @property
    def guarantee(self) -> Guarantee:
        return self._chosen.guarantee

    @property
    def explanation(self) -> tuple[str, ...]:
        """Sentences that say why better engines were passed over, and what the chosen one does."""
        return self._chosen.explanation

    def _check(self, engine: str) -> None:
        model, metric = self._model, self._metric
        if engine not in ("auto", *ENGINES):
            raise InputError(f"model.engine: there is no engine {engine!r}. Use auto, {', '.join(ENGINES)}.")
        if not metric.movable.any():
            raise InputError(
                f"{model.path}: no feature is movable, so no shift can be measured. "
                "Leave at least one numeric feature out of features.frozen."
            )
        if not (np.isfinite(metric.units) & (metric.units > 0)).all():
            raise InputError("features.scale: every movable feature needs a finite scale above 0.")
        used = {at for tensor in model.rule.tensors for column in model.columns[tensor] for at in column.depends_on}
        if not metric.movable[list(used)].any():
            raise self._never_flips()

    def _never_flips(self) -> InputError:
        names = [name for name, moves in zip(self._model.numeric_names, self._metric.movable, strict=True) if moves]
        return InputError(
            f"{self._model.path}: its decision never flips, as no movable feature ({', '.join(names)}) affects it. "
            "Check features.frozen, features.names and model.threshold."
        )

    def _choose(self, entries: list[Entry], said: tuple[str, ...]) -> _Chosen:
        for entry in entries:
            try:
                engine = entry.load()(self._model, self._metric, self._probes)
                if entry.guarantee == "proven":
                    self._examine(engine)
            except UnreadableError as reason:
                said += (f"The {entry.name} engine cannot be used: {reason}.",)
            else:
                said += (f"The {entry.name} engine ({entry.guarantee}) {engine.summary}.",)
                return _Chosen(entry.name, entry.guarantee, engine, said)
        return _Chosen("none", "estimated", None, (*said, "No engine is left, so every distance counts as 0."))

    def _examine(self, engine: Engine) -> None:
        """Rows that hug the boundary show a misplaced cut that ordinary rows would miss."""
        rows = joined(self._probes, *boundary_pairs(self._model, self._probes))
        decision = self._model.decide(rows)
        if len(rows) and _contradicts(engine.measure(rows, decision, nearest=False), decision):
            raise UnreadableError(_DISAGREES)

    def _fall_back(self, failed: _Chosen) -> None:
        said = (*failed.explanation[:-1], f"The {failed.name} engine was given up on live rows: {_DISAGREES}.")
        try:
            self._chosen = self._choose([entry for entry in REGISTRY if entry.guarantee == "estimated"], said)
        except NeverFlipsError:
            self._chosen = self._choose([], said)
        log.warning("%s: %s", self._model.path, " ".join(self.explanation[len(said) - 1 :]))

    def _screen(self, numbers: Array) -> Codes:
        """The first reason, if any, why each row cannot be given to the model."""
        signature, failure = self._model.signature, np.zeros(len(numbers), np.int8)
        if not numbers.size:
            return failure
        if signature.whole.any():
            whole = numbers[:, signature.whole]
            failure[(whole != np.rint(whole)).any(axis=1)] = _NOT_WHOLE
        if not (numbers.min() >= signature.lowest.max() and numbers.max() <= signature.highest.min()):
            failure[((numbers < signature.lowest) | (numbers > signature.highest)).any(axis=1)] = _NOT_FINITE
            failure[(np.isnan(numbers) & self._needs_value).any(axis=1)] = _MISSING
        return failure

    def measure(self, features: Features, *, nearest: bool = False) -> Measured:
        """Decides and measures every row that can be scored; the others do not hold up the rest."""
        count = len(features)
        failure, distance = np.zeros(count, np.int8), np.zeros(count)
        decision, unfinished = np.zeros(count, bool), np.zeros(count, bool)
        upper = np.full(count, np.nan) if nearest else None
        point = np.full(features.numbers.shape, np.nan) if nearest else None
        for start in range(0, count, CHUNK):
            span = slice(start, start + CHUNK)
            rows, decided, failure[span] = self._score(features.take(span))
            if not len(rows):
                continue
            at = start + np.flatnonzero(failure[span] == 0)
            found = self._find(rows, decided, nearest=nearest)
            unsure = False if found.side is None else found.side == 0
            decision[at], unfinished[at] = decided, found.unfinished | np.isnan(found.distance)
            distance[at] = np.where(unsure, 0.0, np.fmax(found.distance, 0.0))
            if upper is not None and point is not None and found.step is not None:
                upper[at], point[at] = confirm(self._model, self._metric, rows, decided, found.step)
        return Measured(failure, decision, distance, unfinished, self.guarantee == "estimated", upper, point)

    def _score(self, rows: Features) -> tuple[Features, Array, Array]:
        """The rows that can be scored, their decisions, and every row's failure."""
        failure = self._screen(rows.numbers)
        if failure.any():
            rows = rows.take(failure == 0)
        answer = self._model.answer(rows)
        if not answer.failed.any():
            return rows, answer.decision, failure
        failure[np.flatnonzero(failure == 0)[answer.failed]] = _MODEL_ERROR
        return rows.take(~answer.failed), answer.decision[~answer.failed], failure

    def _find(self, rows: Features, decision: Array, *, nearest: bool) -> Found:
        chosen = self._chosen
        if chosen.engine is None:
            return Found(np.zeros(len(rows)), np.ones(len(rows), bool))
        found = chosen.engine.measure(rows, decision, nearest=nearest)
        if not _contradicts(found, decision):
            return found
        self._fall_back(chosen)
        return self._find(rows, decision, nearest=nearest)


def _contradicts(found: Found, decision: Array) -> bool:
    return found.side is not None and bool(np.where(decision, found.side < 0, found.side > 0).any())
