"""The penalties in plain NumPy. Pickles name this module."""

from typing import Any

import numpy as np

from fusedloss import penalties
from fusedloss._inputs import Array
from fusedloss._inputs.arrays import Input
from fusedloss._inputs.domains import FINITE
from fusedloss._inputs.errors import Search
from fusedloss.reference._range import in_enough_range

__all__ = ["L1", "L2", "ElasticNet"]


class _Plain(penalties.Penalty):
    def _evaluate(self, order: int, w: Array) -> Any:
        def compute(dtype: type) -> list[Any]:
            x: Array = w.astype(dtype)
            l1, l2 = self._l1 * self._multipliers, self._l2 * self._multipliers
            value = (l1 * np.abs(x) + l2 / 2 * x * x).sum()
            return [float(value), np.asarray(l1 * np.sign(x) + l2 * x, np.float64)]

        Search().check(Input("w", w), FINITE)
        value, grad = in_enough_range(compute)
        return (value, grad) if order else value

    def _shrink(self, w: Array, l1: float, l2: float) -> Array:
        Search().check(Input("w", w), FINITE)
        l1, l2 = l1 * self._multipliers, l2 * self._multipliers
        return np.asarray((w - w.clip(-l1, l1)) / (1 + l2))


class L2(_Plain, penalties.L2):
    pass


class L1(_Plain, penalties.L1):
    pass


class ElasticNet(_Plain, penalties.ElasticNet):
    pass
