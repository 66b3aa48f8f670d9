"""The inverse links in plain NumPy."""

from collections.abc import Callable

import numpy as np

from fusedloss._definitions.base import Array, Loss
from fusedloss._definitions.links import check_scores
from fusedloss._inputs import Input


def sigmoid(z: Array) -> Array:
    e = np.exp(-np.abs(z))
    return np.where(z >= 0, 1, e) / (1 + e)  # type: ignore[no-any-return]


def softmax(z: Array) -> Array:
    z = np.ascontiguousarray(z)  # or NumPy would not sum the rows pairwise
    peak = z.max(axis=-1, keepdims=True)
    e = np.exp(np.where(z == peak, 0, z - peak) if np.isinf(peak).any() else z - peak)
    return e / e.sum(axis=-1, keepdims=True)  # type: ignore[no-any-return]


_FUNCTIONS: dict[str, Callable[[Array], Array]] = {
    "softmax": softmax,
    "sigmoid": sigmoid,
    "double sigmoid": lambda z: sigmoid(2 * z),
    "ramp": lambda z: (z.clip(-1, 1) + 1) / 2,
    "exp": np.exp,
    "identity": np.asarray,
}


class Linked(Loss):
    def _linked(self, link: str, z: Input) -> Array:
        check_scores(link, z)
        is_single = z.values.itemsize <= 4 and z.values.dtype.kind in "fV"
        with np.errstate(all="ignore"):
            return np.array(_FUNCTIONS[link](z.floats()), np.float32 if is_single else np.float64)
