"""The losses that compare one target with one prediction."""

from numpy.typing import ArrayLike

from fusedloss._definitions import domains
from fusedloss._definitions.base import Loss
from fusedloss._definitions.domains import Domain


class Pointwise(Loss):
    _targets: Domain = domains.FINITE
    _predictions: Domain = domains.NUMBER

    @property
    def _levels(self) -> tuple[float, ...]:
        """The parameter of each column of predictions, if the columns differ in it."""
        return ()

    @property
    def _has_labels(self) -> bool:
        return self._targets in (domains.HARD_LABELS, domains.SOFT_LABELS)


class SquaredError(Pointwise):
    """r^2 for the residual r = y_pred - y_true. Its mean is the MSE."""


class RootMeanSquaredError(Pointwise):
    """The root of the pooled mean squared error. A cost, so it has only the mean reduction."""

    _reductions = ("mean",)
    _why_no_curvature = "it is no sum over rows, but SquaredError has the same optimum"


class AbsoluteError(Pointwise):
    """|r| for the residual r = y_pred - y_true. Its mean is the MAE."""


class Huber(Pointwise):
    """r^2 / 2 where the residual has |r| <= delta, and delta (|r| - delta / 2) beyond."""

    delta: float

    def __init__(self, delta: float = 1.0) -> None:
        self._define(delta=domains.POSITIVE.parameter("delta", delta))


class PseudoHuber(Pointwise):
    """delta^2 (sqrt(1 + (r / delta)^2) - 1) for the residual r: a smooth Huber loss."""

    delta: float

    def __init__(self, delta: float = 1.0) -> None:
        self._define(delta=domains.POSITIVE.parameter("delta", delta))


class LogCosh(Pointwise):
    """log cosh r for the residual r = y_pred - y_true."""


class Quantile(Pointwise):
    """The pinball loss: quantile |r| where y_pred is too low, else (1 - quantile) |r|.

    Given a list of levels, `y_pred` has a column for each, and they share one target for each row.
    """

    quantile: float | tuple[float, ...]

    def __init__(self, quantile: ArrayLike = 0.5) -> None:
        if not isinstance(quantile, list | tuple) and not getattr(quantile, "ndim", 0):
            self._define(quantile=domains.LEVEL.parameter("quantile", quantile))
            return
        levels = domains.LEVEL.parameters("quantile", quantile, "at least one level")
        self._define(quantile=levels if len(levels) > 1 else levels[0])

    @property
    def _levels(self) -> tuple[float, ...]:
        return self.quantile if isinstance(self.quantile, tuple) else ()


class Expectile(Pointwise):
    """expectile r^2 where y_pred is too low, else (1 - expectile) r^2."""

    expectile: float

    def __init__(self, expectile: float = 0.5) -> None:
        self._define(expectile=domains.LEVEL.parameter("expectile", expectile))


class _Tube(Pointwise):
    epsilon: float

    def __init__(self, epsilon: float = 0.1) -> None:
        self._define(epsilon=domains.NON_NEGATIVE.parameter("epsilon", epsilon))


class EpsilonInsensitive(_Tube):
    """max(|r| - epsilon, 0) for the residual r: the loss of support vector regression."""


class SquaredEpsilonInsensitive(_Tube):
    """max(|r| - epsilon, 0)^2 for the residual r = y_pred - y_true."""


class _Margin(Pointwise):
    _targets = domains.HARD_LABELS


class ZeroOne(_Margin):
    """1 where a raw score is on the wrong side, with 0 counted as negative. Derivatives are 0."""

    _why_no_curvature = "its gradient is 0 everywhere"


class Perceptron(_Margin):
    """max(-m, 0) for the margin m: the raw score, negated for the negative class."""


class Hinge(_Margin):
    """max(1 - m, 0) for the margin m: the raw score, negated for the negative class."""


class SquaredHinge(_Margin):
    """max(1 - m, 0)^2 for the margin m: the raw score, negated for the negative class."""


class ModifiedHuber(_Margin):
    """max(1 - m, 0)^2 where the raw score's margin is m >= -1, and -4 m below."""


class Exponential(_Margin):
    """exp(-m) for the raw score's margin m: the loss of AdaBoost."""


class Logistic(Pointwise):
    """The cross-entropy of a raw score (a logit), log(1 + exp(-m)). Labels may be soft."""

    _targets = domains.SOFT_LABELS


class Focal(_Margin):
    """(1 - p)^gamma (-log p), where p is the sigmoid of the raw score's margin.

    If given, `alpha` weighs the positives and 1 - `alpha` the negatives.
    """

    gamma: float
    alpha: float | None

    def __init__(self, gamma: float = 2.0, alpha: float | None = None) -> None:
        self._define(
            gamma=domains.NON_NEGATIVE.parameter("gamma", gamma),
            alpha=None if alpha is None else domains.PROBABILITY.parameter("alpha", alpha),
        )


class BinaryCrossEntropy(Pointwise):
    """The cross-entropy of a probability, clipped to [eps, 1 - eps]. Labels may be soft."""

    _takes = "probabilities"
    _targets = domains.SOFT_LABELS
    _predictions = domains.PROBABILITY
    eps: float

    def __init__(self, eps: float = 0.0) -> None:
        self._define(eps=domains.CLIP.parameter("eps", eps))


class PoissonLogLink(Pointwise):
    """exp(z) - y z, where the raw score z is the log of the mean and y >= 0."""

    _targets = domains.NON_NEGATIVE


class GammaLogLink(Pointwise):
    """z + y exp(-z), where the raw score z is the log of the mean and y > 0."""

    _targets = domains.POSITIVE


class _Tweedie(Pointwise):
    power: float

    def __init__(self, power: float = 1.5) -> None:
        power = domains.FINITE.parameter("power", power)
        if 0 < power < 1:
            raise ValueError(f"power must be <= 0 or >= 1, not {power}: no distribution has it")
        self._define(power=power)

    @property
    def _targets(self) -> Domain:  # type: ignore[override]
        if self.power <= 0:
            return domains.FINITE
        return domains.NON_NEGATIVE if self.power < 2 else domains.POSITIVE


class TweedieLogLink(_Tweedie):
    """exp(a z) / a - y exp(b z) / b, where the raw score z is the log of the mean.

    Here a = 2 - power and b = 1 - power. It is `PoissonLogLink` at power 1 and `GammaLogLink` at 2.
    """


class TweedieDeviance(_Tweedie):
    """The unit deviance of a mean: squared error at power 0, Poisson at 1 and Gamma at 2."""

    _takes = "means"

    @property
    def _predictions(self) -> Domain:  # type: ignore[override]
        return domains.NUMBER if self.power == 0 else domains.POSITIVE_MEAN


class SquaredLogError(Pointwise):
    """(log(1 + y_pred) - log(1 + y_true))^2, for a predicted mean. Its mean is the MSLE."""

    _takes = "means"
    _targets = domains.ABOVE_MINUS_ONE
    _predictions = domains.MEAN_ABOVE_MINUS_ONE


class AbsolutePercentageError(Pointwise):
    """|y_pred - y_true| / max(|y_true|, 2^-52), for a predicted mean. Its mean is the MAPE."""

    _takes = "means"
