"""fusedloss in scikit-learn."""

from fusedloss import _extras

_extras.require("sklearn", "sklearn")

from fusedloss.adapters.sklearn.estimators import (  # noqa: E402
    LinearClassifier,
    LinearClassifierCV,
    LinearRegressor,
    LinearRegressorCV,
)

__all__ = ["LinearClassifier", "LinearClassifierCV", "LinearRegressor", "LinearRegressorCV"]
