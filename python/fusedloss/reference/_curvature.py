"""The curvature that boosting uses in place of each pointwise loss's Hessian."""

from typing import Any

import numpy as np

from fusedloss._definitions import pointwise
from fusedloss._definitions.base import Array, Loss
from fusedloss._definitions.links import LOG_LINKS, tweedie_power


def curvature(loss: Loss, y: Array, z: Array, grad: Array, hess: Array) -> Any:
    size = np.abs(z - y)
    distance = np.maximum(size, np.abs(y) * 2.0**-23 + 2.0**-60)
    if isinstance(loss, pointwise.Huber | pointwise.PseudoHuber | pointwise.LogCosh):
        return np.where(size > 2.0**-100, np.abs(grad) / np.maximum(size, 2.0**-100), hess)
    if isinstance(loss, pointwise.AbsoluteError | pointwise.Quantile):
        return np.where(grad == 0, 1, np.abs(grad)) / distance
    if isinstance(loss, pointwise.EpsilonInsensitive):
        return 1 / np.maximum(distance, loss.epsilon)
    if isinstance(
        loss, pointwise.SquaredEpsilonInsensitive | pointwise.SquaredHinge | pointwise.ModifiedHuber
    ):
        return np.full_like(z, 2)
    if isinstance(loss, pointwise.Hinge | pointwise.Perceptron):
        return np.ones_like(z)
    if isinstance(loss, pointwise.Focal):
        return np.maximum(hess, np.abs(grad) / 2)
    if isinstance(loss, LOG_LINKS):
        power = tweedie_power(loss)
        return (
            np.exp((2 - power) * z) + np.where(y == 0, 0, np.abs(y) * np.exp((1 - power) * z))
        ) / 2
    return hess
