"""Regression metrics. Targets and predictions have shape (samples,) or (samples, outputs)."""

import functools
import math
import sys
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fusedloss._definitions import domains
from fusedloss._definitions.base import Array
from fusedloss._faults import Search
from fusedloss._inputs import Input, as_input
from fusedloss.losses import TweedieDeviance
from fusedloss.metrics import _tables
from fusedloss.metrics._kernels import Score, average, moment

_SQUARED = Score(("SquaredError",))
_ROOT_MEAN_SQUARED = Score(("FullRangeSquare",))
_ABSOLUTE = Score(("AbsoluteError",))
_PERCENTAGE = Score(("AbsolutePercentageError",))
_SQUARED_LOG = Score(("SquaredLogError",), domains.ABOVE_MINUS_ONE, domains.ABOVE_MINUS_ONE)


class _Outputs:
    """The checked arguments of one call."""

    def __init__(
        self,
        y_true: object,
        y_pred: object,
        sample_weight: object,
        multioutput: Any,
        *other_modes: str,
    ) -> None:
        y, z = _tables.numbers("y_true", y_true), _tables.numbers("y_pred", y_pred)
        self.y, self.z = y.values, z.values
        if self.y.shape != self.z.shape:
            _tables.check_lengths(y, z)
            raise ValueError(f"y_true has shape {y.shape} but y_pred has shape {z.shape}")
        self.weight = _tables.weights(sample_weight, y)
        self.mode, self.output_weights = multioutput, None
        if not isinstance(multioutput, str):
            self.mode, self.output_weights = "weighted", self._checked_output_weights(multioutput)
        elif multioutput not in (modes := ("raw_values", "uniform_average", *other_modes)):
            raise ValueError(f"multioutput must be one of {modes} or weights, not {multioutput!r}")

    def _checked_output_weights(self, given: object) -> Array:
        weights = as_input("multioutput", given)
        if self.y.ndim == 1:
            raise ValueError("multioutput can list weights only where there are several outputs")
        if weights.shape != self.y.shape[1:]:
            raise ValueError(
                f"multioutput has shape {weights.shape} but there are {self.y.shape[1]} outputs"
            )
        Search().check(weights, domains.NON_NEGATIVE)
        if not weights.floats().any():
            raise ValueError("multioutput must have a weight above 0")
        return weights.floats()

    def pooled(self, score: Score) -> float:
        return score(self.y, self.z, sample_weight=self.weight)

    def each(self, score: Score) -> list[float]:
        if self.y.ndim == 1:
            return [self.pooled(score)]
        try:
            return [
                score(y, z, sample_weight=self.weight)
                for y, z in zip(self.y.T, self.z.T, strict=True)
            ]
        except ValueError as error:
            in_a_column = error
        self.pooled(score)  # whose error has the column's index too
        raise in_a_column

    def combine(self, values: list[float]) -> Any:
        if self.mode == "raw_values":
            return np.array(values)
        if len(values) == 1:
            return values[0]
        weights = (
            np.ones(len(values))
            if self.output_weights is None
            else self.output_weights / self.output_weights.max()
        )
        return float(np.array(values)[weights > 0] @ (weights[weights > 0] / weights.sum()))

    def mean(self, score: Score, then: Callable[[float], float] | None = None) -> Any:
        if self.mode == "uniform_average" and then is None:
            return self.pooled(score)
        return self.combine(list(map(then or float, self.each(score))))


def mean_squared_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: str | ArrayLike = "uniform_average",
) -> Any:
    """The mean of (y_pred - y_true)^2.

    `multioutput` is "uniform_average", a weight for each output, or "raw_values" for an array with
    each output's value.
    """
    return _Outputs(y_true, y_pred, sample_weight, multioutput).mean(_SQUARED)


def root_mean_squared_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: str | ArrayLike = "uniform_average",
) -> Any:
    """The root of the mean squared error. Outputs are averaged after their roots are taken."""
    outputs = _Outputs(y_true, y_pred, sample_weight, multioutput)
    return outputs.combine(outputs.each(_ROOT_MEAN_SQUARED))


def mean_absolute_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: str | ArrayLike = "uniform_average",
) -> Any:
    """The mean of |y_pred - y_true|."""
    return _Outputs(y_true, y_pred, sample_weight, multioutput).mean(_ABSOLUTE)


