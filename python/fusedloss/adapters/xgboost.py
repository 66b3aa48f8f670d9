"""Any loss in XGBoost. Pickles name this module."""

import importlib
from typing import Any

import numpy as np

from fusedloss._inputs import Array
from fusedloss._loss.base import Loss
from fusedloss._native.threads import beside_host
from fusedloss.adapters._boosting import callbacks, curvature
from fusedloss.adapters._boosting.targets import boostable
from fusedloss.adapters._xgboost import runs, training, xgboost

__all__ = ["Classifier", "Regressor", "metric", "objective", "train"]  # noqa: F822


class Objective(callbacks.Callback):
    def __call__(self, first: Any, second: Any, sample_weight: Any = None) -> tuple[Array, Array]:
        y, scores, weight = self._arrays(first, second, sample_weight)
        with beside_host(np.size(scores)):
            return curvature.derivatives(self.loss, y, scores, weight, runs.HABITS)


class Metric(callbacks.MetricCallback):
    def __call__(self, first: Any, second: Any, sample_weight: Any = None) -> Any:
        with beside_host(np.size(first)):
            cost = self._cost(first, second, sample_weight)
        return (self.__name__, cost) if isinstance(second, xgboost.DMatrix) else cost


def objective(loss: Loss | str) -> Objective:
    """For `obj` in `xgboost.cv`. It sets no start or leaves, so `train` does better."""
    return Objective(boostable(loss))


def metric(loss: Loss | str, *, raw: bool) -> Metric:
    """For `custom_metric` or `eval_metric`. Scores are raw in `train` or a custom objective."""
    return Metric(loss, raw)


def train(
    loss: Loss | str, params: Any, data: Any, num_boost_round: int = 10, **host_options: Any
) -> Any:
    """`xgboost.train` on this loss. The Booster predicts raw scores.

    Validation sets are scored by the loss, unless `custom_metric` is given.
    """
    return training.train(boostable(loss), params, data, num_boost_round, host_options)


def __getattr__(name: str) -> Any:
    """The estimators alone need scikit-learn."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module("fusedloss.adapters._xgboost.estimators"), name)
