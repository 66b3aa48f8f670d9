"""Makes `X[:, j] <= threshold`, in the column's own type, the very split that was scored."""

from typing import Any

import numpy as np

from fusedloss._inputs import Array, scans
from fusedloss._inputs.arrays import BFLOAT16, Input, as_input
from fusedloss._inputs.frames import frame_columns


def _is_beyond_float64(values: Array) -> bool:
    if values.dtype.kind == "f":
        return values.itemsize > 8
    return values.itemsize == 8 and max(map(abs, scans.ends_of(values))) >= 2**53


def exact_features(matrix: Input) -> Array:
    """The features, or their ranks where float64 would round some of them together."""
    values = matrix.values
    if not _is_beyond_float64(values):
        return values
    ranks = np.array([np.unique(column, return_inverse=True)[1] for column in values.T]).T
    return np.where(np.isfinite(values), ranks, np.nan)


def threshold_of(X: Any, matrix: Input, feature: int, below: float, above: float) -> Any:
    """Midway between two neighbours among those features, unless that would round up."""
    if _is_beyond_float64(matrix.values):
        return np.unique(matrix.values[:, feature])[int(below)].item()
    columns = frame_columns(X)
    dtype = (as_input("X", columns[feature][1]) if columns else matrix).values.dtype
    middle = below / 2 + above / 2
    if dtype == BFLOAT16:  # which NumPy cannot round to, so stay a whole step away
        is_clear = above - middle > max(abs(above) / 128, 2.0**-133)
    else:
        is_clear = float(np.array(middle, dtype if dtype.kind == "f" else float)) < above
    return middle if is_clear and middle >= below else below
