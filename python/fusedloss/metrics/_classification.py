"""Classification metrics. Columns follow the order of the labels. Pickles name this module."""

import functools
import math
import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fusedloss import losses
from fusedloss._inputs import Array
from fusedloss._inputs.arrays import Input
from fusedloss._inputs.errors import Search, bad_value
from fusedloss.metrics import _labels, _tables
from fusedloss.metrics._class_scores import ClassScore, show
from fusedloss.metrics._scores import Score

_HINGE = Score(losses.Hinge())
_MULTICLASS_HINGE = losses.MulticlassHinge()
_BINARY_BRIER = Score(losses.BinaryCrossEntropy(), ("BinaryBrier",))
_BRIER = Score(losses.CategoricalCrossEntropy(), ("Brier",))


def _arguments(
    y_true: object, name: str, predictions: object, sample_weight: object
) -> tuple[Input, Input, Array | None]:
    y, z = _labels.as_labels("y_true", y_true), _tables.numbers(name, predictions)
    _tables.check_lengths(y, z)
    return y, z, _tables.weights(sample_weight, y)


def _eps(z: Input) -> float:
    return {"e": 2.0**-10, "f": 2.0**-23}.get(z.values.dtype.char, 2.0**-52)


def _one_column(y: Input) -> Input:
    if y.values.ndim > 1:
        raise ValueError(f"{y.name} must have one label for each sample, but has shape {y.shape}")
    return y


def _declared(labels: object) -> tuple[list[Any], bool]:
    """The declared classes in order, and whether they were given so."""
    given = _one_column(_labels.as_labels("labels", labels))
    classes = _labels.find_classes(given, math.inf)
    return classes, classes == given.values.tolist()


def _classes_of_columns(y: Input, z: Input, declared: list[Any] | None) -> list[Any]:
    """The classes that the columns of `z` stand for. A single column stands for two."""
    needed = 2 if z.values.ndim == 1 else z.shape[1]
    classes = _labels.find_classes(y, needed) if declared is None else declared
    if len(classes) != needed:
        source, advice = (
            ("y_true", "; list them all in labels") if declared is None else ("labels", "")
        )
        raise ValueError(
            f"{z.name} of shape {z.shape} covers {needed} classes, but {source} has "
            f"{'more' if len(classes) > needed else f'only {len(classes)}'}: {show(classes)}"
            f"{advice if len(classes) < needed else ''}"
        )
    if declared is not None and z.values.ndim == 1:
        _check_subset(y, declared)
    return classes


def _check_subset(y: Input, declared: list[Any]) -> None:
    if not set(_labels.find_classes(y, 2)) <= set(declared):
        index = next(i for i, label in enumerate(y.values) if label not in declared)
        raise _labels.item_error(y, index, f"one of the labels, {show(declared)}")


def _score_probabilities(
    loss: Score,
    y: Input,
    z: Input,
    weight: Array | None,
    labels: object,
    normalize: bool,
) -> float:
    declared, is_in_order = (None, True) if labels is None else _declared(labels)
    if not is_in_order:
        message = f"labels is not in order; {z.name}'s columns are read as {show(declared or [])}"
        warnings.warn(message, UserWarning, stacklevel=3)
    classes = None
    if y.values.ndim == 1:
        classes = _classes_of_columns(y, z, declared)
    else:
        y = _indicators(y, z, declared)
    score = ClassScore(loss, y, classes, z, weight)
    value = score.total(normalize)
    if score.largest_sum_gap > math.sqrt(_eps(z)) + 1e-8:
        message = (
            f"The rows of {z.name} do not sum to one: one is off by {score.largest_sum_gap:.3g}."
        )
        warnings.warn(message, UserWarning, stacklevel=3)
    return value


def _indicators(y: Input, z: Input, declared: list[Any] | None) -> Input:
    """Checked rows of 0 and 1, or their last column where `z` has only that class's."""
    y = _tables.numbers(y.name, y.values)
    columns = 2 if z.values.ndim == 1 else z.shape[1]
    if y.shape[1] != columns or len(declared or range(columns)) != columns:
        raise ValueError(
            f"y_true of shape {y.shape}, {z.name} of shape {z.shape} and any labels "
            "differ in their number of classes"
        )
    if found := Search().first(y, lambda x: (x != 0) & (x != 1)):
        raise bad_value(y, found, _labels.AN_INDICATOR)
    if z.values.ndim > 1:
        return y
    if (y.values[:, 0] == y.values[:, 1]).any():
        raise ValueError(f"y_true must be one-hot where {z.name} has one column")
    return y.part(np.s_[:, 1])


