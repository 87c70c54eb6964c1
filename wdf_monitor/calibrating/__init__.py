"""A radius and a window for each certificate, from a historical log. docs/calibrate.md explains it."""

from wdf_monitor.calibrating.advice import Advice, advise
from wdf_monitor.calibrating.history import Size, parse_size
from wdf_monitor.calibrating.text import printable, write_advice

__all__ = ["Advice", "Size", "advise", "parse_size", "printable", "write_advice"]
