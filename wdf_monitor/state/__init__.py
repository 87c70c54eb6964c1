"""What the monitor remembers: scored rows joined with their late labels and attributes, and the windows over them."""

from wdf_monitor.state.ledger import Intake, Ledger
from wdf_monitor.state.sample import Grouped, group_window
from wdf_monitor.state.window import Horizon, Window, needed, select

__all__ = ["Grouped", "Horizon", "Intake", "Ledger", "Window", "group_window", "needed", "select"]
