"""Any loss in LightGBM. Pickles name this module."""

import importlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from fusedloss._inputs import Array
from fusedloss._loss.base import Loss
from fusedloss.adapters._boosting import callbacks, curvature
from fusedloss.adapters._boosting.targets import boostable
from fusedloss.adapters._lightgbm import runs, training

__all__ = ["Classifier", "Regressor", "metric", "objective", "train"]  # noqa: F822


class Objective(callbacks.Callback):
    def __call__(self, first: Any, second: Any, sample_weight: Any = None) -> tuple[Array, Array]:
        y, scores, weight = self._arrays(first, second, sample_weight)
        return curvature.derivatives(
            self.loss, y, scores, weight, runs.habits(np.shape(scores)[-1])
        )


class Metric(callbacks.MetricCallback):
    def __call__(
        self, first: Any, second: Any, sample_weight: Any = None
    ) -> tuple[str, float, bool]:
        return self.__name__, self._cost(first, second, sample_weight), False


def objective(loss: Loss | str) -> Objective:
    """For `objective` in `lightgbm.cv`. It sets no start or leaves, so `train` does better."""
    return Objective(boostable(loss))


def metric(loss: Loss | str, *, raw: bool) -> Metric:
    """For `feval` or `eval_metric`. Scores are raw in `train` or a custom objective."""
    return Metric(loss, raw)


def train(
    loss: Loss | str,
    params: Mapping[str, Any],
    data: Any,
    num_boost_round: int = 100,
    **host_options: Any,
) -> Any:
    """`lightgbm.train` on this loss. The Booster predicts raw scores.

    Validation sets are scored by the loss, unless `feval` is given.
    """
    return training.train(boostable(loss), params, data, num_boost_round, host_options)


def __getattr__(name: str) -> Any:
    """The estimators alone need scikit-learn."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module("fusedloss.adapters._lightgbm.estimators"), name)
