"""What a linear objective is, for the kernels and the reference alike."""

import abc
import operator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fusedloss._definitions import domains, multiclass, pointwise
from fusedloss._definitions.base import Array, Loss
from fusedloss._definitions.penalties import Penalty
from fusedloss._faults import Search
from fusedloss._inputs import Input, as_input

# Stray labels beyond this would ask for a huge model, so more classes need as many rows.
_MOST_GUESSED_CLASSES = 1000


class Targets(NamedTuple):
    """Checked targets. `weight` includes masks and class weights, and is None if all are 1."""

    y: Array
    weight: Array | None


def check_loss(loss: Loss) -> None:
    if loss._takes != "raw scores":
        instead = (
            "Logistic or SoftmaxCrossEntropy"
            if loss._takes == "probabilities"
            else "a LogLink loss"
        )
        raise ValueError(
            f"{loss!r} takes {loss._takes}, but a linear model gives raw scores: use {instead}"
        )


def _column(name: str, given: object) -> Input:
    source = as_input(name, given)
    return source.part(np.s_[:, 0]) if source.shape[1:] == (1,) else source


def _largest_index(labels: Input) -> int | None:
    """If they are all plainly class indices. As unsigned numbers, negative ones are the largest."""
    values = labels.values
    if (
        values.dtype.kind not in "iu"
        or values.ndim != 1
        or not values.size
        or labels.mask is not None
    ):
        return None
    largest = int(values.view(values.dtype.str.replace("i", "u")).max())
    return largest if largest < 1 << 8 * values.itemsize - 1 else None


def count_outputs(loss: Loss, y: object, sample_weight: object, n_classes: int | None) -> int:
    """The scores of each row: one, or one for each quantile level or class."""
    if isinstance(loss, pointwise.Pointwise):
        if n_classes is not None:
            raise ValueError(f"n_classes is for multiclass losses, not {loss!r}")
        return len(loss._levels) or 1
    assert isinstance(loss, multiclass.Multiclass)
    labels = _column("y", y)
    if n_classes is not None:
        if operator.index(n_classes) < 2:
            raise ValueError(f"n_classes must be at least 2, not {n_classes}")
        return operator.index(n_classes)
    if len(labels.shape) > 1 or loss.class_weight:
        return len(loss.class_weight) if loss.class_weight else labels.shape[-1]
    largest = (
        _largest_index(labels) if loss.ignore_index is None and sample_weight is None else None
    )
    if largest is None:
        values = labels.floats()
        counts = np.isfinite(values) & (values != loss.ignore_index)
        if (
            sample_weight is not None
            and (weight := _column("sample_weight", sample_weight)).shape == values.shape
        ):
            counts &= weight.floats() > 0
        largest = int(values.max(initial=1, where=counts))
    if largest >= max(labels.values.size, _MOST_GUESSED_CLASSES):
        raise ValueError(
            f"y holds the class {largest} in only {labels.values.size} rows: "
            "number the classes from 0, or give n_classes"
        )
    return max(largest, 1) + 1


def checked_targets(loss: Loss, y: Any, sample_weight: Any, rows: int, outputs: int) -> Targets:
    y = _column("y", y)
    weight: Any = None if sample_weight is None else _column("sample_weight", sample_weight)
    is_multiclass = isinstance(loss, multiclass.Multiclass)
    for source in filter(None, [y, weight]):
        if source.shape != (rows,) and not (
            is_multiclass and source is y and y.shape == (rows, outputs)
        ):
            raise ValueError(f"{source.name} has shape {source.shape} but X has {rows} rows")
    # The loss itself knows best which targets and weights are valid, but it visits every class.
    has_plain_classes = (
        isinstance(loss, multiclass.Multiclass) and weight is None and not loss.class_weight
    )
    if not has_plain_classes or (largest := _largest_index(y)) is None or largest >= outputs:
        scores = np.broadcast_to(0.5, (rows, outputs) if outputs > 1 else rows)
        loss(y, scores, sample_weight=weight, reduction="sum")

    factors = [] if weight is None else [weight.floats()]
    if y.mask is not None:
        factors.append(~y.mask.reshape(rows, -1).any(axis=1))
    if isinstance(loss, multiclass.Multiclass) and (
        loss.class_weight or loss.ignore_index is not None
    ):
        factors += _class_factors(loss, y.floats())
    combined = None
    for factor in factors:
        combined = (
            np.array(factor, float)
            if combined is None
            else np.where((combined > 0) & (factor > 0), combined * factor, 0)
        )
    if len(y.shape) > 1:
        sums = y.floats().sum(axis=1)
        if (
            is_off := (np.abs(sums - 1) > 1e-5) & (True if combined is None else combined > 0)
        ).any():
            raise ValueError(
                f"y[{is_off.argmax()}] adds up to {sums[is_off.argmax()]}, "
                "but must be a distribution"
            )
    return Targets(y.values, combined)


