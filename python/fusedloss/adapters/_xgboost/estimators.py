"""XGBoost's part in `Regressor` and `Classifier`."""

import math
from typing import Any

from scipy import sparse

from fusedloss._inputs import Array
from fusedloss._native.call import Fused
from fusedloss.adapters._xgboost import settings, training, xgboost
from fusedloss.adapters.sklearn._boosted import BoostedClassifier, BoostedRegressor, Rows


class _InXGBoost:
    params: Any
    num_boost_round: int
    booster_: Any
    n_features_in_: int
    _of_wrappers: tuple[str, ...] = ("early_stopping_rounds", "missing", "n_estimators")

    def _gains(self) -> Any:
        names = self.booster_.feature_names or [f"f{k}" for k in range(self.n_features_in_)]
        gains = self.booster_.get_score(importance_type="total_gain")
        return [gains.get(name, 0) for name in names]

    def _with_zeros(self, X: Any) -> tuple[Any, float]:
        """And the missing value. XGBoost takes a sparse 0 for one, so all do as the first did."""
        if self._was_sparse:
            return X, 0.0
        return X.toarray() if sparse.issparse(X) else X, math.nan

    def _matrix(self, X: Any, y: Any = None, weight: Any = None, **options: Any) -> Any:
        given = settings.read_params(self.params or {})
        is_binned = given.get("tree_method", "hist") in ("hist", "auto") and not (
            given.get("booster") == "gblinear" or "updater" in given
        )
        # Binning at once saves a copy of the features, as XGBoost's own estimators do.
        if y is not None and is_binned:
            kind, options = xgboost.QuantileDMatrix, options | {"max_bin": given.get("max_bin")}
        else:
            kind, options = xgboost.DMatrix, {}
        threads = given.get("nthread", given.get("n_jobs"))
        X, options["missing"] = self._with_zeros(X)
        return kind(X, y, weight=weight, nthread=threads, enable_categorical=True, **options)

    def _train(
        self, loss: Fused, classes: int, rows: Rows, watched: list[Rows], patience: int | None
    ) -> tuple[Any, dict[str, Any], int]:
        self._was_sparse = sparse.issparse(rows.X)
        data, log = self._matrix(*rows), dict[str, Any]()
        evals = [(self._matrix(*x, ref=data), f"valid_{k}") for k, x in enumerate(watched)]
        params = settings.read_params(self.params or {}) | (
            {"num_class": classes} if classes else {}
        )
        if patience and (params.get("booster") == "gblinear" or settings.is_dropping(params)):
            raise ValueError(
                "early_stopping_rounds cannot be had with gblinear or DART, which change the best "
                "round's model afterwards"
            )
        options = {"evals": evals, "evals_result": log, "verbose_eval": False}
        options["callbacks"] = (
            [xgboost.callback.EarlyStopping(rounds=patience, save_best=True)] if patience else []
        )
        booster = training.train(loss, params, data, self.num_boost_round, options)
        return booster, log, booster.num_boosted_rounds()

    def _raw_scores(self, X: Any) -> Array:
        if settings.read_params(self.params or {}).get("booster") == "gblinear":
            return self.booster_.predict(self._matrix(X))  # type: ignore[no-any-return]
        X, missing = self._with_zeros(X)
        return self.booster_.inplace_predict(X, missing=missing)  # type: ignore[no-any-return]


class Regressor(_InXGBoost, BoostedRegressor):
    """XGBoost on any regression loss. `params` are those of `train`."""

    __module__ = "fusedloss.adapters.xgboost"


class Classifier(_InXGBoost, BoostedClassifier):
    """XGBoost on any loss of labels, by default the logistic or softmax one."""

    __module__ = "fusedloss.adapters.xgboost"
