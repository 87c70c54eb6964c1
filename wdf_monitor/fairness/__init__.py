"""The mathematics of a certificate, as pure functions of arrays. docs/method.md explains it.

Theorem numbers are those of "From Fragile to Certified: Wasserstein Audits of Group Fairness under Distribution
Shift" (arXiv 2509.26241).
"""

from .calibration import rows_for
from .certificate import Cell, Certificate, Conditions, LabelCoverage
from .columns import certify
from .doubts import labels_are_selective, with_doubt
from .evaluation import Study, evaluate, study
from .inputs import Calibration, Criteria, Sample
from .profile import Histogram, Profile
from .terms import DOUBTS, NOTIONS, STATUSES, Doubt, Notion, Status, needs_labels

__all__ = [
    "DOUBTS",
    "NOTIONS",
    "STATUSES",
    "Calibration",
    "Cell",
    "Certificate",
    "Conditions",
    "Criteria",
    "Doubt",
    "Histogram",
    "LabelCoverage",
    "Notion",
    "Profile",
    "Sample",
    "Status",
    "Study",
    "certify",
    "evaluate",
    "labels_are_selective",
    "needs_labels",
    "rows_for",
    "study",
    "with_doubt",
]
