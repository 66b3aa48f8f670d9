"""The catalogue: each loss's parameters and traits. Pickles name this module.

A docstring's first paragraph is the loss's line in the manual. There y is `y_true`, z is `y_pred`,
r = z - y, and m is the margin: z, negated for the negative class.
"""

import functools
import math

import numpy as np
from numpy.typing import ArrayLike

from fusedloss._inputs import domains
from fusedloss._inputs.frames import check_class_order
from fusedloss._loss import class_constants, constants, links, searches, traits
from fusedloss._loss.constants import AT_A_KINK, GLOBAL_SEARCH, LOCAL_SEARCH, LOG_MEAN
from fusedloss._loss.links import IDENTITY, RAMP, SIGMOID
from fusedloss._loss.traits import (
    HESSIAN,
    MARGIN,
    POINTWISE,
    RESIDUAL,
    SECANT,
    Curvature,
    PerRow,
    Pieces,
    Smoothness,
    Traits,
)
from fusedloss._native.call import Fused
from fusedloss._native.kernels import Formula

_CONVEX, _NONCONVEX = True, False
_QUADRATIC, _TWICE, _ONCE = Smoothness.QUADRATIC, Smoothness.TWICE, Smoothness.ONCE
_ONE, _TWO, _KINK_SECANT = Curvature("fixed", 1), Curvature("fixed", 2), Curvature("kink secant")
_NOT_RAW = "boosting adds up raw scores"
_CLIP = domains.Domain(0.0, math.nextafter(0.5, 0), "in [0, 0.5)")
_TEMPERATURE = domains.Domain(1e-6, 1e6, "from 1e-6 to 1e6")


class SquaredError(Fused):
    """r², whose mean is the MSE."""

    _traits = Traits(POINTWISE, RESIDUAL, IDENTITY, _CONVEX, _QUADRATIC, _TWO, constants.MEAN)


class RootMeanSquaredError(Fused):
    """The root of the mean of all r². It has only the mean reduction."""

    _traits = SquaredError._traits._replace(
        form=traits.root_of_mean(SquaredError()),
        curvature="it is no sum over rows, but SquaredError has the same optimum",
    )

    def _formula(self) -> Formula:
        return ("FullRangeSquare",)


class AbsoluteError(Fused):
    """|r|, whose mean is the MAE."""

    _traits = Traits(
        POINTWISE, RESIDUAL, IDENTITY, _CONVEX, Pieces((-1, 1), (0, 0)), _KINK_SECANT, AT_A_KINK
    )


class _WithDelta(Fused):
    delta: float

    def __init__(self, delta: float = 1.0) -> None:
        self._define(delta=domains.POSITIVE.parameter("delta", delta))


class Huber(_WithDelta):
    """r²/2 where |r| <= delta, and delta·(|r| - delta/2) beyond, for delta > 0."""

    _traits = Traits(POINTWISE, RESIDUAL, IDENTITY, _CONVEX, _ONCE, SECANT, LOCAL_SEARCH)


class PseudoHuber(_WithDelta):
    """delta²·(√(1 + (r/delta)²) - 1), for delta > 0."""

    _traits = Traits(POINTWISE, RESIDUAL, IDENTITY, _CONVEX, _TWICE, SECANT, LOCAL_SEARCH)


class LogCosh(Fused):
    """log cosh r."""

    _traits = Traits(POINTWISE, RESIDUAL, IDENTITY, _CONVEX, _TWICE, SECANT, LOCAL_SEARCH)


class Cauchy(Fused):
    """log(1 + (r/scale)²), for scale > 0."""

    scale: float
    _traits = Traits(POINTWISE, RESIDUAL, IDENTITY, _NONCONVEX, _TWICE, SECANT, GLOBAL_SEARCH)

    def __init__(self, scale: float = 1.0) -> None:
        self._define(scale=domains.POSITIVE.parameter("scale", scale))


