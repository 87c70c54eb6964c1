"""Running an ONNX classifier, and reading its graph into forms that distances can be computed from."""

from wdf_monitor.model.classifier import Model, load_model, tensor_width
from wdf_monitor.model.features import Feature, Features

__all__ = ["Feature", "Features", "Model", "load_model", "tensor_width"]
