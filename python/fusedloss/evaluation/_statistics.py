"""What a report keeps of each cell, in a form that merges and that float64 can always hold."""

from typing import NamedTuple

import numpy as np

from fusedloss import _core
from fusedloss._definitions.base import Array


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


def standard_error(of: Statistics, is_root: list[bool]) -> Array:
    """`is_root` says which losses are roots of means."""
    return _core.standard_errors(of, is_root).reshape(of.mean.shape)


def merge(parts: list[tuple[Statistics, Array]], groups: int, is_root: list[bool]) -> Statistics:
    """Each part comes with the places of its groups among all of them."""
    whole = Statistics(*(np.zeros((*x.shape[:-1], groups), x.dtype.type) for x in parts[0][0]))
    for part, places in parts:
        if np.isinf(part.weight).any():
            raise ValueError("cannot add reports whose weights sum to more than float64 holds")
        _core.add_statistics(whole, part, places, is_root)
    return whole
