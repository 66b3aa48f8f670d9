"""LightGBM's own metrics, of scores that it does not hold."""

from typing import Any

import numpy as np

from fusedloss._inputs import Array
from fusedloss._native.call import Fused
from fusedloss.adapters._boosting.callbacks import chances_of
from fusedloss.adapters._boosting.choice import check_host_metrics, refuse
from fusedloss.adapters._lightgbm import lightgbm, settings
from fusedloss.adapters._lightgbm.datasets import fields_of

_READ_BY_METRICS = (
    *("metric", "alpha", "fair_c", "tweedie_variance_power", "eval_at", "label_gain"),
    *("multi_error_top_k", "auc_mu_weights", "num_class", "num_threads"),
)


class HostMetrics:
    """A Booster with no trees scores stand-ins for the data sets, whose initial scores we set."""

    def __init__(self, loss: Fused, params: dict[str, Any]) -> None:
        if loss._traits.levels:
            refuse("metric", "LightGBM has none for several quantile levels")
        check_host_metrics(loss, settings.named_metrics(params))
        self._loss, self._stand_ins = loss, dict[Any, Any]()
        self._params = {name: params[name] for name in _READ_BY_METRICS if name in params}
        # Some metrics of classes take probabilities and others raw scores, so LightGBM converts.
        self._params["objective"] = "multiclass" if loss._traits.classes else "none"
        self._params |= {"verbosity": -1, "force_col_wise": True, "num_leaves": 2}
        self._verbosity = int(settings.number(params, "verbosity", 1))

    def _stand_in(self, data: Any) -> Any:
        y, weight, _ = fields_of(data)
        traits, bounds = self._loss._traits, data.get_field("group")
        return lightgbm.Dataset(
            np.zeros((len(y), 1), np.float32),
            np.maximum(y, 0) if traits.has_labels and not traits.classes else y,
            weight=weight,
            group=None if bounds is None else np.diff(bounds),
            params={"verbosity": -1, "num_threads": self._params.get("num_threads")},
        ).construct()

    def of(self, data: Any, scores: Array) -> list[tuple[str, float, bool]]:
        if data not in self._stand_ins:
            self._stand_ins[data] = self._stand_in(data)
        loss = self._loss
        if not loss._traits.classes:
            scores = loss.inverse_link(scores) if loss._traits.link else chances_of(loss, scores)
        judge = lightgbm.Booster(self._params, self._stand_ins[data].set_init_score(scores))
        found = [tuple(result)[1:4] for result in judge.eval_train()]
        if self._verbosity >= 0:  # all Boosters share the one that was set last
            judge.reset_parameter({"verbosity": self._verbosity})
        return found
