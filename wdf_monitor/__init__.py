"""Certify that a deployed model is fair, and stays fair if its data drifts."""

import os

# onnxruntime reads this when it is imported, and reports usage to its makers unless it is set.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
