"""XGBoost's own metrics, of scores that it does not hold."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from fusedloss._inputs import Array
from fusedloss._native.call import Fused
from fusedloss.adapters._boosting.callbacks import chances_of
from fusedloss.adapters._boosting.choice import check_host_metrics
from fusedloss.adapters._xgboost import xgboost

# The parameters of objectives, and the metric that reads each.
READ_BY = {"quantile_alpha": "quantile", "huber_slope": "mphe", "tweedie_variance_power": ""}


def labels_of(data: Any) -> tuple[Array, Array | None]:
    """And the weights."""
    y, weight = data.get_label(), data.get_weight()
    if y.size == 0:
        raise ValueError("a DMatrix has no labels")
    y = y.reshape(data.num_row(), -1) if y.size > data.num_row() else y
    return y, weight if weight.size else None


class HostMetrics:
    """A Booster with no trees scores stand-ins for the data sets, whose margins we set."""

    def __init__(
        self, loss: Fused, params: dict[str, Any], sets: Sequence[Any], outputs: int
    ) -> None:
        names = params["eval_metric"]
        check_host_metrics(loss, names)
        self._loss, self._stand_ins = loss, {data: self._stand_in(loss, data) for data in sets}
        own = {name: params.get(name) for name, metric in READ_BY.items() if metric in names}
        own["num_class" if loss._traits.classes else "num_target"] = outputs
        own |= {"objective": "reg:squarederror", "base_score": 0, "nthread": params.get("nthread")}
        self._judge = xgboost.Booster(own | {"eval_metric": names}, list(self._stand_ins.values()))
        # Its first use seeds the generator that all Boosters of a thread share.
        with ThreadPoolExecutor(1) as elsewhere:
            elsewhere.submit(self._judge.save_config).result()

    @staticmethod
    def _stand_in(loss: Fused, data: Any) -> Any:
        y, weight = labels_of(data)
        y = np.maximum(y, 0) if loss._traits.has_labels and not loss._traits.classes else y
        groups = data.get_group()
        return xgboost.DMatrix(
            np.zeros((len(y), 1), np.float32),
            y,
            weight=weight,
            group=groups if len(groups) else None,
        )

    def of(self, data: Any, scores: Array) -> list[tuple[str, float]]:
        loss, stand_in = self._loss, self._stand_ins[data]
        linked = loss.inverse_link(scores) if loss._traits.link else chances_of(loss, scores)
        stand_in.set_base_margin(linked)
        entries = self._judge.eval(stand_in, "").split("\t-")[1:]
        return [(name, float(value)) for name, _, value in (x.rpartition(":") for x in entries)]
