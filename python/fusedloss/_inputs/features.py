"""Checks a matrix of features, and gives it a form that needs no further copy."""

import sys
from typing import Any

import numpy as np

from fusedloss._inputs import domains
from fusedloss._inputs.arrays import Input, as_input
from fusedloss._inputs.errors import Search, WrongTypeError
from fusedloss._inputs.frames import first_categorical


def is_sparse(given: object) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(given))


def refuse_categories(X: object) -> None:
    if name := first_categorical(X):
        raise WrongTypeError(
            f"X[{name}] is categorical, and its categories are not amounts: give each a "
            "column, with pandas.get_dummies or scikit-learn's OneHotEncoder, or else cast the "
            "column to numbers"
        )


def read_matrix(X: object) -> Input:
    if type(X) is not np.ndarray:
        refuse_categories(X)
    return _with_columns(as_input("X", X))  # type: ignore[no-any-return]


def _with_columns(X: Any) -> Any:
    if len(shape := X.shape) != 2 or shape[1] == 0:
        raise ValueError(
            f"X must have a row for each sample and at least one column, but has shape {shape}"
        )
    return X


def as_features(X: Any) -> Any:
    """An ndarray, or a CSR or CSC matrix, of floats. `check_finite` is left to the caller."""
    if is_sparse(X):
        return _as_compressed(_with_columns(X))
    features = read_matrix(X)
    values = features.values
    if features.mask is None and values.dtype.char in "fd":
        return values
    if features.mask is not None:
        Search().check(features, domains.FINITE)
    return (
        values.astype(np.float32)
        if values.itemsize <= 2 and values.dtype.kind != "V"
        else features.floats()
    )


def check_finite(features: Any) -> None:
    if not is_sparse(features):
        Search().check(Input("X", features), domains.FINITE)
        return

    def locate(entry: tuple[int, ...]) -> str:
        run = int(np.searchsorted(features.indptr, entry[0], "right")) - 1
        index = features.indices[entry[0]]
        return f"X[{run}, {index}]" if features.format == "csr" else f"X[{index}, {run}]"

    Search().check(Input("X", features.data, None, locate), domains.FINITE)


def _as_compressed(X: Any) -> Any:
    if X.dtype.kind not in "biuf":
        raise TypeError(f"X must hold real numbers, not {X.dtype}")
    if X.format not in ("csr", "csc"):
        # SciPy converts without checking indices, so any that were set by hand are checked first.
        try:
            if X.format == "bsr":
                X.check_format()
            coordinates = X.tocoo()
            X = type(coordinates)(
                (coordinates.data, (coordinates.row, coordinates.col)), X.shape
            ).tocsr()
        except ValueError as error:
            raise ValueError(f"X is a malformed sparse matrix: {error}") from None
    _check_structure(X)
    # SciPy's own operations need one type of index, and no spare room after the last entry.
    entries = int(X.indptr[-1])
    is_narrow = X.indices.dtype == np.int32 and max(entries, *X.shape) < 2**31
    index_type = np.int32 if is_narrow else np.int64
    parts: dict[str, Any] = {
        "data": (X.data[:entries], np.float32 if X.dtype == np.float32 else np.float64),
        "indices": (X.indices[:entries], index_type),
        "indptr": (X.indptr, index_type),
    }
    # A matrix of its own keeps the checked arrays, whatever the caller assigns to theirs.
    features = type(X)(X.shape)
    for name, (array, dtype) in parts.items():
        setattr(features, name, np.require(array, dtype, ["C", "A", "E"]))
    return features


def _check_structure(X: Any) -> None:
    def malformed(cause: str) -> ValueError:
        return ValueError(f"X is a malformed sparse matrix: {cause}")

    runs, length = X.shape if X.format == "csr" else X.shape[::-1]
    starts, indices = X.indptr, X.indices
    if any(part.ndim != 1 for part in (starts, indices, X.data)) or not {
        starts.dtype.kind,
        indices.dtype.kind,
    } <= {"i", "u"}:
        raise malformed("data, indices and indptr must be vectors, and the last two of integers")
    if len(starts) != runs + 1 or starts[0] != 0:
        raise malformed(f"indptr must have {runs + 1} entries and start at 0")
    if (falls := starts[1:] < starts[:-1]).any():
        raise malformed(f"indptr[{falls.argmax() + 1}] is below the entry before it")
    if starts[-1] > min(len(indices), len(X.data)):
        raise malformed(f"indptr ends at {starts[-1]}, beyond the indices or the data")
    used = indices[: starts[-1]]
    if len(used) and (used.min() < 0 or used.max() >= length):
        entry = ((used < 0) | (used >= length)).argmax()
        raise malformed(f"indices[{entry}] is {used[entry]}, but must be from 0 to {length - 1}")
