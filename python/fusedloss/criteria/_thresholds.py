"""Makes `X[:, j] <= threshold`, in the column's own type, the very split that was scored."""

from typing import Any

import numpy as np

from fusedloss._inputs import Array, scans
from fusedloss._inputs.arrays import BFLOAT16, Input, as_input
from fusedloss._inputs.frames import frame_columns
from fusedloss._inputs.labels import decoded, read_labels


def large_features(X: Any, matrix: Input) -> Array | None:
    """Their exact values, if float64 could round some of them together."""
    values = matrix.values
    if values.dtype.kind == "f" and (values.itemsize > 8 or isinstance(X, np.ndarray)):
        return values if values.itemsize > 8 else None
    if values.itemsize < 8 or max(map(abs, scans.ends_of(values))) < 2**53:
        return None
    if values.dtype.kind != "f":
        return values
    # The integers of a frame or a list have been rounded already, if there are floats beside them.
    exact = decoded(read_labels("X", X))
    is_rounded = exact.dtype == object and any(
        isinstance(x, int | np.integer) and abs(int(x)) > 2**53 for x in exact.flat
    )
    return exact if is_rounded else None


def _distinct(large: Array, matrix: Input, feature: int) -> tuple[Array, Array]:
    """The finite values of a feature, and the rank of each row among them or else NaN."""
    is_finite, ranks = np.isfinite(matrix.values[:, feature]), np.full(len(large), np.nan)
    values, ranks[is_finite] = np.unique(large[is_finite, feature], return_inverse=True)
    return values, ranks


def ranks_of(large: Array, matrix: Input) -> Array:
    return np.array([_distinct(large, matrix, j)[1] for j in range(large.shape[1])]).T


def value_of(large: Array, matrix: Input, feature: int, rank: float) -> Any:
    return _distinct(large, matrix, feature)[0].tolist()[int(rank)]


def threshold_of(X: Any, matrix: Input, feature: int, below: float, above: float) -> Any:
    """Midway between two neighbours, unless that would round up."""
    columns = frame_columns(X)
    dtype = (as_input("X", columns[feature][1]) if columns else matrix).values.dtype
    middle = below / 2 + above / 2
    if dtype == BFLOAT16:  # which NumPy cannot round to, so stay a whole step away
        is_clear = above - middle > max(abs(above) / 128, 2.0**-133)
    else:
        is_clear = float(np.array(middle, dtype if dtype.kind == "f" else float)) < above
    return middle if is_clear and middle >= below else below
