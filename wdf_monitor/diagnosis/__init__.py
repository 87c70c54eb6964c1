"""Beside the certificate: drift from a baseline, change detection, and the worst shift in the features' own units."""

from wdf_monitor.diagnosis.examining import Diagnosis
from wdf_monitor.diagnosis.view import View

__all__ = ["Diagnosis", "View"]
