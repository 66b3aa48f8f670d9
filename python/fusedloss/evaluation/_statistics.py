"""What a report keeps of each cell, in a form that merges and that float64 can always hold."""

from typing import NamedTuple

import numpy as np

from fusedloss._inputs import Array
from fusedloss._native import core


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


def standard_error(of: Statistics, kernels: list["core.Kernel"]) -> Array:
    """`kernels` has one for each loss, which knows whether its cost is a function of the mean."""
    return core.standard_errors(of, kernels).reshape(of.mean.shape)


def merge(
    parts: list[tuple[Statistics, Array]], groups: int, kernels: list["core.Kernel"]
) -> Statistics:
    """Each part comes with the places of its groups among all of them."""
    whole = Statistics(*(np.zeros((*x.shape[:-1], groups), x.dtype.type) for x in parts[0][0]))
    for part, places in parts:
        if np.isinf(part.weight).any():
            raise ValueError("cannot add reports whose weights sum to more than float64 holds")
        core.add_statistics(whole, part, places, kernels)
    return whole