class Quantile(Fused):
    """quantile·|r| where r < 0, else (1 - quantile)·|r|, for 0 < quantile < 1.

    Given a list of levels, `y_pred` has a column for each, and they share one target for each row.
    """

    quantile: float | tuple[float, ...]

    def __init__(self, quantile: ArrayLike = 0.5) -> None:
        if not isinstance(quantile, list | tuple) and not getattr(quantile, "ndim", 0):
            self._define(quantile=domains.LEVEL.parameter("quantile", quantile))
            return
        levels = domains.LEVEL.parameters("quantile", quantile, "at least one level")
        self._define(quantile=levels if len(levels) > 1 else levels[0])

    @functools.cached_property
    def _traits(self) -> Traits:
        if isinstance(self.quantile, tuple):
            each = tuple(map(Quantile, self.quantile))
            return each[0]._traits._replace(form=traits.PerLevel(each))
        pieces = Pieces((-self.quantile, 1 - self.quantile), (0, 0))
        return Traits(POINTWISE, RESIDUAL, IDENTITY, _CONVEX, pieces, _KINK_SECANT, AT_A_KINK)

    def _formula(self) -> Formula:
        if isinstance(self.quantile, tuple):
            return "SeveralQuantiles", *(x if x <= 0.5 else x - 1 for x in self.quantile)
        return "Quantile", self.quantile


class Expectile(Fused):
    """expectile·r² where r < 0, else (1 - expectile)·r², for 0 < expectile < 1."""

    expectile: float
    _traits = Traits(POINTWISE, RESIDUAL, IDENTITY, _CONVEX, _ONCE, HESSIAN, LOCAL_SEARCH)

    def __init__(self, expectile: float = 0.5) -> None:
        self._define(expectile=domains.LEVEL.parameter("expectile", expectile))


class _Tube(Fused):
    epsilon: float

    def __init__(self, epsilon: float = 0.1) -> None:
        self._define(epsilon=domains.NON_NEGATIVE.parameter("epsilon", epsilon))


class EpsilonInsensitive(_Tube):
    """max(|r| - epsilon, 0), for epsilon >= 0."""

    @functools.cached_property
    def _traits(self) -> Traits:
        if not self.epsilon:
            return AbsoluteError._traits
        pieces = Pieces((-1, 0, 1), (-self.epsilon, 0, -self.epsilon))
        curvature = Curvature("kink secant", self.epsilon)
        return Traits(POINTWISE, RESIDUAL, IDENTITY, _CONVEX, pieces, curvature, AT_A_KINK)


class SquaredEpsilonInsensitive(_Tube):
    """max(|r| - epsilon, 0)², for epsilon >= 0."""

    _traits = Traits(POINTWISE, RESIDUAL, IDENTITY, _CONVEX, _ONCE, _TWO, LOCAL_SEARCH)


class ZeroOne(Fused):
    """1 where z is on the wrong side, with 0 counted as negative, and else 0."""

    _traits = Traits(
        POINTWISE,
        MARGIN,
        None,
        _NONCONVEX,
        Smoothness.STEP,
        "its gradient is 0 everywhere",
        "every score of the right sign ties",
    )


class Perceptron(Fused):
    """max(-m, 0)."""

    _traits = Traits(POINTWISE, MARGIN, None, _CONVEX, Pieces((-1, 0), (0, 0)), _ONE, AT_A_KINK)


class Hinge(Fused):
    """max(1 - m, 0)."""

    _traits = Traits(POINTWISE, MARGIN, None, _CONVEX, Pieces((-1, 0), (1, 0)), _ONE, AT_A_KINK)


class SquaredHinge(Fused):
    """max(1 - m, 0)²."""

    _traits = Traits(POINTWISE, MARGIN, RAMP, _CONVEX, _ONCE, _TWO, LOCAL_SEARCH)


class ModifiedHuber(Fused):
    """max(1 - m, 0)² where m >= -1, and -4·m below."""

    _traits = Traits(POINTWISE, MARGIN, RAMP, _CONVEX, _ONCE, _TWO, LOCAL_SEARCH)


class Exponential(Fused):
    """exp(-m)."""

    _traits = Traits(
        POINTWISE, MARGIN, links.DOUBLE_SIGMOID, _CONVEX, _TWICE, HESSIAN, LOCAL_SEARCH
    )


class Logistic(Fused):
    """log(1 + exp(-m)): the cross-entropy of a logit."""

    _traits = Traits(
        POINTWISE, traits.SOFT_MARGIN, SIGMOID, _CONVEX, _TWICE, HESSIAN, constants.LOG_ODDS
    )


class Focal(Fused):
    """-(1 - p)^gamma·log p with p = sigmoid(m), for gamma >= 0. An alpha in [0, 1] weighs the
    positives, and 1 - alpha the negatives.
    """

    gamma: float
    alpha: float | None
    _traits = Traits(POINTWISE, MARGIN, SIGMOID, _NONCONVEX, _TWICE, traits.BOUNDED, GLOBAL_SEARCH)

    def __init__(self, gamma: float = 2.0, alpha: float | None = None) -> None:
        self._define(
            gamma=domains.NON_NEGATIVE.parameter("gamma", gamma),
            alpha=None if alpha is None else domains.PROBABILITY.parameter("alpha", alpha),
        )

    def _formula(self) -> Formula:
        name = "SquareFocal" if self.gamma == 2 else "Focal"
        return name, self.gamma, -1.0 if self.alpha is None else self.alpha


