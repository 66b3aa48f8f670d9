"""What a linear objective is, for the kernels and the reference alike."""

import abc
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fusedloss._inputs import Array, domains
from fusedloss._inputs.arrays import Input, as_input
from fusedloss._inputs.errors import Search
from fusedloss._inputs.features import as_features
from fusedloss._inputs.frames import check_aligned
from fusedloss._loss import targets
from fusedloss._loss.base import Loss
from fusedloss.penalties import Penalty


def read_data(
    X: Any, y: object, sample_weight: object = None, offset: object = None
) -> tuple[Any, Input, Input | None, Input | None]:
    features = as_features(X)
    check_aligned({"X": X, "y": y, "sample_weight": sample_weight, "offset": offset})
    labels, weight = targets.read_targets(y, sample_weight)
    if labels.shape[0] != features.shape[0]:
        raise ValueError(f"y has shape {labels.shape} but X has {features.shape[0]} rows")
    return features, labels, weight, read_offset(offset, features.shape[0])


def read_offset(offset: object, rows: int) -> Input | None:
    if offset is None:
        return None
    given = as_input("offset", offset).as_column()
    given = given if given.shape else given.spread((rows,))
    if given.shape[0] != rows:
        raise ValueError(f"offset has shape {given.shape} but X has {rows} rows")
    Search().check(given, domains.FINITE)
    return given


def checked_offset(loss: Loss, offset: Input | None, outputs: int) -> Array | None:
    """With a run of rows for each output. Levels may share one, but for classes it would cancel."""
    if offset is None:
        return None
    rows = offset.shape[0]
    wanted = (rows, outputs) if loss._traits.has_columns else (rows,)
    if offset.shape != wanted and (loss._traits.classes or offset.shape[1:]):
        raise ValueError(f"offset has shape {offset.shape}, but must have the scores', {wanted}")
    return np.array(np.broadcast_to(offset.floats().T, (outputs, rows)), order="C")


def count_classes(labels: Array) -> int:
    return targets.count_classes("y", labels, 100, "n_classes")


def count_outputs(loss: Loss, y: Input, weight: Input | None, n_classes: int | None) -> int:
    stated = targets.stated_outputs(loss, y, n_classes)
    return stated or count_classes(targets.classes_in(loss, y, weight))


def target_mass(loss: Any, y: Array, weight: Array | None) -> Any:
    """What each smoothed target of a softmax adds up to, which is a factor of its Hessian."""
    if y.ndim == 1:
        return 1.0
    mass = (1 - loss.label_smoothing) * Input("y", y).floats().sum(axis=1) + loss.label_smoothing
    return mass if weight is None else np.where(weight > 0, mass, 0)


def chained(loss: Loss, mean: float, gradient: Array) -> tuple[float, Array]:
    """The cost and its gradient, from those of the mean."""
    if (function := loss._traits.of_mean) is None:
        return mean, gradient
    cost = function.cost(mean)
    return cost, gradient * function.slope(cost)


