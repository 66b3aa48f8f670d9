"""Any loss in LightGBM. Pickles name this module."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from fusedloss import _extras
from fusedloss._inputs import Array
from fusedloss._loss.base import Loss
from fusedloss.adapters import _boosting

lightgbm = _extras.require("lightgbm", "lightgbm")

__all__ = ["metric", "objective", "train"]

_REFUSED = {
    **dict.fromkeys(
        ["objective", "objective_type", "app", "application", "loss"], "the loss is the objective"
    ),
    **dict.fromkeys(
        ["scale_pos_weight", "is_unbalance", "unbalance", "unbalanced_sets"],
        "give weights to the Dataset",
    ),
    **dict.fromkeys(
        ["linear_tree", "linear_trees"], "linear leaves cannot take in the starting score"
    ),
}


class Objective(_boosting.Callback):
    def __call__(self, first: Any, second: Any, sample_weight: Any = None) -> tuple[Array, Array]:
        y, scores, weight = self._arrays(first, second, sample_weight)
        classes = np.shape(scores)[-1]
        return _boosting.derivatives(self.loss, y, scores, weight, classes / max(classes - 1, 1))


class Metric(_boosting.MetricCallback):
    def __call__(
        self, first: Any, second: Any, sample_weight: Any = None
    ) -> tuple[str, float, bool]:
        return self.__name__, self._cost(first, second, sample_weight), False


def objective(loss: Loss | str) -> Objective:
    """For `objective` in LightGBM's parameters or estimators. It cannot set the start."""
    return Objective(_boosting.boostable(loss))


def metric(loss: Loss | str, *, raw: bool) -> Metric:
    """For `feval` or `eval_metric`. Scores are raw under a custom objective, and only then."""
    return Metric(loss, raw)


def _field(data: Any, name: str) -> Any:
    """Building a Dataset fixes its bins, so that waits for `lightgbm.train` where it can."""
    if data.label is None or data.used_indices is not None:
        data.construct()
    value = getattr(data, name) if data._handle is None else data.get_field(name)
    return None if value is None else np.array(value, float)


@contextlib.contextmanager
def _started_at(data: Any, start: Array) -> Iterator[None]:
    own, rows = _field(data, "init_score"), len(_field(data, "label"))
    scores = np.zeros((rows, len(start))) if own is None else own.reshape(rows, -1, order="F")
    data.set_init_score((scores + start).ravel("F"))
    try:
        yield
    finally:
        data.set_init_score(own)
        if own is None and data._handle is not None:
            data.set_field("init_score", None)


def _add_to_first_trees(booster: Any, start: Array) -> None:
    """`predict` leaves an initial score out, so it goes where built-in objectives put theirs."""
    for tree, score in zip(booster.dump_model(num_iteration=1)["tree_info"], start, strict=True):
        for leaf in range(tree["num_leaves"]):
            place = tree["tree_index"], leaf
            booster.set_leaf_output(*place, booster.get_leaf_output(*place) + score)


def train(
    loss: Loss | str,
    params: Mapping[str, Any],
    data: Any,
    num_boost_round: int = 100,
    **host_options: Any,
) -> Any:
    """`lightgbm.train` on this loss, from its best constant. The Booster predicts raw scores.

    Validation sets are scored by the loss, unless `feval` is given.
    """
    fused, params = _boosting.boostable(loss), dict(params)
    _boosting.refuse(params, _REFUSED)
    y, weight, offset = (_field(data, name) for name in ("label", "weight", "init_score"))
    y, classes = y.ravel(), int(params.pop("num_class", params.pop("num_classes", 0)))
    if offset is not None and offset.size > len(y):
        offset = offset.reshape(len(y), -1, order="F")
    start = _boosting.starting_scores(fused, y, weight, classes, offset)
    if len(start) > 1:
        params["num_class"] = len(start)
    params["objective"] = objective(fused)
    if host_options.get("feval") is None:
        host_options["feval"] = metric(loss, raw=True)
    if host_options.get("init_model") is not None or params.get("boost_from_average") in (
        False,
        "false",
    ):
        return lightgbm.train(params, data, num_boost_round, **host_options)

    validation = host_options.get("valid_sets") or []
    with contextlib.ExitStack() as stack:
        for dataset in dict.fromkeys(
            [data, *([validation] if isinstance(validation, lightgbm.Dataset) else validation)]
        ):
            stack.enter_context(_started_at(dataset, start))
        try:
            booster = lightgbm.train(params, data, num_boost_round, **host_options)
        except lightgbm.basic.LightGBMError as error:
            if "num_features()) > (0)" not in str(error):
                raise
            if len(start) > 1:
                raise ValueError(
                    "no feature can be split: each is constant, or min_data_in_leaf is too large"
                ) from None
            # With nothing to split, a custom objective fails, where a built-in gives an empty tree.
            booster = lightgbm.train(
                {"metric": "None", **params, "objective": "l2"}, data, 1, **host_options
            )
    _add_to_first_trees(booster, start)
    return booster
