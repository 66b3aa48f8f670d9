"""The checked weights and label columns that every criterion takes."""

from typing import Any, NamedTuple

import numpy as np

from fusedloss._inputs import Array, domains
from fusedloss._inputs.arrays import Input
from fusedloss._inputs.errors import Search, check_rows
from fusedloss._inputs.features import read_matrix
from fusedloss._inputs.keys import Key, key_of, with_keys
from fusedloss._inputs.labels import read_column
from fusedloss._inputs.weights import checked_weights as plain_weights
from fusedloss._native import core

# A key this small is not worth a pass to drop the ranks that do not occur.
FEW_RANKS = 16


class Weights(NamedTuple):
    """The given weights are `unit` times `values`, whose squares and sums stay in range.

    One that would underflow stays above 0, so that its row still counts.
    """

    values: Array | None
    unit: float = 1.0

    def search(self) -> Search:
        return Search.of_weighted(self.values)


def checked_weights(sample_weight: object, rows: int) -> Weights:
    if rows == 0:
        raise ValueError("there are no samples")
    if sample_weight is None or core.are_ordinary_weights(sample_weight, rows):
        return Weights(sample_weight)  # type: ignore[arg-type]
    values, largest = plain_weights(sample_weight, rows)
    if values is None or core.are_ordinary_weights(values, rows):
        return Weights(values)
    return Weights(np.maximum(values / largest, (values > 0) * 2.0**-1022), largest)


def column_key(name: str, column: object, rows: int | None = None) -> Key:
    key = key_of(name, read_column(name, column), 1 << 12)
    if rows is not None:
        check_rows(name, len(key.values), "y", rows)
    return key


def check_present(name: str, key: Key, ranks: Array, weights: Weights) -> None:
    """`ranks` are those of the key that have weight."""
    if key.ranks is not None and ranks.max() == key.size - 1:
        is_missing = (key.row_ranks() == key.size - 1) & (
            True if weights.values is None else weights.values > 0
        )
        raise ValueError(f"{name}[{is_missing.argmax()}] is missing")


def checked_matrix(X: object, rows: int | None = None) -> Input:
    """Kernels see a masked feature as NaN."""
    matrix = read_matrix(X)
    if rows is not None:
        check_rows("X", matrix.shape[0], "y", rows)
    if matrix.shape[0] == 0:
        raise ValueError(f"X must have at least one row, but has shape {matrix.shape}")
    return matrix if matrix.mask is None else matrix._replace(values=matrix.floats())


class ClassMoments(NamedTuple):
    """For the classes of positive weight."""

    labels: Array
    mass: Array
    means: Array
    spreads: Array


def _unmasked(source: Input) -> Array:
    return source.values if source.mask is None else source.floats()


def plain_moments(
    y: object, x: object, less: object, weights: object, rank: int = 1
) -> ClassMoments | None:
    """Of a user's own arrays, if they are plain and valid, and `x` has that rank."""
    found = core.class_moments(y, x, less, weights, False)
    if found is None or not found[4] or found[2].ndim != rank:
        return None
    return tuple.__new__(ClassMoments, (as_labels_of(y, found[0]), *found[1:4]))


def as_labels_of(column: Any, integers: Array) -> Array:
    return integers if integers.dtype is column.dtype else integers.astype(column.dtype.type)


def class_moments(
    name: str, key: Key, source: Input, weights: Weights, less: Input | None = None
) -> ClassMoments:
    """Of `source`, or of its difference from `less`."""
    arrays = _unmasked(source), None if less is None else _unmasked(less), weights.values
    key = key.compact(FEW_RANKS + len(key.values) // 16)
    (ranks, *moments, is_finite), (key,) = with_keys(
        lambda key: core.class_moments(key, *arrays, True), key
    )
    check_present(name, key, ranks, weights)
    if not is_finite:
        for part in filter(None, [source, less]):
            weights.search().check(part, domains.FINITE)
        raise ValueError(f"{source.name} is too large to square: rescale it")
    return ClassMoments(key.labels(ranks).values, *moments)
