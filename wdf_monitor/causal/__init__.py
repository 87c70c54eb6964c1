"""Causal fairness under a linear structural model. Only a configuration with a `causal` section imports this."""

from wdf_monitor.causal.fitting import fit_structure
from wdf_monitor.causal.measures import LOSSES, dual_norm, worst_case_loss
from wdf_monitor.causal.structure import Structure

__all__ = ["LOSSES", "Structure", "dual_norm", "fit_structure", "worst_case_loss"]