class _Clipped(Fused):
    eps: float

    def __init__(self, eps: float = 0.0) -> None:
        self._define(eps=_CLIP.parameter("eps", eps))

    @property
    def _shape(self) -> tuple[bool, Smoothness]:
        """Clipping flattens the loss where it is steepest."""
        return (_NONCONVEX, Smoothness.KINKED) if self.eps else (_CONVEX, _TWICE)


class BinaryCrossEntropy(_Clipped):
    """-y·log z - (1 - y)·log(1 - z), with z clipped to [eps, 1 - eps], for 0 <= eps < 0.5."""

    @functools.cached_property
    def _traits(self) -> Traits:
        constant = constants.clipped_share(self.eps)
        return Traits(POINTWISE, traits.CHANCE, IDENTITY, *self._shape, _NOT_RAW, constant)


def _tweedie_targets(power: float) -> domains.Domain:
    return domains.FINITE if power <= 0 else domains.NON_NEGATIVE if power < 2 else domains.POSITIVE


def _log_link_traits(power: float) -> Traits:
    family, curvature = traits.log_mean(_tweedie_targets(power)), Curvature("balanced", power)
    return Traits(POINTWISE, family, links.EXP, 1 <= power <= 2, _TWICE, curvature, LOG_MEAN)


class PoissonLogLink(Fused):
    """exp(z) - y·z, where z is the log of the mean."""

    _traits = _log_link_traits(1)


class GammaLogLink(Fused):
    """z + y·exp(-z), where z is the log of the mean."""

    _traits = _log_link_traits(2)


class _Tweedie(Fused):
    power: float

    def __init__(self, power: float = 1.5) -> None:
        power = domains.FINITE.parameter("power", power)
        if 0 < power < 1:
            raise ValueError(f"power must be <= 0 or >= 1, not {power}: no distribution has it")
        self._define(power=power)


class TweedieLogLink(_Tweedie):
    """exp(a·z)/a - y·exp(b·z)/b with a = 2 - power and b = 1 - power.

    z is the log of the mean. It is `PoissonLogLink` at power 1 and `GammaLogLink` at 2.
    """

    @functools.cached_property
    def _traits(self) -> Traits:
        return _log_link_traits(self.power)

    def _formula(self) -> Formula:
        name = {1: "PoissonLogLink", 1.5: "MidTweedieLogLink", 2: "GammaLogLink"}.get(self.power)
        return (name,) if name else ("TweedieLogLink", self.power)


class TweedieDeviance(_Tweedie):
    """The unit deviance of a mean: squared error at power 0, Poisson at 1 and Gamma at 2."""

    @functools.cached_property
    def _traits(self) -> Traits:
        means = links.POSITIVE_MEAN if self.power else domains.NUMBER
        family, is_convex = (
            traits.of_means(_tweedie_targets(self.power), means),
            self.power in (0, 1),
        )
        return Traits(
            POINTWISE, family, IDENTITY, is_convex, _TWICE, _NOT_RAW, constants.PLAIN_MEAN
        )

    def _formula(self) -> Formula:
        names = {
            0: "SquaredError",
            1: "PoissonDeviance",
            1.5: "MidTweedieDeviance",
            2: "GammaDeviance",
        }
        return (names[self.power],) if self.power in names else ("TweedieDeviance", self.power)


class SquaredLogError(Fused):
    """(log(1 + z) - log(1 + y))², whose mean is the MSLE."""

    _traits = Traits(
        POINTWISE,
        traits.of_means(
            domains.Domain(math.nextafter(-1, 0), domains.FINITE.highest, "finite and > -1"),
            domains.Domain(math.nextafter(-1, 0), math.inf, "> -1"),
        ),
        IDENTITY,
        _NONCONVEX,
        _TWICE,
        _NOT_RAW,
        constants.closed_form(lambda of: math.expm1(of.mean(np.log1p(of.y))), takes_offsets=False),
    )


def _relative_median(of: constants.Samples) -> float:
    weight = (1 if of.weight is None else of.weight) / np.maximum(np.abs(of.y), 2.0**-52)
    return searches.quantile(of.less_offset(of.y), weight, 0.5)