def _class_factors(loss: multiclass.Multiclass, y: Array) -> list[Array]:
    """Rows that another factor leaves out may hold anything."""
    factors = [y != loss.ignore_index] if y.ndim == 1 and loss.ignore_index is not None else []
    if loss.class_weight is not None:
        known = np.nan_to_num(y).clip(0, len(loss.class_weight) - 1)
        weights = np.array(loss.class_weight)
        factors.append(known @ weights if y.ndim > 1 else weights[known.astype(int)])
    return factors


def mean_of_nothing() -> ValueError:
    return ValueError("cannot take the mean of nothing: no row has a weight above 0")


def root_of(value: float, gradient: Array) -> tuple[float, Array]:
    """RMSE and its gradient, from those of the MSE."""
    root = value**0.5
    return root, gradient * (0.5 / root if root > 0 else 0.0)


class Objective(abc.ABC):
    """The mean loss of a linear model, plus a penalty on its coefficients.

    `w` is flat: the coefficients, and then the intercept, which is not penalised. For a multiclass
    loss or several quantile levels, that row repeats for each class or level.
    """

    _outputs: int
    _columns: int

    def __init__(self, loss: Loss, penalty: Penalty | None, fit_intercept: bool) -> None:
        check_loss(loss)
        if penalty is not None and not isinstance(penalty, Penalty):
            raise TypeError(
                f"penalty must be None or a penalty, such as fl.L2(0.01), not {penalty!r}"
            )
        if not isinstance(fit_intercept, bool | np.bool_):
            raise TypeError(f"fit_intercept must be True or False, not {fit_intercept!r}")
        self._loss, self._penalty, self._fit_intercept = loss, penalty, bool(fit_intercept)
        self._is_root = isinstance(loss, pointwise.RootMeanSquaredError)

    # These take and give a row for each output, always with an intercept. For RMSE they are of MSE.
    @abc.abstractmethod
    def _cost(self, parameters: Array, wants_gradient: bool) -> tuple[float, Array]: ...

    @abc.abstractmethod
    def _cost_hessp(self, parameters: Array, direction: Array) -> Array: ...

    @abc.abstractmethod
    def _cost_hessian(self, parameters: Array) -> Array: ...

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
        value = self._cost(parameters, False)[0] ** (0.5 if self._is_root else 1)
        return float(
            value + (self._penalty._evaluate(0, parameters[:, :-1]) if self._penalty else 0)
        )

    def value_and_grad(self, w: ArrayLike) -> tuple[float, Array]:
        """The gradient is a new array each time, as `scipy.optimize.minimize(jac=True)` needs."""
        parameters = self._shaped("w", w)
        value, gradient = self._cost(parameters, True)
        if self._is_root:
            value, gradient = root_of(value, gradient)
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
        if self._is_root:
            root, gradient = root_of(*self._cost(parameters, True))
            product = (product / 2 - gradient * (gradient * direction).sum()) / (root or np.inf)
        if self._penalty:
            product[:, :-1] += self._penalty._l2 * direction[:, :-1]
        return self._flat(product)

    def hessian(self, w: ArrayLike) -> Array:
        """The exact Hessian, shaped (n_params, n_params)."""
        parameters = self._shaped("w", w)
        hessian = self._cost_hessian(parameters)
        if self._is_root:
            root, gradient = root_of(*self._cost(parameters, True))
            hessian = (hessian / 2 - np.outer(gradient, gradient)) / (root or np.inf)
        coefficients = np.arange(parameters.size).reshape(parameters.shape)[:, :-1].ravel()
        hessian[coefficients, coefficients] += self._penalty._l2 if self._penalty else 0
        return hessian if self._fit_intercept else hessian[np.ix_(coefficients, coefficients)]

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
