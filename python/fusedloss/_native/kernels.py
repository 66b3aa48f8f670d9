"""The formulas of the C++ catalogue that are not losses: means, links and penalties.

They take checked arrays, and raise `core.InvalidInput` for a value outside their domain.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from fusedloss._inputs import Array
from fusedloss._inputs.arrays import repeated
from fusedloss._inputs.domains import FINITE, NUMBER, Domain
from fusedloss._loss.base import LEAST_CURVATURE
from fusedloss._loss.links import SOFTMAX, Link, check_scores, read_scores
from fusedloss._native import core

# The name of a formula in csrc/formulas, followed by its parameters.
Formula = tuple[Any, ...]


class Shaping(NamedTuple):
    """See `Shaping` in csrc/formulas/formula.hpp."""

    scale: float = 1.0
    floor: float = LEAST_CURVATURE
    cap: float = math.inf


@functools.lru_cache(256)
def kernel_of(name: str, *parameters: float, domain: Domain = FINITE) -> "core.Kernel":
    return core.pointwise_kernel(name, parameters, NUMBER[:2], domain[:2], (), None)


@functools.lru_cache(64)
def deviation_within(domain: Domain) -> "core.Kernel":
    """Its quick test has bounds that float32 holds. What fails that meets the domain itself."""
    lowest = -math.inf if domain.lowest < -1 else 0.0 if domain.lowest <= 0 else 2.0**-60
    highest = math.inf if domain.highest > 1 else domain.highest
    return kernel_of("Deviation", lowest, highest, domain=domain)


_ZERO, _FALSE = np.zeros(()), np.zeros((), bool)
_SOFTMAX = core.multiclass_kernel(SOFTMAX.formula[0], (), (), None, 0.0, None)


def average(values: Array, weight: Array | None = None, domain: Domain = FINITE) -> float:
    """In float64."""
    return deviation_within(domain)(0, _ZERO, values, weight, "mean", None, None)  # type: ignore[no-any-return]


class Vouched:
    """Stands in for a loss, where the caller has checked the shapes and words no errors."""

    @staticmethod
    def _read(_order: int, y: Any, z: Any, weight: Any, _reduction: str, out: Any) -> Any:
        return y, z, weight, () if out is None else (out,)

    @staticmethod
    def _refuse(*_: object) -> None:
        """The kernel then raises `core.InvalidInput`."""


class Linker:
    """An inverse link. It reads and refuses scores for its kernel, as a loss does."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._kernel = _SOFTMAX if link is SOFTMAX else kernel_of(*link.formula, domain=NUMBER)

    def linked(self, y_pred: object) -> Array:
        if self._link is SOFTMAX:  # whose probabilities come as a gradient
            return self._kernel(1, None, y_pred, None, "sum", None, self)[1]  # type: ignore[no-any-return]
        return self._kernel(0, y_pred, y_pred, None, "none", None, self)  # type: ignore[no-any-return]

    def _read(self, _order: int, _y: object, y_pred: object, *_: object) -> tuple[Any, ...]:
        z = read_scores(self._link, y_pred)
        unused = repeated(_FALSE, z.shape[:-1]) if self._link is SOFTMAX else z.values
        return unused, z, None, ()

    def _refuse(self, arguments: tuple[Any, ...], _: object) -> None:
        check_scores(self._link, arguments[1])
