"""Fast, exact loss functions: value and derivatives in one fused pass."""

import importlib
from typing import TYPE_CHECKING

from fusedloss._definitions.base import Loss
from fusedloss._runtime import __version__, get_num_threads, info, set_num_threads
from fusedloss.losses import (
    AbsoluteError,
    AbsolutePercentageError,
    BinaryCrossEntropy,
    CategoricalCrossEntropy,
    EpsilonInsensitive,
    Expectile,
    Exponential,
    Focal,
    GammaLogLink,
    Hinge,
    Huber,
    LogCosh,
    Logistic,
    ModifiedHuber,
    MulticlassHinge,
    Perceptron,
    PoissonLogLink,
    PseudoHuber,
    Quantile,
    RootMeanSquaredError,
    SoftmaxCrossEntropy,
    SquaredEpsilonInsensitive,
    SquaredError,
    SquaredHinge,
    SquaredLogError,
    TweedieDeviance,
    TweedieLogLink,
    ZeroOne,
)

if TYPE_CHECKING:
    from fusedloss import criteria, metrics, reference
    from fusedloss import plot as plot
    from fusedloss._names import get_loss
    from fusedloss.evaluation import (
        BiasVariance,
        Comparison,
        Report,
        bias_variance,
        compare,
        evaluate,
    )
    from fusedloss.linear import ConvergenceWarning, Fit, LinearObjective, Path
    from fusedloss.penalties import L1, L2, ElasticNet, Penalty

# All but the losses is imported on first use, which keeps `import fusedloss` quick.
_MODULES = ("criteria", "evaluation", "linear", "metrics", "penalties", "plot", "reference")
_MEMBERS = {
    "_names": ("get_loss",),
    "evaluation": ("BiasVariance", "Comparison", "Report", "bias_variance", "compare", "evaluate"),
    "linear": ("ConvergenceWarning", "Fit", "LinearObjective", "Path"),
    "penalties": ("L1", "L2", "ElasticNet", "Penalty"),
}

__all__ = [
    "L1",
    "L2",
    "AbsoluteError",
    "AbsolutePercentageError",
    "BiasVariance",
    "BinaryCrossEntropy",
    "CategoricalCrossEntropy",
    "Comparison",
    "ConvergenceWarning",
    "ElasticNet",
    "EpsilonInsensitive",
    "Expectile",
    "Exponential",
    "Fit",
    "Focal",
    "GammaLogLink",
    "Hinge",
    "Huber",
    "LinearObjective",
    "LogCosh",
    "Logistic",
    "Loss",
    "ModifiedHuber",
    "MulticlassHinge",
    "Path",
    "Penalty",
    "Perceptron",
    "PoissonLogLink",
    "PseudoHuber",
    "Quantile",
    "Report",
    "RootMeanSquaredError",
    "SoftmaxCrossEntropy",
    "SquaredEpsilonInsensitive",
    "SquaredError",
    "SquaredHinge",
    "SquaredLogError",
    "TweedieDeviance",
    "TweedieLogLink",
    "ZeroOne",
    "__version__",
    "bias_variance",
    "compare",
    "criteria",
    "evaluate",
    "get_loss",
    "get_num_threads",
    "info",
    "metrics",
    "reference",
    "set_num_threads",
]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


if not TYPE_CHECKING:  # or type checkers would accept any name

    def __getattr__(name: str) -> object:
        if name in _MODULES:
            return importlib.import_module(f"fusedloss.{name}")
        for module, members in _MEMBERS.items():
            if name in members:
                globals()[name] = getattr(importlib.import_module(f"fusedloss.{module}"), name)
                return globals()[name]
        raise AttributeError(f"module 'fusedloss' has no attribute {name!r}")
