"""LightGBM's part in `Regressor` and `Classifier`."""

from typing import Any

from fusedloss._inputs import Array
from fusedloss._native.call import Fused
from fusedloss.adapters._lightgbm import lightgbm, settings, training
from fusedloss.adapters.sklearn._boosted import BoostedClassifier, BoostedRegressor, Rows


class _InLightGBM:
    params: Any
    num_boost_round: int
    booster_: Any
    _of_wrappers: tuple[str, ...] = ("class_weight",)

    def _gains(self) -> Any:
        return self.booster_.feature_importance("gain")

    def _train(
        self, loss: Fused, classes: int, rows: Rows, watched: list[Rows], patience: int | None
    ) -> tuple[Any, dict[str, Any], int]:
        params = {"verbosity": -1} | settings.read_params(self.params or {})
        if classes:
            params["num_class"] = classes
        data, log = lightgbm.Dataset(rows.X, rows.y, weight=rows.weight), dict[str, Any]()
        callbacks = [lightgbm.record_evaluation(log)]
        if patience:
            if settings.is_dart(params):
                raise ValueError("early_stopping_rounds cannot be had with boosting=dart")
            params["early_stopping_round"] = patience
        valid_sets = [lightgbm.Dataset(x.X, x.y, data, x.weight) for x in watched]
        options = {"valid_sets": valid_sets, "callbacks": callbacks}
        booster = training.train(loss, params, data, self.num_boost_round, options)
        return booster, log, booster.current_iteration()

    def _raw_scores(self, X: Any) -> Array:
        threads = settings.read_params(self.params or {}).get("num_threads")
        return self.booster_.predict(X, num_threads=threads)  # type: ignore[no-any-return]


class Regressor(_InLightGBM, BoostedRegressor):
    """LightGBM on any regression loss. `params` are those of `train`."""

    __module__ = "fusedloss.adapters.lightgbm"


class Classifier(_InLightGBM, BoostedClassifier):
    """LightGBM on any loss of labels, by default the logistic or softmax one."""

    __module__ = "fusedloss.adapters.lightgbm"
