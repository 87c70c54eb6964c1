"""What the monitor remembers: scored rows joined with their late labels and attributes, and the windows over them."""

from wdf_monitor.state.join import Intake, join
from wdf_monitor.state.ledger import Ledger
from wdf_monitor.state.sample import Grouped, group_window
from wdf_monitor.state.window import Horizon, Window, select

__all__ = ["Grouped", "Horizon", "Intake", "Ledger", "Window", "group_window", "join", "select"]
