"""The criteria of learners that combine votes: nearest neighbours, AdaBoost and boosted trees."""

import contextlib
import itertools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fusedloss import losses
from fusedloss._inputs import Array
from fusedloss._inputs.arrays import as_input
from fusedloss._inputs.frames import check_aligned
from fusedloss._inputs.keys import with_keys
from fusedloss._inputs.votes import LabelTable
from fusedloss._inputs.weights import checked_weights as plain_weights
from fusedloss._loss.base import Loss
from fusedloss._loss.constants import MEAN, best_constants
from fusedloss._names import as_fused
from fusedloss._native import core
from fusedloss.criteria._samples import (
    FEW_RANKS,
    check_present,
    checked_weights,
    class_moments,
    column_key,
    plain_moments,
)

_ZERO_ONE = losses.ZeroOne()
_LEAST_ODDS = 2.0**-52


class AdaBoostStep(NamedTuple):
    error: float
    alpha: float
    weights: Array


class LeafConstants(NamedTuple):
    """The leaves that have weight, in order, and a constant for each."""

    leaves: Array
    constants: Array


def knn_risk(
    y: ArrayLike, neighbor_labels: ArrayLike, sample_weight: ArrayLike | None = None
) -> Array:
    """The 0-1 risk of the majority vote of the nearest k neighbours, at index k - 1.

    `neighbor_labels` has a row for each sample, nearest first. A tie goes to the lowest label.
    """
    check_aligned({"y": y, "neighbor_labels": neighbor_labels, "sample_weight": sample_weight})
    table = LabelTable("neighbor_labels", neighbor_labels)
    if len(table.shape) != 2 or 0 in table.shape:
        raise ValueError(
            f"neighbor_labels must have shape (samples, neighbours), but has {table.shape}"
        )
    rows = table.shape[0]
    weight = checked_weights(sample_weight, rows).values
    truth = table.column("y", y, rows)
    errors, _ = with_keys(
        lambda key: core.vote_errors(key, table.true_ranks(key, truth)[0], weight), table.key
    )
    return errors[0] / (rows if weight is None else weight.sum())  # type: ignore[no-any-return]


def adaboost_step(
    y: ArrayLike, predictions: ArrayLike, sample_weight: ArrayLike | None = None
) -> AdaBoostStep:
    """The weighted error of a weak classifier, its vote alpha, and next weights that sum to 1.

    Labels are binary, and a prediction above 0 is positive. alpha is log((1 - error) / error) / 2,
    kept within about 18 of 0. At an error of 0, one half or 1, the weights keep their proportions.
    """
    check_aligned({"y": y, "predictions": predictions, "sample_weight": sample_weight})
    labels: Any = as_input("y", y)
    if len(labels.shape) != 1 or labels.mask is not None:
        raise ValueError(f"y must be one column without a mask, but has shape {labels.shape}")
    weight = checked_weights(sample_weight, labels.shape[0]).values
    scores: Any = as_input("predictions", predictions)
    if scores.values.itemsize < 8 and scores.values.dtype.kind in "fV":
        scores = scores._replace(values=scores.floats())  # or the loss would round the weights
    missed = _ZERO_ONE._evaluate(0, labels, scores, weight, "none", None).ravel()
    wrong, right = core.rebalance(missed, weight)
    alpha = math.log(max(right, _LEAST_ODDS * wrong) / max(wrong, _LEAST_ODDS * right)) / 2
    return AdaBoostStep(wrong / (wrong + right), alpha, missed)


def leaf_constants(
    loss: Loss | str,
    y: ArrayLike,
    scores: ArrayLike,
    leaf: ArrayLike,
    sample_weight: ArrayLike | None = None,
) -> LeafConstants:
    """For each leaf, the `best_constant` to add to the scores of its rows."""
    fused = as_fused(loss)
    is_mean = fused._traits.constant is MEAN
    if is_mean and scores is not None and (leaves := plain_moments(leaf, y, scores, sample_weight)):
        return LeafConstants(leaves.labels, leaves.means)
    targets, offsets = as_input("y", y), as_input("scores", scores)
    check_aligned({"y": y, "scores": scores, "leaf": leaf, "sample_weight": sample_weight})
    if not targets.shape:
        raise ValueError("y must have a row for each sample")
    key = column_key("leaf", leaf, targets.shape[0])
    weights = checked_weights(sample_weight, targets.shape[0])
    call: Any = (targets, offsets)
    # Each leaf scales its own weights, if theirs lie too far apart for one unit.
    weight = (
        weights.values if weights.unit == 1 else plain_weights(sample_weight, len(key.values))[0]
    )
    if (
        is_mean
        and weights.unit == 1
        and targets.mask is None
        and targets.shape == offsets.shape == key.values.shape
    ):
        # A residual may be too large to square, which the general way does not mind.
        with contextlib.suppress(ValueError):
            leaves = class_moments("leaf", key, targets, weights, offsets)
            return LeafConstants(leaves.labels, leaves.means)

    fused(*call, sample_weight=weights.values)  # so that an error has the index of the whole
    (order, ends), (key,) = with_keys(core.sort_rows, key.compact(FEW_RANKS))
    parts = [order[start:end] for start, end in itertools.pairwise([0, *ends.tolist()])]
    mass = np.array(
        [len(rows) if weights.values is None else weights.values[rows].sum() for rows in parts]
    )
    ranks = np.flatnonzero(mass)
    check_present("leaf", key, ranks, weights)
    constants = best_constants(fused, targets, weight, offsets, [parts[k] for k in ranks.tolist()])
    return LeafConstants(key.labels(ranks).values, constants)
