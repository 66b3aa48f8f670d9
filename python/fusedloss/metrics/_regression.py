"""Regression metrics. They take (samples,) or (samples, outputs). Pickles name this module."""

import functools
import math
import sys
import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fusedloss import losses
from fusedloss._inputs import domains
from fusedloss.metrics import _tables
from fusedloss.metrics._outputs import ROOT_MEAN_SQUARED, Outputs
from fusedloss.metrics._scores import Score

_SQUARED = Score(losses.SquaredError())
_ABSOLUTE = Score(losses.AbsoluteError())
_PERCENTAGE = Score(losses.AbsolutePercentageError())
_SQUARED_LOG = Score(losses.SquaredLogError())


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
    return Outputs(y_true, y_pred, sample_weight, multioutput).mean(_SQUARED)


def root_mean_squared_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: str | ArrayLike = "uniform_average",
) -> Any:
    """The root of the mean squared error. Outputs are averaged after their roots are taken."""
    outputs = Outputs(y_true, y_pred, sample_weight, multioutput)
    return outputs.combine(outputs.each(ROOT_MEAN_SQUARED))


def mean_absolute_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: str | ArrayLike = "uniform_average",
) -> Any:
    """The mean of |y_pred - y_true|."""
    return Outputs(y_true, y_pred, sample_weight, multioutput).mean(_ABSOLUTE)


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
    return Outputs(y_true, y_pred, sample_weight, multioutput).mean(score)


@functools.lru_cache
def _pinball(alpha: float) -> Score:
    return Score(losses.Quantile(), ("Quantile", alpha))


def mean_absolute_percentage_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: str | ArrayLike = "uniform_average",
) -> Any:
    """The mean of |y_pred - y_true| / max(|y_true|, 2^-52), as a fraction and not in percent."""
    return Outputs(y_true, y_pred, sample_weight, multioutput).mean(_PERCENTAGE)


def mean_squared_log_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: str | ArrayLike = "uniform_average",
) -> Any:
    """The mean of (log(1 + y_pred) - log(1 + y_true))^2."""
    return Outputs(y_true, y_pred, sample_weight, multioutput).mean(_SQUARED_LOG)


def root_mean_squared_log_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: str | ArrayLike = "uniform_average",
) -> Any:
    """The root of the mean squared log error, taken for each output before they are averaged."""
    return Outputs(y_true, y_pred, sample_weight, multioutput).mean(_SQUARED_LOG, then=math.sqrt)


def mean_tweedie_deviance(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    power: float = 0,
) -> float:
    """The mean unit deviance of predicted means: normal at power 0, Poisson at 1 and Gamma at 2."""
    score = _deviance(domains.FINITE.parameter("power", power))
    outputs = Outputs(y_true, y_pred, sample_weight, "uniform_average")
    if outputs.y.ndim > 1:
        raise ValueError(f"a deviance takes one output, but y_true has shape {outputs.y.shape}")
    return outputs.pooled(score)


@functools.lru_cache
def _deviance(power: float) -> Score:
    return Score(losses.TweedieDeviance(power))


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
    outputs = Outputs(y_true, y_pred, sample_weight, mode, "variance_weighted")
    errors = outputs.each(ROOT_MEAN_SQUARED)
    if len(outputs.y) < 2:
        category = getattr(
            sys.modules.get("sklearn.exceptions"), "UndefinedMetricWarning", UserWarning
        )
        warnings.warn("R^2 needs at least two samples.", category, stacklevel=2)
        return math.nan
    spreads = outputs.spreads()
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
