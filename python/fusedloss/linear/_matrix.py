"""A checked matrix of features, with its native design and the sums that solvers ask of it."""

import functools
import math
from typing import Any

import numpy as np

from fusedloss._inputs import Array
from fusedloss._inputs.features import as_features, check_finite, is_sparse
from fusedloss._native import core


def _sparse_design(features: Any) -> core.SparseDesign:
    rows, columns = features.shape
    parts = features.data, features.indices, features.indptr
    return core.SparseDesign(*parts, rows, columns, features.format == "csr")


def _dense_as_sparse(runs: Array, is_by_rows: bool) -> core.SparseDesign:
    count, length = runs.shape
    kind = np.int32 if runs.size < 2**31 else np.int64
    indices, starts = (
        np.tile(np.arange(length, dtype=kind), count),
        np.arange(count + 1, dtype=kind),
    )
    rows, columns = runs.shape if is_by_rows else runs.shape[::-1]
    values = np.ascontiguousarray(runs, float).ravel()
    return core.SparseDesign(values, indices, starts * kind(length), rows, columns, is_by_rows)


def _rebuilt(features: Any) -> "Matrix":
    return Matrix(as_features(features))


class Matrix:
    """In its methods, x is a row of features less `centre`, followed by 1."""

    def __init__(self, features: Any) -> None:
        self.is_dense = not is_sparse(features)
        design = core.DenseDesign(features) if self.is_dense else _sparse_design(features)
        if isinstance(design, core.SparseDesign) and design.has_repeated_entries():
            features = features.astype(float, copy=True)
            features.has_sorted_indices = features.has_canonical_format = False
            features.sum_duplicates()
            design = _sparse_design(features := as_features(features))
        self.features, self.design = features, design
        self.rows, self.columns = features.shape
        self.entries = int(features.indptr[-1]) if is_sparse(features) else features.size

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuilt, (self.features,)

    # These may be copies, which are kept for the next fit.
    @functools.cached_property
    def by_rows(self) -> core.SparseDesign:
        if self.is_dense:
            return _dense_as_sparse(self.features, True)
        return _sparse_design(self.features.tocsr())

    @functools.cached_property
    def by_columns(self) -> core.SparseDesign:
        if self.is_dense:
            return _dense_as_sparse(self.features.T, False)
        return _sparse_design(self.features.tocsc())

    def check(self, sums: Array | None) -> None:
        """Sums over the whole matrix, if there are any already, show whether it is finite."""
        with np.errstate(all="ignore"):
            if not math.isfinite((self.features.data if sums is None else sums).sum()):
                check_finite(self.features)

    def row(self, index: int) -> Array:
        """A centre that makes a constant column exactly 0."""
        if self.is_dense:
            return np.array(self.features[index], float)
        return np.array(self.features[index : index + 1].toarray()[0], float)

    def moments(self, weights: Array | None, centre: Array) -> Array:
        """The weighted sums of x and of x^2."""
        return self.design.moments(weights, centre)

    def gram(self, weights: Array | None, centre: Array, every: int = 1) -> Array:
        """The weighted sum of x x^T. For a dense matrix, `every` thins the rows out."""
        if isinstance(self.design, core.DenseDesign):
            return self.design.gram(weights, centre, min(every, self.rows))
        weights = np.ones(self.rows) if weights is None else weights
        # Measured: from about this density, dense pieces are quicker.
        if self.entries > 0.2 * self.rows * self.columns:
            step = max((1 << 21) // self.columns, 1)
            pieces = (np.s_[k : k + step] for k in range(0, self.rows, step))
            return np.asarray(
                sum(Matrix(self.features[k].toarray()).gram(weights[k], centre) for k in pieces)
            )
        gram = np.empty((self.columns + 1, self.columns + 1))
        gram[:-1, :-1] = self.by_rows.gram(weights)
        gram[-1] = gram[:, -1] = self.design.transposed_product(weights)[0]
        gram[:-1] -= np.outer(centre, gram[-1])
        gram[:, :-1] -= np.outer(gram[:, -1], centre)
        return gram
