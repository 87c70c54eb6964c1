"""Which outputs of a graph are its label and its scores, and how they become the decision."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from wdf_monitor.arrays import Array
from wdf_monitor.errors import InputError
from wdf_monitor.model.labels import read_choice
from wdf_monitor.model.layout import Layout
from wdf_monitor.values import canonical

_NOT_A_CLASSIFIER = "Set model.path to a classifier, with a label or class scores as its output."
_SMALLEST_PROBABILITY = 1e-7


class Rule:
    """The decision: the graph's own label, a threshold on the favourable class's score, or the scores' natural cut.

    `seen` holds the graph's outputs for some made-up rows, as [rows, width].
    """

    def __init__(
        self, layout: Layout, seen: Mapping[str, Array], positive_class: object | None, threshold: float | None
    ) -> None:
        self.threshold = threshold
        single = [name for name, value in seen.items() if value.shape[1] == 1]
        labels = [name for name in single if seen[name].dtype.kind != "f" or read_choice(layout, name)]
        scores = [name for name, value in seen.items() if value.dtype.kind == "f" and name not in labels]
        #: The output that holds the label, if there is one.
        self.label = _pick(labels, "label|class|predict")
        #: The output that holds a score for each class, or for the second class alone, if there is one.
        self.score = _pick(scores, "prob", "score|logit")
        if self.label is None and (labels or self.score is None):
            found = f"could be any of {', '.join(labels or scores)}" if labels or scores else "is in none of them"
            raise InputError(f"of its outputs, the decision {found}. {_NOT_A_CLASSIFIER}")
        self.width = seen[self.score].shape[1] if self.score else 0
        self.classes = self._read_classes(layout, seen, positive_class)
        #: The favourable class's position in `classes`.
        self.positive = self._find(positive_class)
        #: The column of the scores that speaks for the favourable class.
        self.column = self.positive if self.width > 1 else 0
        self.probabilities = False
        if self.score:
            self._read_scores(layout, self.score, seen)
        if threshold is not None and self.score is None:
            raise InputError("it gives no score for each class, so model.threshold has nothing to cut. Remove the key.")
        if threshold is not None and self.probabilities and not 0 < threshold <= 1:
            raise InputError(f"its scores are probabilities. Set model.threshold above 0 and up to 1, not {threshold}.")

    def _read_classes(self, layout: Layout, seen: Mapping[str, Array], positive: object | None) -> tuple[Any, ...]:
        if self.label and (choice := read_choice(layout, self.label)):
            return choice.classes
        met = set(seen[self.label].ravel().tolist()) if self.label else set()
        listed = [node.class_labels() for node in reversed(layout.graph.nodes)]
        for classes in [*filter(None, listed), list(range(max(self.width, 2))), [-1, 1]]:
            if met <= set(classes) and (self.label or len(classes) == max(self.width, 2)):
                return tuple(classes)
        if positive is None or canonical(positive) not in map(canonical, met):
            raise InputError(
                f"it does not list its classes; it was seen to answer {_spell(sorted(met))}. "
                f"Name the favourable one in model.positive_class. {_NOT_A_CLASSIFIER}"
            )
        self.score = None  # nothing says which column belongs to which class
        return tuple(sorted(met))

    def _find(self, positive_class: object | None) -> int:
        if len(self.classes) < 2:
            raise InputError(f"it has one class only, so its decision never flips. {_NOT_A_CLASSIFIER}")
        if positive_class is None:
            return 1
        matches = [at for at, name in enumerate(self.classes) if canonical(name) == canonical(positive_class)]
        if len(matches) > 1:
            matches = [at for at in matches if self.classes[at] == positive_class]
        if not matches:
            raise InputError(
                f"it has no class {positive_class!r}. Set model.positive_class to one of {_spell(self.classes)}."
            )
        return matches[0]

    def _read_scores(self, layout: Layout, tensor: str, seen: Mapping[str, Array]) -> None:
        scores, node = seen[tensor], layout.origin(tensor)
        op, link = (node.op, node.get("post_transform", "NONE")) if node else ("", "NONE")
        votes = node is not None and op == "SVMClassifier" and node.get("vectors_per_class") and not node.get("prob_a")
        if len(self.classes) != max(self.width, 2) or (votes and len(self.classes) > 2):
            self.score = None  # an embedding, say, or an SVM's score for each pair of classes
            return
        if votes:
            self.column = 1 - self.column  # onnxruntime writes these two scores the other way round from the label
        unbounded = _is_layer(layout, tensor)
        self.probabilities = not (votes or unbounded or (scores < -1e-5).any() or (scores > 1 + 1e-5).any())
        if op.endswith("Regressor") and link == "NONE" and not self.label and self.threshold is None:
            raise InputError(
                f"it is a regression ({op}), not a classifier. Set model.threshold to the score from which the "
                "decision is favourable, or model.path to a classifier."
            )

    @property
    def tensors(self) -> list[str]:
        return [name for name in (self.label, self.score) if name]

    @property
    def by_label(self) -> bool:
        return self.label is not None and self.threshold is None

    @property
    def natural_cut(self) -> float:
        """Where a single score changes class."""
        return 0.5 if self.probabilities else 0.0

    def favourable_score(self, scores: Array) -> Array:
        if self.width == 1 and self.positive == 0:
            return np.asarray(2 * self.natural_cut - scores[:, 0])
        return scores[:, self.column]

    def decide(self, outputs: Mapping[str, Array]) -> Array:
        if self.label and self.by_label:
            return np.asarray(outputs[self.label][:, 0] == self.classes[self.positive], bool)
        scores = outputs[self.tensors[-1]]
        if self.threshold is not None:
            return np.asarray(self.favourable_score(scores) >= scores.dtype.type(self.threshold))
        if self.width == 1:
            return np.asarray((scores[:, 0] >= self.natural_cut) == bool(self.positive))
        return np.asarray(scores.argmax(axis=1) == self.column)

    def margin(self, scores: Array) -> Array:
        """How far the scores lean to the favourable class, in log odds if they are probabilities.

        It is 0 at the boundary unless the graph's label cuts the scores somewhere of its own.
        """
        scores = scores.astype(np.float64)
        own = self._unsquashed(self.favourable_score(scores))
        if self.threshold is not None or self.width == 1:
            rival = np.array(self.natural_cut if self.threshold is None else self.threshold)
        else:
            rival = np.delete(scores, self.column, axis=1).max(axis=1)
        return np.asarray(own - self._unsquashed(rival))

    def _unsquashed(self, scores: Array) -> Array:
        if not self.probabilities:
            return scores
        scores = np.clip(scores, _SMALLEST_PROBABILITY, 1 - _SMALLEST_PROBABILITY)
        return np.asarray(np.log(scores / (1 - scores)))


def _is_layer(layout: Layout, tensor: str) -> bool:
    """Whether a tensor comes straight from a dense layer, and so is a logit however small it was seen to be."""
    node = layout.origin(tensor)
    nodes = [layout.origin(name) for name in node.inputs] if node and node.op == "Add" else [node]
    return any(it and it.op in ("Gemm", "MatMul") for it in nodes)


def _pick(names: list[str], *hints: str) -> str | None:
    """The only name, or the only one that a hint matches."""
    for hint in ("", *hints):
        if len(matches := [name for name in names if re.search(hint, name, re.IGNORECASE)]) == 1:
            return matches[0]
    return None


def _spell(classes: Any) -> str:
    return ", ".join(map(repr, classes[:20])) + (", ..." if len(classes) > 20 else "")
