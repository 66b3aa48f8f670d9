"""The linear objective in plain NumPy. Pickles name this module."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fusedloss._inputs import Array, features
from fusedloss._inputs.errors import mean_of_nothing
from fusedloss._loss.base import Loss
from fusedloss._loss.links import SOFTMAX
from fusedloss._loss.targets import checked_targets
from fusedloss.linear.definition import (
    Objective,
    checked_offset,
    count_outputs,
    read_data,
    target_mass,
)
from fusedloss.penalties import Penalty
from fusedloss.reference import multiclass, penalties, pointwise
from fusedloss.reference._links import softmax


def _twin(loss: Loss) -> Loss:
    module = multiclass if loss._traits.classes else pointwise
    return getattr(module, loss._definition.__name__)(**loss._parameters)  # type: ignore[no-any-return]


class LinearObjective(Objective):
    """Its pickles hold its attributes."""

    _offset: Any = 0.0

    def __init__(
        self,
        X: Any,
        y: ArrayLike,
        loss: Loss,
        penalty: Penalty | None = None,
        sample_weight: ArrayLike | None = None,
        fit_intercept: bool = True,
        *,
        n_classes: int | None = None,
        offset: ArrayLike | None = None,
    ) -> None:
        super().__init__(loss, penalty, fit_intercept)
        if penalty:
            self._penalty = getattr(penalties, type(penalty).__name__)(**penalty._parameters)
        X, targets, given, shifts = read_data(X, y, sample_weight, offset)
        features.check_finite(X)
        rows, columns = X.shape
        self._set_shape(columns, count_outputs(loss, targets, given, n_classes))
        if (runs := checked_offset(loss, shifts, self._outputs)) is not None:
            self._offset = runs.T
        y, weight = checked_targets(_twin(loss), targets, given, self._outputs)
        weight = np.ones(rows) if weight is None else weight
        if not weight.any():
            raise mean_of_nothing()
        self._y, self._weight = y, weight / weight.max()
        self._X = np.column_stack([X.toarray() if features.is_sparse(X) else X, np.ones(rows)])
        self._row_loss = _twin(loss._averaged)

    def _scores(self, parameters: Array) -> Array:
        return self._X @ parameters.T + self._offset  # type: ignore[no-any-return]

    def _terms(self, parameters: Array) -> Any:
        return self._row_loss.value_grad_hess(
            self._y, self._scores(parameters), sample_weight=self._weight
        )

    def _cost(self, parameters: Array, wants_gradient: bool) -> tuple[float, Array]:
        value, slopes, _ = self._terms(parameters)
        return value, slopes.T @ self._X

    def _row_hessians(self, parameters: Array) -> Array:
        hessians = self._terms(parameters)[2][:, :, None] * np.eye(self._outputs)
        if self._loss._traits.link is SOFTMAX:
            p, share = softmax(self._scores(parameters)), self._weight / self._weight.sum()
            share = share * target_mass(self._row_loss, self._y, self._weight)
            hessians -= np.einsum("i,ik,il,kl->ikl", share, p, p, 1 - np.eye(self._outputs))
        return hessians  # type: ignore[no-any-return]

    def _cost_hessp(self, parameters: Array, direction: Array) -> Array:
        slopes = np.einsum("ikl,il->ki", self._row_hessians(parameters), self._X @ direction.T)
        return slopes @ self._X  # type: ignore[no-any-return]

    def _cost_hessian(self, parameters: Array) -> Array:
        rows, outputs = self._row_hessians(parameters), range(self._outputs)
        return np.block([[self._X.T * rows[:, k, m] @ self._X for m in outputs] for k in outputs])
