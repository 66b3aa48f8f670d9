"""What a report keeps of each cell, in a form that merges and that float64 can always hold."""

from typing import Any, NamedTuple

import numpy as np

from fusedloss._definitions.base import Array
from fusedloss._range import in_enough_range


class Statistics(NamedTuple):
    """See `Statistics` in csrc/evaluation/evaluation.hpp. An empty cell holds zeros.

    Each array broadcasts to (models, losses, groups).
    """

    omitted: Array
    count: Array  # type: ignore[assignment]
    weight: Array
    concentration: Array
    total: Array
    mean: Array
    centre: Array
    deviation: Array

    def placed(self, index: Any, groups: int) -> "Statistics":
        """The same, at `index` among more groups."""
        if isinstance(index, slice):
            return self
        arrays = [np.zeros((*part.shape[:-1], groups), part.dtype) for part in self]
        for array, part in zip(arrays, self, strict=True):
            array[..., index] = part
        return Statistics(*arrays)


def standard_error(of: Statistics, roots: list[int]) -> Array:
    """`roots` lists the losses that are roots of means, which need the delta method."""
    with np.errstate(all="ignore"):
        tilt = of.centre - of.mean  # is 0 without weights
        scatter = np.hypot(of.deviation, tilt) if tilt.any() else of.deviation.copy()
        if roots:
            root, centre, deviation = (x[:, roots] for x in (of.mean, of.centre, of.deviation))
            relative = np.hypot((deviation / root) ** 2, (centre / root) ** 2 - 1)
            scatter[:, roots] = np.where(root == 0, 0, relative * root / 2)
        factor = np.where(
            of.count > 1, np.sqrt(of.count / (of.count - 1)) * of.concentration, np.nan
        )
        return np.where(np.isfinite(of.mean), scatter * factor, np.nan)


def merge(a: Statistics, b: Statistics, roots: list[int]) -> Statistics:
    """Of the same groups. The moments combine as in Chan, Golub and LeVeque (1979)."""
    if np.isinf(a.weight).any() or np.isinf(b.weight).any():
        raise ValueError("cannot add reports whose weights sum to more than float64 holds")

    def compute(dtype: type) -> list[Any]:
        def unrooted(part: Statistics) -> list[Array]:
            arrays: list[Array] = [
                x.astype(dtype, copy=bool(roots)) for x in (part.mean, part.centre, part.deviation)
            ]
            for array in arrays if roots else []:
                array[:, roots] **= 2
            return arrays

        (mean_a, centre_a, deviation_a), (mean_b, centre_b, deviation_b) = unrooted(a), unrooted(b)
        weight: Array = a.weight.astype(dtype) + b.weight
        divisor = np.where(weight > 0, weight, 1)
        squares_a, squares_b = ((x.concentration * (x.weight / divisor)) ** 2 for x in (a, b))
        squares = squares_a + squares_b
        stay, pull = (x / np.where(squares > 0, squares, 1) for x in (squares_a, squares_b))
        distance = centre_b - centre_a
        moments = [
            (mean_a * a.weight + mean_b * b.weight) / divisor,
            np.where(pull > stay, centre_b - stay * distance, centre_a + pull * distance),
            np.sqrt(stay * deviation_a**2 + pull * deviation_b**2 + stay * pull * distance**2),
        ]
        # Where it can be had, the mean comes from the totals, so that it does not drift.
        is_normal = np.isfinite(total) & (np.abs(total) > 2.0**-900)
        np.divide(total, divisor, out=moments[0], where=is_normal)
        for array in moments if roots else []:
            array[:, roots] = np.sqrt(np.abs(array[:, roots]))
        return [weight, np.sqrt(squares), *moments]

    with np.errstate(all="ignore"):
        total = a.total + b.total
        weight, concentration, *moments = (
            np.asarray(x, np.float64) for x in in_enough_range(compute)
        )
    return Statistics(
        a.omitted + b.omitted, a.count + b.count, weight, concentration, total, *moments
    )
