"""Drafting a configuration from a model and a sample of its log."""

from wdf_monitor.drafting.survey import survey
from wdf_monitor.drafting.text import write_config

__all__ = ["survey", "write_config"]
