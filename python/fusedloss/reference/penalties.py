"""The penalties in plain NumPy. Pickles name this module."""

from typing import Any

import numpy as np

from fusedloss._definitions import penalties
from fusedloss._definitions.base import Array
from fusedloss.reference._range import in_enough_range


class _Plain(penalties.Penalty):
    def _evaluate(self, order: int, w: Array) -> Any:
        def compute(dtype: type) -> list[Any]:
            x: Array = w.astype(dtype)
            value = (self._l1 * np.abs(x) + self._l2 / 2 * x * x).sum()
            return [float(value), np.asarray(self._l1 * np.sign(x) + self._l2 * x, np.float64)]

        penalties.check_coefficients(w)
        value, grad = in_enough_range(compute)
        return (value, grad) if order else value

    def _shrink(self, w: Array, l1: float, l2: float) -> Array:
        penalties.check_coefficients(w)
        return np.asarray((w - w.clip(-l1, l1)) / (1 + l2))


class L2(penalties.L2, _Plain):
    pass


class L1(penalties.L1, _Plain):
    pass


class ElasticNet(penalties.ElasticNet, _Plain):
    pass
