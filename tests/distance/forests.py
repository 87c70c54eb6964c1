"""Random tree ensembles, written in each of ONNX's three tree operators."""

from collections import defaultdict

import numpy as np
import onnx
from onnx import numpy_helper

MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ", "BRANCH_MEMBER"]
ORDERED = MODES[:4]


def grow(random, columns, thresholds, leaf, depth, modes=ORDERED):
    """A leaf's values, or a branch as (mode, column, threshold or set, whether missing passes, yes, no)."""
    if not depth:
        return np.atleast_1d(leaf())
    mode = str(random.choice(modes))
    threshold = random.choice(np.arange(-2, 4), 3, replace=False) if "MEMBER" in mode else random.choice(thresholds)
    below = [grow(random, columns, thresholds, leaf, (depth - 1) * (random.random() < 0.85), modes) for _ in "yn"]
    return (mode, int(random.choice(columns)), threshold, int(random.integers(2)), *below)


def _old_attributes(trees, prefix, ids, dtype):
    lists = defaultdict(list)

    def add(tree, node):
        at = len(lists["nodes_nodeids"])
        number = lists["nodes_treeids"].count(tree)
        mode, column, threshold, missing = node[:4] if isinstance(node, tuple) else ("LEAF", 0, 0, 0)
        fields = {"treeids": tree, "nodeids": number, "modes": mode, "featureids": column, "values": float(threshold)}
        for name, value in (
            fields | {"missing_value_tracks_true": missing, "truenodeids": 0, "falsenodeids": 0}
        ).items():
            lists[f"nodes_{name}"].append(value)
        if mode != "LEAF":
            lists["nodes_truenodeids"][at], lists["nodes_falsenodeids"][at] = add(tree, node[4]), add(tree, node[5])
            return number
        for score, weight in zip(ids or range(len(node)), node.tolist(), strict=True):
            for name, value in {"treeids": tree, "nodeids": number, "ids": score, "weights": float(weight)}.items():
                lists[f"{prefix}_{name}"].append(value)
        return number

    for tree, root in enumerate(trees):
        add(tree, root)
    for name in ("nodes_values", f"{prefix}_weights") if dtype == np.float64 else ():
        lists[f"{name}_as_tensor"] = numpy_helper.from_array(np.array(lists.pop(name)))
    return lists


def classifier(graph, tensor, trees, ids=None, **attributes):
    """The label and the scores. A leaf's values go to the classes `ids`, by default the first ones."""
    if "classlabels_strings" not in attributes:
        attributes.setdefault("classlabels_int64s", [0, 1])
    attributes |= _old_attributes(trees, "class", ids, graph.dtype)
    return graph.op("TreeEnsembleClassifier", tensor, results=2, **attributes)


def regressor(graph, tensor, trees, n_targets=1, **attributes):
    attributes |= _old_attributes(trees, "target", None, graph.dtype)
    return graph.op("TreeEnsembleRegressor", tensor, n_targets=n_targets, **attributes)


def new_ensemble(graph, tensor, trees, n_targets=1, **attributes):
    """A `TreeEnsemble`, whose trees take turns at the targets. Save it with `save_new`."""
    lists = defaultdict(list)

    def add(tree, node):
        if not isinstance(node, tuple):
            lists["leaf_targetids"].append(tree % n_targets)
            lists["leaf_weights"].append(node[0])
            return len(lists["leaf_weights"]) - 1
        at, (mode, column, threshold, missing, yes, no) = len(lists["nodes_modes"]), node
        fields = {"modes": MODES.index(mode), "featureids": column, "missing_value_tracks_true": missing}
        fields |= {"trueleafs": int(not isinstance(yes, tuple)), "falseleafs": int(not isinstance(no, tuple))}
        for name, value in (fields | {"splits": np.max(threshold), "truenodeids": 0, "falsenodeids": 0}).items():
            lists[f"nodes_{name}"].append(value)
        if "MEMBER" in mode:
            lists["membership_values"] += [*threshold, np.nan]
        lists["nodes_truenodeids"][at], lists["nodes_falsenodeids"][at] = add(tree, yes), add(tree, no)
        return at

    roots = [add(tree, root) for tree, root in enumerate(trees)]
    for name in {"nodes_modes", "nodes_splits", "leaf_weights", "membership_values"} & set(lists):
        lists[name] = numpy_helper.from_array(np.array(lists[name], np.uint8 if "modes" in name else graph.dtype))
    return graph.op("TreeEnsemble", tensor, n_targets=n_targets, tree_roots=roots, **lists, **attributes)


def save_new(graph, path, **outputs):
    model = onnx.load(graph.save(path, **outputs))
    model.opset_import[1].version = 5
    onnx.save(model, path)
