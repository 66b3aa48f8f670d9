"""The curvature that boosting uses in place of each loss's Hessian."""

from typing import Any

import numpy as np

from fusedloss._inputs import Array
from fusedloss._loss.traits import Curvature


def curvature(of: Curvature, y: Array, z: Array, grad: Array, hess: Array) -> Any:
    rule, number = of
    if rule == "secant":
        size = np.abs(z - y)
        return np.where(size > 2.0**-100, np.abs(grad) / np.maximum(size, 2.0**-100), hess)
    if rule == "kink secant":
        distance = np.maximum(np.abs(z - y), np.abs(y) * 2.0**-23 + 2.0**-60)
        return np.where(grad == 0, 1, np.abs(grad)) / np.maximum(distance, number)
    if rule == "balanced":
        falling = np.where(y == 0, 0, np.abs(y) * np.exp((1 - number) * z))
        return (np.exp((2 - number) * z) + falling) / 2
    if rule == "bounded":
        return np.maximum(hess, np.abs(grad) / 2)
    return np.full_like(z, number) if rule == "fixed" else hess
