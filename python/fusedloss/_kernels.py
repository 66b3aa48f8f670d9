"""The formulas of the C++ catalogue that are not losses: means, links and penalties.

They take checked arrays, and raise `_core.InvalidInput` for a value outside their domain.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from fusedloss import _runtime  # noqa: F401  (sets the extension up)

# isort: split
from fusedloss import _core
from fusedloss._definitions import domains
from fusedloss._definitions.base import LEAST_CURVATURE, Array
from fusedloss._definitions.domains import Domain
from fusedloss._inputs import Input

NO_MASKS = (None, None, None)


class Shaping(NamedTuple):
    """See `Shaping` in csrc/losses/formula.hpp."""

    scale: float = 1.0
    floor: float = LEAST_CURVATURE
    cap: float = math.inf


EXACT = Shaping(floor=0.0)


@functools.lru_cache(256)
def kernel_of(
    name: str, first: float = 0.0, second: float = 0.0, domain: Domain = domains.FINITE
) -> "_core.Kernel":
    return _core.pointwise_kernel(name, (first, second), domains.NUMBER[:2], domain[:2], (), EXACT)


@functools.lru_cache(64)
def deviation_within(domain: Domain) -> "_core.Kernel":
    """Its quick test has bounds that float32 holds. What fails that meets the domain itself."""
    lowest = -math.inf if domain.lowest < -1 else 0.0 if domain.lowest <= 0 else 2.0**-60
    return kernel_of(
        "Deviation", lowest, math.inf if domain.highest > 1 else domain.highest, domain
    )


def repeated(item: Array, shape: tuple[int, ...]) -> Array:
    """`np.broadcast_to` for a contiguous number or row, in a tenth of the time."""
    strides = (0,) * (len(shape) - item.ndim) + item.strides
    return np.ndarray(shape, item.dtype, item, 0, strides)


_ZERO, _FALSE = np.zeros(()), np.zeros((), bool)


def average(values: Array, weight: Array | None = None, domain: Domain = domains.FINITE) -> float:
    """In float64."""
    zeros = repeated(_ZERO, values.shape)
    return deviation_within(domain)(0, zeros, values, weight, "mean", None, NO_MASKS)  # type: ignore[no-any-return]


_LINKS = {
    "identity": kernel_of("Identity", domain=domains.NUMBER),
    "exp": kernel_of("Exp", domain=domains.NUMBER),
    "sigmoid": kernel_of("Sigmoid", 1.0, domain=domains.NUMBER),
    "double sigmoid": kernel_of("Sigmoid", 2.0, domain=domains.NUMBER),
    "ramp": kernel_of("Ramp", domain=domains.NUMBER),
}
_SOFTMAX = _core.multiclass_kernel("Softmax", 0.0, (), None, False, EXACT)


def linked(link: str, z: Input) -> Any:
    values, masks = z.values, (None, z.mask, None)
    if link == "softmax":
        return _SOFTMAX(1, repeated(_FALSE, z.shape[:-1]), values, None, "sum", None, masks)[1]
    return _LINKS[link](0, values, values, None, "none", None, masks)
