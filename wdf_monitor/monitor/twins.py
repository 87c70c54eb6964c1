"""The causal figures of a report. Without a `causal` section nothing is imported or computed for them."""

from collections.abc import Iterable

import numpy as np

from wdf_monitor.config import Config
from wdf_monitor.findings import CausalFigures
from wdf_monitor.monitor.evaluation import missing_positive_label
from wdf_monitor.scored import TWIN_COLUMNS, UNKNOWN
from wdf_monitor.state import Ledger, Window


def twin_figures(config: Config, ledger: Ledger, windows: Iterable[Window]) -> CausalFigures | None:
    if not config.causal:
        return None
    from wdf_monitor.causal.figures import causal_figures

    held = np.zeros(len(ledger.rows), bool)
    for window in windows:
        held[window.rows] |= window.inside
    label = ledger.rows["label"][held]
    if missing_positive_label(config, ledger):  # every row would count as undeserving
        label[:] = UNKNOWN
    return causal_figures(config, {name: ledger.rows[name][held] for name in TWIN_COLUMNS}, label)
