"""The checked weights and label columns that every criterion takes."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fusedloss import _core, losses
from fusedloss._arguments import check_weight
from fusedloss._definitions import domains
from fusedloss._definitions.base import Array
from fusedloss._definitions.objective import mean_of_nothing
from fusedloss._faults import Search
from fusedloss._inputs import Input, as_input
from fusedloss.evaluation._keys import Key, key_of

Result = TypeVar("Result")
_ABSOLUTE = losses.AbsoluteError()


class Weights(NamedTuple):
    """The given weights are `unit` times `values`, whose squares and sums stay in range."""

    values: Array | None
    unit: float = 1.0

    def search(self) -> Search:
        if self.values is None:
            return Search()
        return Search((Input("sample_weight", self.values), lambda weight: weight > 0))


def checked_weights(sample_weight: object, rows: int) -> Weights:
    if rows == 0:
        raise ValueError("there are no samples")
    if (source := check_weight(sample_weight, (rows,))) is None:
        return Weights(None)
    values = np.require(source.spread((rows,)).floats(), None, ["C", "A"])
    try:
        # One pass of a loss checks them all, and finds their size.
        total = _ABSOLUTE(values, np.broadcast_to(0.0, rows), sample_weight=values, reduction="sum")
    except ValueError:
        Search().check(source, domains.NON_NEGATIVE)
        raise
    if 1e-100 < total < 1e100:
        return Weights(values)
    if (largest := float(values.max())) == 0:
        raise mean_of_nothing()
    return Weights(values / largest, largest)


def column_key(name: str, column: object, rows: int | None = None) -> Key:
    key = key_of(name, column, 1 << 12)
    if rows is not None and len(key.values) != rows:
        raise ValueError(f"{name} has {len(key.values)} rows but y has {rows}")
    return key


def with_keys(run: Callable[..., Result | None], *keys: Key) -> tuple[Result, list[Key]]:
    """Runs again on exact ranges, if a key leaves the one that was guessed."""
    for attempt in (lambda key: key), Key.settled:
        tried = list(map(attempt, keys))
        if (result := run(*tried)) is not None:
            return result, tried
    raise ValueError("a category code is out of range")


def labels_of(key: Key, ranks: Array) -> Array:
    values = key.labels(ranks)[0].values
    is_text = values.dtype == object and all(isinstance(label, str) for label in values)
    return values.astype(str) if is_text else values


def check_present(name: str, key: Key, mass: Array, weights: Weights) -> None:
    """`mass` is the weight of each of the key's ranks."""
    if key.ranks is not None and mass[-1] > 0:
        is_missing = (key.row_ranks() == key.size - 1) & (
            True if weights.values is None else weights.values > 0
        )
        raise ValueError(f"{name}[{is_missing.argmax()}] is missing")


def checked_matrix(X: object, rows: int | None = None) -> Input:
    """Kernels see a masked feature as NaN."""
    matrix = as_input("X", X)
    if len(matrix.shape) != 2 or math.prod(matrix.shape) == 0:
        raise ValueError(
            f"X must have at least one row and one column, but has shape {matrix.shape}"
        )
    if rows is not None and matrix.shape[0] != rows:
        raise ValueError(f"X has {matrix.shape[0]} rows but y has {rows}")
    return matrix if matrix.mask is None else matrix._replace(values=matrix.floats())


class ClassMoments(NamedTuple):
    """For the classes of positive weight."""

    labels: Array
    mass: Array
    means: Array
    spreads: Array


def class_moments(name: str, key: Key, source: Input, weights: Weights) -> ClassMoments:
    matrix: Any = source.values if source.mask is None else source.floats()
    matrix = matrix.reshape(len(matrix), -1)
    moments, (key,) = with_keys(lambda key: _core.class_moments(key, matrix, weights.values), key)
    check_present(name, key, moments[:, 0], weights)
    if not np.isfinite(moments).all():
        weights.search().check(source, domains.FINITE)
        raise ValueError(f"{source.name} is too large to square: rescale it")
    ranks = np.flatnonzero(moments[:, 0])
    return ClassMoments(
        labels_of(key, ranks), moments[ranks, 0], *np.split(moments[ranks, 1:], 2, axis=1)
    )
