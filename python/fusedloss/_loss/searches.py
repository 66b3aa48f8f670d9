"""The searches behind a best constant: for a quantile, a slope's zero, and the lowest well."""

import heapq
import math
from collections.abc import Callable

import numpy as np

from fusedloss._inputs import Array

_SAMPLE = 8192
_ROUNDING = 1 + np.array([-1e-15, 1e-15])


def quantile(values: Array, weight: Array | None, level: float) -> float:
    """The midpoint, where the weight below a gap is exactly the level's share."""
    if weight is None:
        # A place within rounding of a whole number lies in the gap between two values.
        place, last = level * len(values), len(values) - 1
        low = min(max(int(place * (1 - 1e-15)), 0), last)
        high = min(max(int(place * (1 + 1e-15)), 0), last)
        parted = values.copy()
        parted.partition(high)
        ends = parted.item(high) if low == high else parted[:high].max(), parted.item(high)
    else:
        values, weight = _narrowed(values, weight, level)
        order = values.argsort()
        below = weight[order].cumsum(dtype=np.longdouble)
        places = below[:-1].searchsorted(level * below[-1] * _ROUNDING)
        ends = tuple(values[order[places]].tolist())
    return float(ends[0] if ends[0] == ends[1] else ends[0] / 2 + ends[1] / 2)


def _narrowed(values: Array, weight: Array, level: float) -> tuple[Array, Array]:
    """Fewer values with the same quantile: each tail becomes one. A sample says where to cut."""
    step = len(values) // _SAMPLE
    if step < 4 or not weight[::step].any():
        return values, weight
    low, high = (quantile(values[::step], weight[::step], level + side) for side in (-0.03, 0.03))
    is_low, is_high = values < low, values > high
    (middle,) = (is_low == is_high).nonzero()
    kept = weight[middle]
    below, above = (weight * is_low).sum(), (weight * is_high).sum()
    total = below + kept.sum() + above
    if not below * (1 + 1e-9) < level * total < (total - above) * (1 - 1e-9):
        return values, weight
    return np.append(values[middle], [-np.inf, np.inf]), np.append(kept, [below, above])


def zero_of(slope: Callable[[float], tuple[float, float]], point: float, reach: float) -> float:
    """Of a rising function: Newton's steps, kept inside a bracket that they narrow."""
    low, high, last_step = -math.inf, math.inf, math.inf
    while (terms := slope(point))[0] != 0:
        value, rise = terms
        low, high = (point, high) if value < 0 else (low, point)
        step = -value / rise if rise > 0 else math.inf
        if point + step == point:
            break
        if not (low < point + step < high and abs(step) <= min(last_step / 2, reach)):
            is_bracketed = math.isfinite(high - low)
            step = low / 2 + high / 2 - point if is_bracketed else math.copysign(reach, -value)
            reach *= 1 if is_bracketed else 2
        if not low < point + step < high:
            break
        point, last_step = point + step, abs(step)

    def edge(outward: float) -> float:
        """Of the interval around the point where the function is 0. Infinite if it has none."""
        inside, distance = point, 1e-7 * reach
        while slope(point + outward * distance)[0] == 0:
            if distance > 1e12 * reach:
                return outward * math.inf
            inside, distance = point + outward * distance, 30 * distance
        outside = point + outward * distance
        while inside != point and abs(outside - inside) > 1e-15 * max(abs(inside), reach):
            middle = inside / 2 + outside / 2
            inside, outside = (middle, outside) if slope(middle)[0] == 0 else (inside, middle)
        return inside

    ends = [end for end in (edge(-1), edge(1)) if math.isfinite(end)] or [point]
    return ends[0] / 2 + ends[-1] / 2


def lowest_of(
    cost: Callable[[float], float],
    bounds: Callable[[float, float], tuple[float, float]],
    low: float,
    high: float,
    typical: Array,
) -> tuple[float, float]:
    """A point whose cost is within 1e-10 of the lowest, relative, and a distance to polish within.

    It halves intervals, and drops those that cannot hold a lower cost. `bounds` gives a floor for
    the cost in an interval, and a ceiling for its Hessian, which limits how far the cost can sag.
    Far from the `typical` points it halves the exponent, so that a sentinel costs few steps.
    """
    centre = quantile(typical, None, 0.5)
    unit = quantile(np.abs(typical - centre), None, 0.5) or 1.0

    def middle_of(left: float, right: float) -> float:
        far = max(left - centre, right - centre, key=abs)
        near = max(left - centre, centre - right, unit)
        point = centre + math.copysign(math.sqrt(abs(far)) * math.sqrt(near), far)
        return point if abs(far) > 16 * near and left < point < right else left / 2 + right / 2

    costs = {low: cost(low), high: cost(high)}
    best, reach = min(costs, key=costs.__getitem__), 0.0
    intervals = [(0.0, low, high)]
    while intervals and intervals[0][0] < costs[best] * (1 - 1e-10):
        _, left, right = heapq.heappop(intervals)
        if not left < (middle := middle_of(left, right)) < right:
            continue
        costs[middle] = cost(middle)
        best = middle if costs[middle] < costs[best] else best
        reach = min(middle - left, right - middle) if best in (left, middle, right) else reach
        for a, b in (left, middle), (middle, right):
            floor, hessian = bounds(a, b)
            sag = max(hessian, 1e-300) * (b - a) * (b - a) / 8
            heapq.heappush(intervals, (max(floor, min(costs[a], costs[b]) - sag), a, b))
    return best, reach
