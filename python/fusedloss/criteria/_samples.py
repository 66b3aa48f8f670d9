"""The checked weights and label columns that every criterion takes."""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from fusedloss import _core
from fusedloss._arguments import check_weight
from fusedloss._definitions import domains
from fusedloss._definitions.base import Array
from fusedloss._definitions.objective import mean_of_nothing
from fusedloss._faults import Search
from fusedloss._inputs import Input, as_input, plain
from fusedloss._kernels import average
from fusedloss.evaluation._keys import Key, key_of

Result = TypeVar("Result")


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
    values = plain((source if source.shape else source.spread((rows,))).floats())
    try:
        mean = average(values, None, domains.NON_NEGATIVE)
    except _core.InvalidInput:
        Search().check(source, domains.NON_NEGATIVE)
        raise
    if 1e-50 < mean < 1e40:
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
    tried = list(keys)
    if (result := run(*tried)) is None:
        tried = [key.settled() for key in keys]
        result = run(*tried)
    if result is not None:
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


def _as_matrix(source: Input) -> Array:
    return (source.values if source.mask is None else source.floats()).reshape(source.shape[0], -1)


def class_moments(
    name: str, key: Key, source: Input, weights: Weights, less: Input | None = None
) -> ClassMoments:
    """Of `source`, or of its difference from `less`."""
    arrays = _as_matrix(source), None if less is None else _as_matrix(less), weights.values
    moments, (key,) = with_keys(lambda key: _core.class_moments(key, *arrays), key)
    check_present(name, key, moments[:, 0], weights)
    if not np.isfinite(moments).all():
        for part in filter(None, [source, less]):
            weights.search().check(part, domains.FINITE)
        raise ValueError(f"{source.name} is too large to square: rescale it")
    (ranks,) = moments[:, 0].nonzero()
    moments, middle = moments[ranks], moments.shape[1] // 2 + 1
    return ClassMoments(
        labels_of(key, ranks), moments[:, 0], moments[:, 1:middle], moments[:, middle:]
    )
