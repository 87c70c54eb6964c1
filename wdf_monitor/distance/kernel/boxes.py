"""The geometry of a box of steps, given as [2, features], against a ball and a half-space."""

import math

from wdf_monitor.arrays import Array
from wdf_monitor.distance.compiling import inner

#: A lower norm is replaced by this one, in which no step is longer and the powers below stay within range.
LEAST_NORM = 1.01
LOW, HIGH = 0, 1
#: A step this close to a whole number of units counts as one.
WHOLE = 1e-6


@inner
def length(step: Array, norm: float) -> float:
    largest = total = 0.0
    for value in step:
        largest = max(largest, abs(value))
        total += value * value
    if norm == 2:
        return math.sqrt(total)
    if math.isinf(norm) or largest == 0:
        return largest
    total = 0.0
    for value in step:
        total += (abs(value) / largest) ** norm
    return float(largest * total ** (1 / norm))


@inner
def project(box: Array, slope: Array, level: float, norm: float, pace: Array, step: Array) -> bool:
    """Sets `step` to the box's shortest with `slope @ step <= level`. False if there is none.

    That step lies on a path that leaves the origin downhill, each feature at its own pace and held inside the box.
    The path is straight until a feature enters or leaves its range, so it is followed a piece at a time.
    """
    width, steepest, time = len(step), 1e-300, 0.0
    for feature in range(width):
        steepest = max(steepest, abs(slope[feature]))
    for feature in range(width):
        share = abs(slope[feature]) / steepest
        share = share if norm == 2 else share ** (1 / (norm - 1))
        pace[feature] = -math.copysign(max(share, 1e-250), slope[feature]) if slope[feature] else 0.0
    while True:
        excess, descent, until = -level, 0.0, math.inf
        for feature in range(width):
            step[feature] = min(max(time * pace[feature], box[LOW, feature]), box[HIGH, feature])
            excess += slope[feature] * step[feature]
            if pace[feature]:
                one, other = box[LOW, feature] / pace[feature], box[HIGH, feature] / pace[feature]
                if time < min(one, other):
                    until = min(until, min(one, other))
                elif time < max(one, other):
                    until = min(until, max(one, other))
                    descent -= slope[feature] * pace[feature]
        if not excess > 0:
            return True
        if descent > 0 and time + excess / descent <= until:
            time, level = time + excess / descent, math.inf
        elif math.isinf(until):
            return False
        else:
            time = until


@inner
def confine(box: Array, feature: int, low: float, high: float, unit: float) -> bool:
    """Narrows a feature's range, to whole units if it has any. False if nothing is left."""
    low, high = max(box[LOW, feature], low), min(box[HIGH, feature], high)
    if unit:
        low, high = unit * -((-low / unit + WHOLE) // 1), unit * ((high / unit + WHOLE) // 1)
    box[LOW, feature], box[HIGH, feature] = low, high
    return low <= high


@inner
def narrow(box: Array, slope: Array, level: float, step: Array, radius: float, lattice: Array) -> bool:
    """Cuts off what is outside the half-space, or over `radius` from `step` in any feature. False if that is all."""
    spare = level
    for feature in range(len(step)):
        spare -= min(slope[feature] * box[LOW, feature], slope[feature] * box[HIGH, feature])
    for feature in range(len(step)):
        low, high = step[feature] - radius, step[feature] + radius
        if slope[feature] > 0:
            high = min(high, box[LOW, feature] + spare / slope[feature])
        elif slope[feature] < 0:
            low = max(low, box[HIGH, feature] + spare / slope[feature])
        if not confine(box, feature, low, high, lattice[feature]):
            return False
    return True


@inner
def within_ball(box: Array, radius: float, centre: Array, parts: Array) -> float:
    """Bounds a weighted sum of squared offsets from `centre`, over the part of the box within `radius` in norm 2.

    `parts` are its terms at the box's farthest corner. Any price on the ball gives a bound; each weight is tried.
    """
    best, outside = 0.0, -radius * radius
    for feature in range(len(parts)):
        best += parts[feature]
        outside += max(box[LOW, feature] ** 2, box[HIGH, feature] ** 2)
        away = max(box[HIGH, feature] - centre[feature], centre[feature] - box[LOW, feature])
        parts[feature] = parts[feature] / away**2 if away > 0 else 0.0
    for price in parts if outside > 0 else parts[:0]:
        total = price * radius * radius
        for feature in range(len(parts)):
            weight, middle, low, high = parts[feature], centre[feature], box[LOW, feature], box[HIGH, feature]
            if weight < price:
                low = high = min(max(weight * middle / (weight - price), low), high)
            total += max(weight * (low - middle) ** 2 - price * low**2, weight * (high - middle) ** 2 - price * high**2)
        best = min(best, total)
    return max(best, 0.0)
