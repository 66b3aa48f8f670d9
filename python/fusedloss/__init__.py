"""Fast, exact loss functions: value and derivatives in one fused pass."""

import importlib
from types import ModuleType

from fusedloss import criteria, metrics, reference
from fusedloss._definitions.base import Loss
from fusedloss._names import get_loss
from fusedloss._runtime import __version__, get_num_threads, info, set_num_threads
from fusedloss.evaluation import BiasVariance, Comparison, Report, bias_variance, compare, evaluate
from fusedloss.linear import ConvergenceWarning, Fit, LinearObjective, Path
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
from fusedloss.penalties import L1, L2, ElasticNet, Penalty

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


def __getattr__(name: str) -> ModuleType:
    """`plot` needs matplotlib, so it is imported on first use."""
    if name == "plot":
        return importlib.import_module("fusedloss.plot")
    raise AttributeError(f"module 'fusedloss' has no attribute {name!r}")
