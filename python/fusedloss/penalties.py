"""Penalties on the coefficients of a model, on the kernels. Pickles name this module."""

import functools
from typing import Any

from fusedloss import _core
from fusedloss._definitions import penalties
from fusedloss._definitions.base import Array
from fusedloss._definitions.penalties import Penalty
from fusedloss._kernels import NO_MASKS, kernel_of

__all__ = ["L1", "L2", "ElasticNet", "Penalty"]


def _run(kernel: "_core.Kernel", order: int, w: Array, reduction: str) -> Any:
    try:
        return kernel(order, w, w, None, reduction, None, NO_MASKS)
    except _core.InvalidInput:
        pass
    penalties.check_coefficients(w)
    raise AssertionError("the kernel refused coefficients that passed every check")


class _Fused(Penalty):
    @functools.cached_property
    def _kernel(self) -> "_core.Kernel":
        return kernel_of("ElasticNet", self._l1, self._l2)

    def _evaluate(self, order: int, w: Array) -> Any:
        return _run(self._kernel, order, w, "sum")

    def _shrink(self, w: Array, l1: float, l2: float) -> Array:
        return _run(kernel_of("Shrinkage", l1, l2), 0, w, "none")  # type: ignore[no-any-return]


class L2(penalties.L2, _Fused):
    pass


class L1(penalties.L1, _Fused):
    pass


class ElasticNet(penalties.ElasticNet, _Fused):
    pass