class AbsolutePercentageError(Fused):
    """|r| / max(|y|, 2⁻⁵²), whose mean is the MAPE."""

    _traits = Traits(
        POINTWISE,
        traits.of_means(domains.FINITE, domains.NUMBER),
        IDENTITY,
        _CONVEX,
        Smoothness.KINKED,
        _NOT_RAW,
        constants.closed_form(_relative_median, takes_offsets=True),
    )


class SoftmaxCrossEntropy(Fused):
    """-sum(t·log softmax(z)), for the target's distribution t over the classes on the last axis.

    Targets are class indices, or distributions shaped like the logits. A logit of -inf masks its
    class.

    label_smoothing
        Replaces each target t with (1 - label_smoothing) t + label_smoothing / classes.
    class_weight
        A weight c for each class. A row's weight is multiplied by sum(t c), in a mean's denominator
        too.
    ignore_index
        Rows with this label have weight 0, and their logits may hold anything.
    """

    label_smoothing: float
    class_weight: tuple[float, ...] | None
    ignore_index: int | None

    def __init__(
        self,
        label_smoothing: float = 0.0,
        class_weight: ArrayLike | None = None,
        ignore_index: int | None = None,
    ) -> None:
        if class_weight is not None:
            check_class_order("class_weight", class_weight)
            wanted = "a number for each class"
            class_weight = domains.NON_NEGATIVE.parameters("class_weight", class_weight, wanted)
        self._define(
            label_smoothing=domains.PROBABILITY.parameter("label_smoothing", label_smoothing),
            class_weight=class_weight,
            ignore_index=None
            if ignore_index is None
            else domains.whole("ignore_index", ignore_index),
        )

    @functools.cached_property
    def _traits(self) -> Traits:
        has_weights = self.class_weight or self.ignore_index is not None
        unweighted = SoftmaxCrossEntropy(self.label_smoothing) if has_weights else None
        form = PerRow(False, self.class_weight, self.ignore_index, unweighted)
        constant = class_constants.log_shares(self.label_smoothing)
        return Traits(form, traits.CLASS_MARGIN, links.SOFTMAX, _CONVEX, _TWICE, HESSIAN, constant)

    def _formula(self) -> Formula:
        return "SoftmaxCrossEntropy", self.label_smoothing


class SoftmaxKL(Fused):
    """sum(p·log(p/q)), for p = softmax(y/temperature) and q = softmax(z/temperature).

    Both arguments are logits, with the classes on the last axis. A logit of -inf masks its class.
    The temperature is from 1e-6 to 1e6, and the loss is not multiplied by its square.
    """

    temperature: float
    _traits = Traits(
        PerRow(needs_one_hot=False),
        traits.TWO_LOGITS,
        links.SOFTMAX,
        _CONVEX,
        _TWICE,
        "boosting takes labels or distributions, as SoftmaxCrossEntropy does",
        "SoftmaxCrossEntropy finds it, from the targets' probabilities",
    )

    def __init__(self, temperature: float = 1.0) -> None:
        self._define(temperature=_TEMPERATURE.parameter("temperature", temperature))


class CategoricalCrossEntropy(_Clipped):
    """-sum(t·log z), with z clipped to [eps, 1 - eps], for 0 <= eps < 0.5.

    Classes are the last axis. Targets are class indices, or distributions t shaped like the
    probabilities. Rows must add up to 1 within about 1%, and are not rescaled.
    """

    @functools.cached_property
    def _traits(self) -> Traits:
        form, constant = PerRow(needs_one_hot=False), class_constants.SHARES
        return Traits(form, traits.CLASS_CHANCE, IDENTITY, *self._shape, _NOT_RAW, constant)


class MulticlassHinge(Fused):
    """max(1 - m, 0), where m is the true class's score less the best other score.

    Classes are the last axis. Targets are class indices or one-hot rows. Of several best other
    classes, the first is pushed down.
    """

    _traits = Hinge._traits._replace(
        form=PerRow(needs_one_hot=True),
        family=traits.CLASS_MARGIN,
        constant=class_constants.MAJORITY,
    )


# The one registry. Exports, names, the manual's catalogue and the tests' lists all come from it.
CATALOGUE: dict[str, type[Fused]] = {
    name: member
    for name, member in globals().items()
    if isinstance(member, type) and member.__module__ == __name__ and not name.startswith("_")
}
