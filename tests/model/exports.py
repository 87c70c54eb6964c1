"""The real exports in the shared folder, each with Adult's test rows in the form that it takes."""

import json
from functools import cache

import numpy as np
from pyarrow import csv

from wdf_monitor.model import Features, load_model, tensor_width

EXPORTS = [
    *("logreg", "linear_svc", "columns_logreg", "columns_logreg_strlabels"),
    *("adaboost", "catboost", "columns_gbm", "gbm", "hist_gbm", "lightgbm_bare", "random_forest"),
    *("xgboost", "xgboost_bare", "svc_rbf", "svc_rbf_num5", "svc_rbf_proba_num5"),
    *("mlp_lbfgs", "torch_bn_gelu_dynamic", "torch_bn_gelu_legacy", "torch_relu"),
]
read_table = cache(csv.read_csv)


def features_of(model, table):
    numbers = np.column_stack([table[name].to_numpy() for name in model.numeric_names]).astype(float)
    return Features(numbers, tuple(table[it.name].to_numpy() for it in model.features if it.kind == "text"))


def load_export(shared, name, **options):
    path = shared / "models" / f"{name}.onnx"
    width = tensor_width(path)
    table = read_table(shared / "data" / ("adult_test_encoded.csv.gz" if width else "adult_test.csv.gz"))
    model = load_model(path, names=table.column_names[:width] if width else None, **options)
    rows = features_of(model, table)
    if name == "catboost":
        scaling = json.loads((shared / "models" / "catboost_scaling.json").read_text())
        rows = Features((rows.numbers - scaling["scaler_mean"]) / scaling["scaler_scale"])
    return model, rows
