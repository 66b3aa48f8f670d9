"""fusedloss in scikit-learn."""

from fusedloss import _extras

_extras.require("sklearn", "sklearn")

from fusedloss.adapters.sklearn._accelerate import accelerate  # noqa: E402
from fusedloss.adapters.sklearn.boosting import as_loss  # noqa: E402
from fusedloss.adapters.sklearn.estimators import (  # noqa: E402
    LinearClassifier,
    LinearClassifierCV,
    LinearRegressor,
    LinearRegressorCV,
)
from fusedloss.adapters.sklearn.scoring import scorer  # noqa: E402

__all__ = [
    "LinearClassifier",
    "LinearClassifierCV",
    "LinearRegressor",
    "LinearRegressorCV",
    "accelerate",
    "as_loss",
    "scorer",
]