class Objective(abc.ABC):
    """The mean loss of a linear model, plus a penalty on its coefficients.

    `w` is flat: the coefficients, and then the intercept, which is not penalised. For a multiclass
    loss or several quantile levels, that row repeats for each class or level.
    """

    _outputs: int
    _columns: int

    def __init__(self, loss: Loss, penalty: Penalty | None, fit_intercept: bool) -> None:
        if (takes := loss._traits.family.takes) != "raw scores":
            instead = "a LogLink loss" if takes == "means" else "Logistic or SoftmaxCrossEntropy"
            raise ValueError(
                f"{loss!r} takes {takes}, but a linear model gives raw scores: use {instead}"
            )
        if penalty is not None and not isinstance(penalty, Penalty):
            raise TypeError(
                f"penalty must be None or a penalty, such as fl.L2(0.01), not {penalty!r}"
            )
        for formula in filter(None, [loss, penalty]):
            formula._refuse_own_formula()
        if not isinstance(fit_intercept, bool | np.bool_):
            raise TypeError(f"fit_intercept must be True or False, not {fit_intercept!r}")
        self._loss, self._penalty, self._fit_intercept = loss, penalty, bool(fit_intercept)

    # These take and give a row for each output, always with an intercept, of the mean loss.
    @abc.abstractmethod
    def _cost(self, parameters: Array, wants_gradient: bool) -> tuple[float, Array]: ...

    @abc.abstractmethod
    def _cost_hessp(self, parameters: Array, direction: Array) -> Array: ...

    @abc.abstractmethod
    def _cost_hessian(self, parameters: Array) -> Array: ...

    def _set_shape(self, columns: int, outputs: int) -> None:
        if self._penalty:
            self._penalty._check_width("X", columns)
        self._columns, self._outputs = columns, outputs

    @property
    def loss(self) -> Loss:
        return self._loss

    @property
    def penalty(self) -> Penalty | None:
        return self._penalty

    @property
    def fit_intercept(self) -> bool:
        return self._fit_intercept

    @property
    def n_params(self) -> int:
        return self._outputs * (self._columns + self._fit_intercept)

    def __call__(self, w: ArrayLike) -> float:
        parameters = self._shaped("w", w)
        value = chained(self._loss, *self._cost(parameters, False))[0]
        return float(
            value + (self._penalty._evaluate(0, parameters[:, :-1]) if self._penalty else 0)
        )

    def value_and_grad(self, w: ArrayLike) -> tuple[float, Array]:
        """The gradient is a new array each time, as `scipy.optimize.minimize(jac=True)` needs."""
        parameters = self._shaped("w", w)
        value, gradient = chained(self._loss, *self._cost(parameters, True))
        if penalty := self._penalty:
            coefficients = np.s_[0, :-1] if self._outputs == 1 else np.s_[:, :-1]
            own_value, own_gradient = penalty._evaluate(1, parameters[coefficients])
            value += own_value
            gradient[coefficients] += own_gradient
        return value, self._flat(gradient)

    def hessp(self, w: ArrayLike, v: ArrayLike) -> Array:
        """The Hessian at `w`, times `v`."""
        parameters, direction = self._shaped("w", w), self._shaped("v", v)
        product = self._cost_hessp(parameters, direction)
        if function := self._loss._traits.of_mean:
            cost, gradient = chained(self._loss, *self._cost(parameters, True))
            along = function.bend(cost) * (gradient * direction).sum()
            product = function.slope(cost) * product + along * gradient
        if self._penalty:
            product[:, :-1] += self._ridge() * direction[:, :-1]
        return self._flat(product)

    def hessian(self, w: ArrayLike) -> Array:
        """The exact Hessian, shaped (n_params, n_params)."""
        parameters = self._shaped("w", w)
        hessian = self._cost_hessian(parameters)
        if function := self._loss._traits.of_mean:
            cost, gradient = chained(self._loss, *self._cost(parameters, True))
            hessian = function.slope(cost) * hessian + function.bend(cost) * np.outer(
                gradient, gradient
            )
        coefficients = np.arange(parameters.size).reshape(parameters.shape)[:, :-1]
        hessian[coefficients, coefficients] += self._ridge()
        coefficients = coefficients.ravel()
        return hessian if self._fit_intercept else hessian[np.ix_(coefficients, coefficients)]

    def _ridge(self) -> Any:
        """The penalty's second derivative in each coefficient."""
        return self._penalty._l2 * self._penalty._multipliers if self._penalty else 0

    def __repr__(self) -> str:
        parts = f"{self._loss!r}, penalty={self._penalty!r}, {self.n_params} parameters"
        return f"<{type(self).__name__}: {parts}>"

    def _shaped(self, name: str, given: object) -> Array:
        """Never written to, so it may be the caller's own array."""
        source = as_input(name, given)
        if source.values.shape != (self.n_params,):
            layout = f"{self._columns} coefficients" + " and an intercept" * self._fit_intercept
            layout += f", for each of {self._outputs} outputs" * (self._outputs > 1)
            raise ValueError(
                f"{name} has shape {source.shape}, but must be ({self.n_params},): {layout}"
            )
        values = source.values
        if values.dtype != np.float64 or source.mask is not None or not values.flags.carray:
            values = np.array(source.floats())
        if not np.isfinite(values).all():
            Search().check(source, domains.FINITE)
        shaped = values.reshape(self._outputs, -1)
        return (
            shaped
            if self._fit_intercept
            else np.concatenate([shaped, np.zeros((self._outputs, 1))], axis=1)
        )

    def _flat(self, shaped: Array) -> Array:
        return (shaped if self._fit_intercept else shaped[:, :-1]).ravel()
