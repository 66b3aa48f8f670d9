"""A checked matrix of features, with its native design and the sums that solvers ask of it."""

import math
from typing import Any

import numpy as np

from fusedloss._inputs import Array
from fusedloss._inputs.features import as_features, check_finite, is_sparse
from fusedloss._native import core


def _design(features: Any, values: Array | None = None) -> core.Design:
    if not is_sparse(features):
        return core.DenseDesign(features)
    values = features.data if values is None else values
    rows, columns = features.shape
    return core.SparseDesign(
        values, features.indices, features.indptr, rows, columns, features.format == "csr"
    )


def _rebuilt(features: Any) -> "Matrix":
    return Matrix(as_features(features))


class Matrix:
    """In its methods, x is a row of features less `centre`, followed by 1."""

    def __init__(self, features: Any) -> None:
        self.features, self.design = features, _design(features)
        self.rows, self.columns = features.shape
        self.entries = int(features.indptr[-1]) if is_sparse(features) else features.size
        self.is_dense = isinstance(self.design, core.DenseDesign)

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuilt, (self.features,)

    def check(self, sums: Array | None) -> None:
        """Sums over the whole matrix, if there are any already, show whether it is finite."""
        with np.errstate(all="ignore"):
            if not math.isfinite((self.features.data if sums is None else sums).sum()):
                check_finite(self.features)

    def row(self, index: int) -> Array:
        """A centre that makes a constant column exactly 0, if centring costs nothing."""
        return np.array(self.features[index], float) if self.is_dense else np.zeros(self.columns)

    def moments(self, weights: Array | None, centre: Array) -> Array:
        """The weighted sums of x and of x^2."""
        if isinstance(self.design, core.DenseDesign):
            return self.design.moments(weights, centre)
        weights = np.ones(self.rows) if weights is None else weights
        squares = _design(self.features, np.square(self.features.data, dtype=float))
        first, second = (design.transposed_product(weights)[0] for design in (self.design, squares))
        shift = np.append(centre, 0)
        return np.array(
            [first - shift * first[-1], second - shift * (2 * first - shift * first[-1])]
        )

    def gram(self, weights: Array | None, centre: Array, every: int = 1) -> Array:
        """The weighted sum of x x^T. For a dense matrix, `every` thins the rows out."""
        if isinstance(self.design, core.DenseDesign):
            return self.design.gram(weights, centre, min(every, self.rows))
        weights = np.ones(self.rows) if weights is None else weights
        # Measured: from about this density, dense pieces are quicker than SciPy's sparse product.
        is_dense = self.entries > 0.05 * self.rows * self.columns
        # Ctrl-C cannot stop SciPy, so its pieces are short too.
        step = (
            (1 << 21) // self.columns
            if is_dense
            else int(3e7 / (1 + self.entries / self.rows) ** 2)
        )
        pieces = [np.s_[k : k + max(step, 1)] for k in range(0, self.rows, max(step, 1))]
        if is_dense:
            return np.asarray(
                sum(Matrix(self.features[k].toarray()).gram(weights[k], centre) for k in pieces)
            )
        gram = np.zeros((self.columns + 1, self.columns + 1))
        for k in pieces:
            part = self.features[k] if len(pieces) > 1 else self.features
            gram[:-1, :-1] += (part.T @ part.multiply(weights[k, None])).toarray()
        gram[-1] = gram[:, -1] = self.design.transposed_product(weights)[0]
        gram[:-1] -= np.outer(centre, gram[-1])
        gram[:, :-1] -= np.outer(gram[:, -1], centre)
        return gram
