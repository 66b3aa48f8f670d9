"""The inverse links in plain NumPy."""

from collections.abc import Callable

import numpy as np

from fusedloss._inputs import Array
from fusedloss._inputs.arrays import Input
from fusedloss._loss.links import Link, check_scores


def sigmoid(z: Array) -> Array:
    e = np.exp(-np.abs(z))
    return np.where(z >= 0, 1, e) / (1 + e)  # type: ignore[no-any-return]


def softmax(z: Array) -> Array:
    z = np.ascontiguousarray(z)  # or NumPy would not sum the rows pairwise
    peak = z.max(axis=-1, keepdims=True)
    e = np.exp(np.where(z == peak, 0, z - peak) if np.isinf(peak).any() else z - peak)
    return e / e.sum(axis=-1, keepdims=True)  # type: ignore[no-any-return]


_FUNCTIONS: dict[str, Callable[..., Array]] = {
    "Softmax": softmax,
    "Sigmoid": lambda z, rate: sigmoid(rate * z),
    "Ramp": lambda z: (z.clip(-1, 1) + 1) / 2,
    "Exp": np.exp,
    "Identity": np.asarray,
}


def linked(link: Link, z: Input) -> Array:
    check_scores(link, z)
    name, *parameters = link.formula
    is_single = z.values.itemsize <= 4 and z.values.dtype.kind in "fV"
    with np.errstate(all="ignore"):
        means = _FUNCTIONS[name](z.floats(), *parameters)
        return np.array(means, np.float32 if is_single else np.float64)
