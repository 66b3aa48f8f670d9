"""The losses, each its definition joined to a kernel. Pickles name this module."""

from fusedloss._definitions import multiclass, pointwise
from fusedloss._definitions.base import Loss
from fusedloss._fused import Formula, FusedMulticlass, FusedPointwise
from fusedloss._kernels import Shaping


class SquaredError(pointwise.SquaredError, FusedPointwise):
    pass


class RootMeanSquaredError(pointwise.RootMeanSquaredError, FusedPointwise):
    def _formula(self) -> Formula:
        return ("FullRangeSquare",)


class AbsoluteError(pointwise.AbsoluteError, FusedPointwise):
    pass


class Huber(pointwise.Huber, FusedPointwise):
    pass


class PseudoHuber(pointwise.PseudoHuber, FusedPointwise):
    pass


class LogCosh(pointwise.LogCosh, FusedPointwise):
    pass


class Quantile(pointwise.Quantile, FusedPointwise):
    def _formula(self) -> Formula:
        return ("SeveralQuantiles",) if self._levels else ("Quantile", self.quantile)


class Expectile(pointwise.Expectile, FusedPointwise):
    pass


class EpsilonInsensitive(pointwise.EpsilonInsensitive, FusedPointwise):
    pass


class SquaredEpsilonInsensitive(pointwise.SquaredEpsilonInsensitive, FusedPointwise):
    pass


class ZeroOne(pointwise.ZeroOne, FusedPointwise):
    pass


class Perceptron(pointwise.Perceptron, FusedPointwise):
    pass


class Hinge(pointwise.Hinge, FusedPointwise):
    pass


class SquaredHinge(pointwise.SquaredHinge, FusedPointwise):
    pass


class ModifiedHuber(pointwise.ModifiedHuber, FusedPointwise):
    pass


class Exponential(pointwise.Exponential, FusedPointwise):
    pass


class Logistic(pointwise.Logistic, FusedPointwise):
    pass


class Focal(pointwise.Focal, FusedPointwise):
    def _formula(self) -> Formula:
        name = "SquareFocal" if self.gamma == 2 else "Focal"
        return name, self.gamma, -1.0 if self.alpha is None else self.alpha


class BinaryCrossEntropy(pointwise.BinaryCrossEntropy, FusedPointwise):
    pass


class PoissonLogLink(pointwise.PoissonLogLink, FusedPointwise):
    pass


class GammaLogLink(pointwise.GammaLogLink, FusedPointwise):
    pass


class TweedieLogLink(pointwise.TweedieLogLink, FusedPointwise):
    def _formula(self) -> Formula:
        special = {1.0: "PoissonLogLink", 1.5: "MidTweedieLogLink", 2.0: "GammaLogLink"}
        return special.get(self.power, "TweedieLogLink"), self.power


class TweedieDeviance(pointwise.TweedieDeviance, FusedPointwise):
    def _formula(self) -> Formula:
        special = {
            0.0: "SquaredError",
            1.0: "PoissonDeviance",
            1.5: "MidTweedieDeviance",
            2.0: "GammaDeviance",
        }
        return special.get(self.power, "TweedieDeviance"), self.power


class SquaredLogError(pointwise.SquaredLogError, FusedPointwise):
    pass


class AbsolutePercentageError(pointwise.AbsolutePercentageError, FusedPointwise):
    pass


class SoftmaxCrossEntropy(multiclass.SoftmaxCrossEntropy, FusedMulticlass):
    def _formula(self) -> tuple[str, float]:
        return "SoftmaxCrossEntropy", self.label_smoothing


class CategoricalCrossEntropy(multiclass.CategoricalCrossEntropy, FusedMulticlass):
    def _formula(self) -> tuple[str, float]:
        return "CategoricalCrossEntropy", self.eps


class MulticlassHinge(multiclass.MulticlassHinge, FusedMulticlass):
    def _formula(self) -> tuple[str, float]:
        return "MulticlassHinge", 0.0

    def _curved(self, shaping: Shaping | None = None) -> Loss:
        return super()._curved(Shaping(floor=1.0))
