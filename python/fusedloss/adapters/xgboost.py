"""Any loss in XGBoost. Pickles name this module."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fusedloss import _extras
from fusedloss._inputs import Array
from fusedloss._loss.base import Loss
from fusedloss._native.call import Fused
from fusedloss._native.threads import beside_host
from fusedloss.adapters import _boosting

xgboost = _extras.require("xgboost", "xgboost")

__all__ = ["metric", "objective", "train"]

_REFUSED = {
    "objective": "the loss is the objective",
    "scale_pos_weight": "give weights to the DMatrix",
}
# The parameters that are compared with sums of gradient or curvature, and their defaults.
_IN_UNITS_OF_LOSS = {
    ("lambda", "reg_lambda"): 1,
    ("alpha", "reg_alpha"): 0,
    ("gamma", "min_split_loss"): 0,
    ("min_child_weight",): 1,
}


def _derivatives(loss: Fused, y: Any, scores: Any, weight: Any) -> tuple[Array, Array]:
    with beside_host(np.size(scores)):
        return _boosting.derivatives(loss, y, scores, weight, softmax_factor=2)


class Objective(_boosting.Callback):
    def __call__(self, first: Any, second: Any, sample_weight: Any = None) -> tuple[Array, Array]:
        return _derivatives(self.loss, *self._arrays(first, second, sample_weight))


class Metric(_boosting.MetricCallback):
    def __call__(self, first: Any, second: Any, sample_weight: Any = None) -> Any:
        with beside_host(np.size(first)):
            cost = self._cost(first, second, sample_weight)
        return (self.__name__, cost) if isinstance(second, xgboost.DMatrix) else cost


def objective(loss: Loss | str) -> Objective:
    """For `obj` in `xgboost.train`, or `objective` in its estimators. It cannot set the start."""
    return Objective(_boosting.boostable(loss))


def metric(loss: Loss | str, *, raw: bool) -> Metric:
    """For `custom_metric` or `eval_metric`. Scores are raw only under a custom objective."""
    return Metric(loss, raw)


class _ExactLog(xgboost.callback.TrainingCallback):  # type: ignore[name-defined,misc]
    """XGBoost rounds a metric to six decimals. This restores it before early stopping looks."""

    def __init__(self, loss: Loss | str) -> None:
        self._metric, self._costs = metric(loss, raw=True), list[float]()

    def measure(self, scores: Array, data: Any) -> Any:
        name, cost = self._metric(scores, data)
        self._costs.append(cost)
        return name, cost

    def after_iteration(self, model: Any, epoch: int, evals_log: dict[str, Any]) -> bool:
        for log, cost in zip(evals_log.values(), self._costs, strict=False):
            log[self._metric.__name__][-1] = cost
        self._costs.clear()
        return False


def train(
    loss: Loss | str,
    params: Mapping[str, Any],
    data: Any,
    num_boost_round: int = 10,
    **host_options: Any,
) -> Any:
    """`xgboost.train` on this loss, from its best constant. The Booster predicts raw scores.

    Validation sets are scored by the loss, unless `custom_metric` is given.
    """
    fused, params = _boosting.boostable(loss), dict(params)
    _boosting.refuse(params, _REFUSED)
    y, weight = data.get_label(), data.get_weight()
    if y.size == 0:
        raise ValueError("data has no labels")
    weight = weight if weight.size else None
    y = y.reshape(data.num_row(), -1) if y.size > data.num_row() else y
    start = _boosting.starting_scores(fused, y, weight, int(params.get("num_class", 0)))
    # A margin that comes with the data replaces the base score, and an earlier model has its own.
    if (
        host_options.get("xgb_model") is None
        and params.get("base_score") is None
        and data.get_base_margin().size == 0
    ):
        params["base_score"] = start.tolist()
    if fused._traits.has_columns:
        params["num_class"] = len(start)
    params["objective"] = "reg:squarederror"  # whose link is the identity
    params.setdefault("disable_default_eval_metric", "eval_metric" not in params)

    # XGBoost makes no split that gains under 1e-6, so tiny targets count as heavier rows.
    spread = _boosting.spread_of(y, weight) if fused._traits.is_of_residuals else 0
    if 0 < spread < 0.01 and params.get("booster") != "gblinear":
        heaviness = min((0.01 / spread) ** 2, 1e24)
        weight = heaviness * (
            data.get_weight() if weight is not None else np.ones(len(y), np.float32)
        )
        for names, default in _IN_UNITS_OF_LOSS.items():
            given = [params.pop(name) for name in names if params.get(name) is not None]
            params[names[0]] = heaviness * float(given[0] if given else default)

    if host_options.get("custom_metric") is None:
        log = _ExactLog(loss)
        host_options.update(
            custom_metric=log.measure, callbacks=[log, *(host_options.get("callbacks") or [])]
        )
    # The labels are read once, since XGBoost copies them each time.
    return xgboost.train(
        params,
        data,
        num_boost_round,
        obj=lambda scores, _: _derivatives(fused, y, scores, weight),
        **host_options,
    )
