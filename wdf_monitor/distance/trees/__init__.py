"""Exact distances for tree ensembles."""

from wdf_monitor.distance.trees.engine import Trees

__all__ = ["Trees"]