def mean_pinball_loss(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    alpha: float = 0.5,
    multioutput: str | ArrayLike = "uniform_average",
) -> Any:
    """The mean pinball loss of predictions of the quantile `alpha`."""
    score = _pinball(domains.PROBABILITY.parameter("alpha", alpha))
    return _Outputs(y_true, y_pred, sample_weight, multioutput).mean(score)


@functools.lru_cache
def _pinball(alpha: float) -> Score:
    return Score(("Quantile", alpha))


def mean_absolute_percentage_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: str | ArrayLike = "uniform_average",
) -> Any:
    """The mean of |y_pred - y_true| / max(|y_true|, 2^-52), as a fraction and not in percent."""
    return _Outputs(y_true, y_pred, sample_weight, multioutput).mean(_PERCENTAGE)


def mean_squared_log_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: str | ArrayLike = "uniform_average",
) -> Any:
    """The mean of (log(1 + y_pred) - log(1 + y_true))^2."""
    return _Outputs(y_true, y_pred, sample_weight, multioutput).mean(_SQUARED_LOG)


def root_mean_squared_log_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: str | ArrayLike = "uniform_average",
) -> Any:
    """The root of the mean squared log error, taken for each output before they are averaged."""
    return _Outputs(y_true, y_pred, sample_weight, multioutput).mean(_SQUARED_LOG, then=math.sqrt)


def mean_tweedie_deviance(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    power: float = 0,
) -> float:
    """The mean unit deviance of predicted means: normal at power 0, Poisson at 1 and Gamma at 2."""
    score = _deviance(domains.FINITE.parameter("power", power))
    outputs = _Outputs(y_true, y_pred, sample_weight, "uniform_average")
    if outputs.y.ndim > 1:
        raise ValueError(f"a deviance takes one output, but y_true has shape {outputs.y.shape}")
    return outputs.pooled(score)


@functools.lru_cache
def _deviance(power: float) -> Score:
    loss = TweedieDeviance(power)
    return Score(loss._formula(), loss._targets, domains.POSITIVE if power else domains.FINITE)


def mean_poisson_deviance(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """The mean Tweedie deviance at power 1."""
    return mean_tweedie_deviance(y_true, y_pred, sample_weight=sample_weight, power=1)


def mean_gamma_deviance(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """The mean Tweedie deviance at power 2."""
    return mean_tweedie_deviance(y_true, y_pred, sample_weight=sample_weight, power=2)


def r2_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: str | ArrayLike | None = "uniform_average",
    force_finite: bool = True,
) -> Any:
    """1 - the mean squared error / the variance of `y_true`.

    `multioutput` may also be "variance_weighted". A constant target scores 1 if it is predicted
    exactly and 0 if not, or NaN and -inf without `force_finite`. A single sample scores NaN.
    """
    _tables.check_flag("force_finite", force_finite)
    mode = "uniform_average" if multioutput is None else multioutput
    outputs = _Outputs(y_true, y_pred, sample_weight, mode, "variance_weighted")
    errors = outputs.each(_ROOT_MEAN_SQUARED)
    if len(outputs.y) < 2:
        category = getattr(
            sys.modules.get("sklearn.exceptions"), "UndefinedMetricWarning", UserWarning
        )
        warnings.warn("R^2 needs at least two samples.", category, stacklevel=2)
        return math.nan
    columns = [outputs.y] if outputs.y.ndim == 1 else outputs.y.T
    spreads = [_standard_deviation(column, outputs.weight) for column in columns]
    if_exact, if_not = (1.0, 0.0) if force_finite else (math.nan, -math.inf)
    scores = [
        1 - (error / spread) * (error / spread) if spread else if_not if error else if_exact
        for error, spread in zip(errors, spreads, strict=True)
    ]
    if outputs.mode == "variance_weighted" and any(spreads):
        if not (force_finite or all(spreads)):
            return math.nan
        outputs.output_weights = (np.array(spreads) / max(spreads)) ** 2
    return outputs.combine(scores)


def _standard_deviation(y: Array, weight: Array | None) -> float:
    """The mean is taken about a value that counts, so that a constant gives exactly 0."""
    counted = weight is not None and Search().first(Input("sample_weight", weight), lambda w: w > 0)
    index = counted[0] if counted else 0
    anchor = Input("y_true", y).item(index)
    offset = moment("Deviation", (anchor, 0), y, weight)
    if math.isinf(offset):  # the values span more than float64 does
        anchor, offset = 0.0, average(y, weight)
    return moment("FullRangeSquaredDeviation", (anchor, offset), y, weight)
