"""A linear model's last layer: the columns that its preprocessing makes, and the model with other weights on them."""

import math

import numpy as np
import onnx

from wdf_monitor.arrays import Floats
from wdf_monitor.errors import InputError
from wdf_monitor.model import Features
from wdf_monitor.model.affine import AffineForm
from wdf_monitor.model.files import read_file
from wdf_monitor.model.graph import UnreadableError
from wdf_monitor.model.head import Cut
from wdf_monitor.repairing.dials import log_odds
from wdf_monitor.repairing.editing import Editor
from wdf_monitor.scoring import Scorer

_LAYERS = ("LinearClassifier", "LinearRegressor", "SVMClassifier", "MatMul", "Gemm")
_MOST_COLUMNS = 1000  # a step of the solver takes the cube of their number


class Layer:
    """Weights have one entry for each column and a last for the bias, and give the favourable class's log odds."""

    def __init__(self, scorer: Scorer) -> None:
        self._model = model = scorer.model
        self._source = read_file(model.path)[0]
        try:
            self._operand = self._find_operand(scorer.gauge.engine)
            self._width = model.layout.width(self._operand)
            columns = [Cut({(self._operand, column): 1.0}, 0.0, 0.0) for column in range(self._width)]
            gradient = AffineForm(model, scorer.metric.movable, columns).gradient[scorer.metric.movable]
        except UnreadableError as reason:
            raise InputError(
                f"{model.path}: only a linear model of two classes can be trained again, and {reason}. "
                "Use --method threshold."
            ) from None
        self._run = model.runner([self._operand])
        #: Times the weights, this is how fast the log odds grow with each movable feature, in its scale.
        self.slopes = np.column_stack([gradient * scorer.metric.units[:, None], np.zeros(len(gradient))])
        #: The log odds from which the decision is favourable.
        self.level = log_odds(model) or 0.0

    def _find_operand(self, engine: str) -> str:
        model, graph = self._model, self._model.layout.graph
        if engine != "linear":
            raise UnreadableError(f"this one is read by the {engine} engine")
        if len(model.classes) != 2:
            raise UnreadableError(f"this one has {len(model.classes)} classes")
        nodes = graph.upstream(model.rule.tensors)
        layers = [node for node in nodes if node.op in _LAYERS and node.inputs[0] in graph.varying]
        if not layers or not set(layers) <= set(graph.upstream(layers[-1].outputs)):
            raise UnreadableError("this one's score does not come from one last layer")
        if model.layout.width(layers[-1].inputs[0]) > _MOST_COLUMNS:
            raise UnreadableError(f"this one has over {_MOST_COLUMNS:,} columns")
        return layers[-1].inputs[0]

    def design(self, features: Features) -> Floats:
        """The rows' columns, and a last of ones. They are NaN for a row that onnxruntime refuses."""
        tensors, refused = self._run(features)
        design = np.column_stack([tensors[self._operand], np.ones(len(features))])
        design[refused] = math.nan
        return design

    def written(self, weights: Floats) -> onnx.ModelProto:
        layout, rule, editor = self._model.layout, self._model.rule, Editor(self._model, self._source)
        dtype = layout.values[rule.score].dtype if rule.score else np.dtype(np.float32)
        if log_odds(self._model) is None:  # the scores have no unit, so the threshold on them stands for even odds
            weights = np.append(weights[:-1], weights[-1] + (rule.threshold or 0.0))
        if rule.width == 2 and not rule.probabilities:
            matrix = weights[:, None] * (np.arange(2) == rule.positive)
        else:
            matrix = weights[:, None] * (1 if rule.positive else -1)
        columns = editor.cast(editor.as_rows(self._operand, self._width), dtype)
        scores = editor.op("Add", editor.op("MatMul", columns, matrix[:-1].astype(dtype)), matrix[-1].astype(dtype))
        editor.relabel(scores, matrix.shape[1], dtype, 0.0)
        if rule.score:
            if rule.probabilities:
                scores = editor.op("Sigmoid", scores)
                if rule.width == 2:
                    scores = editor.op("Concat", editor.op("Sub", np.array(1, dtype), scores), scores, axis=1)
            elif (link := layout.origin(rule.score)) and link.op == "LogSoftmax":
                scores = editor.op("LogSoftmax", scores, axis=1)
            editor.detach(rule.score)
            editor.attach(rule.score, scores)
        return editor.finish()
