"""The one sentence that says why a certificate has its status."""

from .inputs import Criteria
from .tally import Tally
from .terms import Ints


class Reasons:
    """Sentences about one window. A `side` is its two sets, the one with the higher rate first."""

    def __init__(self, tally: Tally, criteria: Criteria) -> None:
        self._tally, self._criteria = tally, criteria
        self._limit = f"the limit of {criteria.epsilon:g}"
        self._shift = f"a shift within radius {criteria.radius:g}"

    def pair(self, side: Ints) -> list[str]:
        return [self._tally.groups[self._tally.sets[index][0]] for index in side]

    def violated(self, side: Ints, gap: float, gap_lower: float) -> str:
        return (
            f"{self._gap(side)} is {self._figure(gap)}, and at least {self._figure(gap_lower)} "
            f"after allowing for sampling error, which is over {self._limit}."
        )

    def insufficient(self, set_rows: Ints) -> str:
        tally, criteria = self._tally, self._criteria
        if len(tally.groups) < 2:
            found = f"only {tally.groups[0]} has been seen" if tally.groups else "none has been seen"
            return f"A gap needs two groups, and {found}."
        if criteria.reference_group not in (None, *tally.groups):
            return f"The reference group {criteria.reference_group} has no rows."
        group, label = tally.sets[set_rows.argmin()]
        fewest, short = int(set_rows.min()), int((set_rows < criteria.min_rows).sum())
        return (
            f"The group {tally.groups[group]} has {fewest:,} {'row' if fewest == 1 else 'rows'}"
            f"{'' if label is None else f' with label {label}'}, under the minimum of {criteria.min_rows:,}"
            f"{f' ({short} of the {len(set_rows)} sets compared are too small)' if short > 1 else ''}."
        )

    def within_bound(self, side: Ints, bound: float) -> str:
        calibration = self._criteria.calibration
        basis = f"At {100 * calibration.confidence:.10g}% confidence"
        if calibration.method == "fixed":
            basis = f"With alpha fixed at {calibration.alpha:g}"
        return (
            f"{basis}, {self._shift} takes no gap above "
            f"{self._figure(bound)} ({self._sets(side)}), which is within {self._limit}."
        )

    def fragile(self, side: Ints, gap: float, robust_gap: float) -> str:
        return (
            f"No observed gap is above {self._figure(gap)}, but {self._shift} takes the one {self._sets(side)} "
            f"to {self._figure(robust_gap)}, over {self._limit}."
        )

    def unconfirmed(self, side: Ints, gap: float) -> str:
        return f"{self._gap(side)} is {self._figure(gap)}, over {self._limit}, but that could be sampling error."

    def inconclusive(self, side: Ints, gap: float, bound: float, rows_needed: int | None) -> str:
        advice = f"; about {rows_needed:,} rows like these would bring it within" if rows_needed else ""
        return (
            f"No observed gap is above {self._figure(gap)}, but with sampling error and {self._shift} the one "
            f"{self._sets(side)} could be {self._figure(bound)}, over {self._limit}{advice}."
        )

    def _gap(self, side: Ints) -> str:
        return f"The gap {self._sets(side)}"

    def _sets(self, side: Ints) -> str:
        higher, lower = self.pair(side)
        label = self._tally.sets[side[0]][1]
        return f"in favour of {higher} over {lower}" + ("" if label is None else f" among rows with label {label}")

    def _figure(self, value: float) -> str:
        """Three decimals, or as many more as it takes to stay on the right side of epsilon."""
        epsilon = self._criteria.epsilon
        digits = next((n for n in range(3, 17) if (round(value, n) > epsilon) == (value > epsilon)), 17)
        return f"{value:.{digits}f}"
