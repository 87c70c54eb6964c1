"""Proven distances for dense networks. numba is loaded only once a graph has been read as one."""

from wdf_monitor.distance.network.engine import Network

__all__ = ["Network"]
