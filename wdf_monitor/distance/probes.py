"""Rows and points that are put to onnxruntime to learn where its decision flips."""

from dataclasses import replace

import numpy as np

from wdf_monitor.arrays import Array
from wdf_monitor.distance.metric import Metric
from wdf_monitor.model import Features, Model

_PROBES = 256
_PAIRS = 32


def joined(*parts: Features) -> Features:
    text = zip(*(part.text for part in parts), strict=True)
    return Features(np.concatenate([part.numbers for part in parts]), tuple(map(np.concatenate, text)))


def probe_rows(model: Model, metric: Metric, sample: Features | None) -> Features:
    """Rows that the model can score: some of the sample's, or made-up ones, and copies of them moved near and far."""
    if sample is None or not len(sample):
        sample = model.signature.made_up_rows(_PROBES)
    rows = sample.take(np.linspace(0, len(sample) - 1, _PROBES).astype(np.intp))
    random = np.random.default_rng(0)
    reach = random.permutation(np.geomspace(0.1, 1000, _PROBES))[:, None]
    moved = metric.moved(rows.numbers, reach * random.normal(size=(_PROBES, len(metric.units))))
    rows = joined(rows, replace(rows, numbers=model.signature.representable(moved)))
    return rows.take(~model.answer(rows).failed)


def boundary_pairs(model: Model, probes: Features) -> tuple[Features, Features]:
    """Favourable rows, and rows a hair away from them that are not. There are none if no probe was seen to flip."""
    decision = model.decide(probes)
    yes, no = np.flatnonzero(decision), np.flatnonzero(~decision)
    count = _PAIRS if len(yes) and len(no) else 0
    inside = probes.take(np.resize(yes, count))
    numbers = probes.numbers[np.resize(no, count)]
    outside = replace(inside, numbers=np.where(np.isnan(numbers + inside.numbers), inside.numbers, numbers))
    for _ in range(40):
        middle = model.signature.representable(inside.numbers / 2 + outside.numbers / 2)
        favourable = model.decide(replace(inside, numbers=middle))[:, None]
        inside = replace(inside, numbers=np.where(favourable, middle, inside.numbers))
        outside = replace(inside, numbers=np.where(favourable, outside.numbers, middle))
    one, other = model.answer(inside), model.answer(outside)
    kept = one.decision & ~other.decision & ~one.failed & ~other.failed
    return inside.take(kept), outside.take(kept)


def flips(model: Model, rows: Features, decision: Array, points: Array) -> Array:
    """Whether onnxruntime decides otherwise once the rows' numbers are replaced by the points."""
    answer = model.answer(replace(rows, numbers=points))
    return np.asarray((answer.decision != decision) & ~answer.failed)


def confirm(model: Model, metric: Metric, rows: Features, decision: Array, steps: Array) -> tuple[Array, Array]:
    """The distance and place of a flipping point at or a little past each step; NaN where onnxruntime sees none."""
    upper, found = np.full(len(rows), np.nan), np.full(rows.numbers.shape, np.nan)
    whole = metric.movable & (metric.integer | model.signature.whole)
    waiting = np.flatnonzero(np.isfinite(steps).all(axis=1))
    for stretch in (0.0, *np.geomspace(1e-7, 1, 15)):
        part, step = rows.take(waiting), steps[waiting]
        length = np.maximum(metric.length(step), np.finfo(float).tiny)[:, None]
        points = metric.moved(part.numbers, step + stretch * (step + step / length))
        move = (points - part.numbers)[:, whole]
        points[:, whole] = part.numbers[:, whole] + np.sign(move) * np.ceil(np.abs(move) - 1e-9)
        points = model.signature.representable(points)
        flipped = flips(model, part, decision[waiting], points)
        found[waiting[flipped]] = points[flipped]
        upper[waiting[flipped]] = metric.length(metric.steps(part.numbers, points))[flipped]
        waiting = waiting[~flipped]
    return upper, found
