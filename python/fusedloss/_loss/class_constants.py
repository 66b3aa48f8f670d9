"""The best constant row of predictions, for each multiclass loss."""

import functools
import math
from typing import Any

import numpy as np

from fusedloss._inputs import Array
from fusedloss._inputs.arrays import Input
from fusedloss._inputs.errors import mean_of_nothing
from fusedloss._inputs.keys import class_counts
from fusedloss._loss import targets
from fusedloss._loss.traits import Constant, Described


def _shares(loss: Described, y_true: Input, sample_weight: object, shift: Input | None) -> Array:
    is_bare = sample_weight is None and shift is None
    if is_bare and (few := targets.few_classes_in(loss, y_true)):
        return class_counts(y_true.values, few, None) / len(y_true.values)
    y, given = targets.read_targets(y_true, sample_weight)
    if shift is not None and (len(shift.shape) != 2 or shift.shape[:1] != y.shape[:1]):
        raise ValueError(
            f"offset must have a row of scores for each target, but has shape {shift.shape}"
        )
    classes = targets.stated_outputs(loss, y, None if shift is None else shift.shape[1])
    classes = classes or targets.count_classes(
        y.name, targets.classes_in(loss, y, given), 1000, "class weights or an offset for each"
    )
    labels, weight = targets.checked_targets(loss, y, given, classes)
    counts = np.s_[:] if weight is None else weight > 0
    labels = (labels if labels.dtype.kind in "iu" else Input(y.name, labels).floats())[counts]
    weight = None if weight is None else weight[counts]
    if len(labels) == 0:
        raise mean_of_nothing()
    if labels.ndim > 1:
        return np.asarray(np.average(labels, 0, weight))
    mass = np.bincount(labels.astype(np.intp, copy=False), weight, classes)
    return np.asarray(mass / mass.sum())


def _chances(*arguments: Any) -> Array:
    shares = _shares(*arguments)
    return np.asarray(shares / shares.sum())


def _majority(*arguments: Any) -> Array:
    """A margin for one class costs twice the others' share, against 1 for none."""
    shares = _chances(*arguments)
    return np.asarray((np.sign(shares - 0.5) + 1) / 2 * (np.arange(len(shares)) == shares.argmax()))


def _logits(smoothing: float, loss: Described, y: Input, weight: Any, shift: Input | None) -> Array:
    shares = _shares(loss, y, weight, shift)
    if smoothing:
        shares = (1 - smoothing) * shares + smoothing / len(shares)
    if shift is None and 0.0 not in shares.tolist():
        logs = np.log(shares)
        return logs - math.fsum(logs.tolist()) / len(logs)
    with np.errstate(divide="ignore"):
        scores: Array = np.log(shares)
    occurs = shares > 0
    for _ in range(0 if shift is None else 10_000):
        # Iterative scaling: the summed gradient is the predicted shares less the true ones.
        excess = loss._evaluate(1, y, shift.floats() + scores, weight, "mean", None)[1].sum(axis=0)  # type: ignore[union-attr]
        step = np.log1p(np.maximum(excess[occurs] / shares[occurs], -1 + 1e-12))
        scores[occurs] -= step
        if np.abs(step).max() < 1e-12:
            break
    return scores - scores[occurs].sum() / np.count_nonzero(occurs)  # type: ignore[no-any-return]


SHARES = Constant(_chances, False, None)
MAJORITY = Constant(_majority, False, None)


def log_shares(smoothing: float) -> Constant:
    return Constant(functools.partial(_logits, smoothing), True, None)