@functools.lru_cache
def _log_loss_kernel(is_binary: bool, eps: float) -> Score:
    if is_binary:
        return Score(losses.BinaryCrossEntropy(), ("BinaryLogLoss", eps))
    return Score(losses.CategoricalCrossEntropy(eps))


def log_loss(
    y_true: ArrayLike,
    y_proba: ArrayLike | None = None,
    *,
    normalize: bool = True,
    sample_weight: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    y_pred: ArrayLike | None = None,
) -> float:
    """The mean cross-entropy of probabilities, or its sum without `normalize`.

    `y_proba` has a column for each class, or one column for the greater of two. It is clipped to
    [eps, 1 - eps] for the eps of its float type. `labels` lists the classes where `y_true` lacks
    some. `y_pred` is the name that scikit-learn gave `y_proba` before version 1.9.
    """
    if (y_proba is None) == (y_pred is None):
        raise ValueError("give the probabilities once, as y_proba or as y_pred")
    _tables.check_flag("normalize", normalize)
    y, z, weight = _arguments(
        y_true, "y_proba", y_pred if y_proba is None else y_proba, sample_weight
    )
    return _score_probabilities(
        _log_loss_kernel(z.values.ndim == 1, _eps(z)), y, z, weight, labels, normalize
    )


def _sides(y: Input, positive: Any, found: list[Any]) -> list[Any]:
    """The negative and the positive class. One that the samples lack may be None."""
    others = [label for label in found if label != positive]
    if len(others) > 1:
        problem = (
            "more than two classes"
            if len(found) > 2
            else f"two classes other than pos_label={positive!r}"
        )
        raise ValueError(
            f"{y.name} has {problem}, {show(found)}, but there is one column of predictions"
        )
    return [others[0] if others else 0 if positive == 1 else None, positive]


def brier_score_loss(
    y_true: ArrayLike,
    y_proba: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    pos_label: Any = None,
    labels: ArrayLike | None = None,
    scale_by_half: bool | str = "auto",
) -> float:
    """The mean squared distance of the probabilities from the one-hot target.

    `y_proba` has a column for each class, or one column for the class `pos_label`. That defaults
    to 1 for labels in {0, 1} or {-1, 1}, and to the greater of other numbers. By default the result
    is halved for two classes, so that it lies in [0, 1].
    """
    if not (isinstance(scale_by_half, bool | np.bool_) or scale_by_half == "auto"):
        raise ValueError(f"scale_by_half must be True, False or 'auto', not {scale_by_half!r}")
    y, z, weight = _arguments(y_true, "y_proba", y_proba, sample_weight)
    if z.values.ndim > 1:
        value = _score_probabilities(_BRIER, y, z, weight, labels, True)
    else:
        found = _labels.find_classes(_one_column(y), 2)
        if pos_label is None:
            if isinstance(found[0], str | bytes):
                raise ValueError(
                    f"pos_label must say which of {show(found)} y_proba is the chance of"
                )
            pos_label = 1 if found in ([0], [-1]) else found[-1]
        value = 2 * ClassScore(_BINARY_BRIER, y, _sides(y, pos_label, found), z, weight).total()
    halves = z.shape[1:] in ((), (2,)) if scale_by_half == "auto" else scale_by_half
    return value / 2 if halves else value


def hinge_loss(
    y_true: ArrayLike,
    pred_decision: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """The mean hinge loss of raw scores: one column for the greater of two classes, else one each.

    Where `y_true` has a single class, 1 is positive, 0 and -1 are negative, and any other needs
    `labels`.
    """
    y, z, weight = _arguments(y_true, "pred_decision", pred_decision, sample_weight)
    declared = None if labels is None else _declared(labels)[0]
    _one_column(y)
    if z.values.ndim > 1:
        if z.shape[1] == 2:
            raise ValueError("pred_decision must have one column for two classes, not two")
        return ClassScore(
            _MULTICLASS_HINGE, y, _classes_of_columns(y, z, declared), z, weight
        ).total()
    classes = declared or _labels.find_classes(y, 2)
    if classes in ([-1], [0], [1]):
        if declared:
            _check_subset(y, declared)
        classes = _sides(y, 1, classes)
    elif declared or len(classes) != 2:
        classes = _classes_of_columns(y, z, declared)
    return ClassScore(_HINGE, y, classes, z, weight).total()
