"""The targets of a model that has a row of scores for each sample, checked before any score."""

import operator
from typing import NamedTuple

import numpy as np

from fusedloss._inputs import Array, scans
from fusedloss._inputs.arrays import Input, as_input, repeated
from fusedloss._inputs.errors import of_each_row
from fusedloss._inputs.weights import row_weights
from fusedloss._loss import faults
from fusedloss._loss.arguments import read_arguments
from fusedloss._loss.traits import Described, PerRow

# Past a few classes, at least one in so many must occur.
_SPARSEST_CLASSES = 20
_HALF = np.array(0.5)


class Targets(NamedTuple):
    """`weight` includes masks and class weights, and is None if all are 1."""

    y: Array
    weight: Array | None


def read_targets(y: object, sample_weight: object) -> tuple[Input, Input | None]:
    targets = as_input("y", y).as_column()
    if not targets.shape:
        raise ValueError(f"{targets.name} must have a row for each sample")
    return targets, row_weights(sample_weight, targets.shape[0])


def stated_outputs(loss: Described, y: Input, n_classes: int | None) -> int | None:
    """The scores of each row: one, or one for each level or class. None if only labels can tell."""
    if (form := loss._traits.classes) is None:
        if n_classes is not None:
            raise ValueError(f"n_classes is for multiclass losses, not {loss!r}")
        return len(loss._traits.levels) or 1
    if n_classes is not None:
        if operator.index(n_classes) < 2:
            raise ValueError(f"n_classes must be at least 2, not {n_classes}")
        return operator.index(n_classes)
    return len(form.class_weight) if form.class_weight else y.shape[-1] if y.shape[1:] else None


def few_classes_in(loss: Described, y: Input) -> int | None:
    """Their number, if these are small integers that the loss takes as they are."""
    form, values = loss._traits.classes, y.values
    if (
        values.dtype.kind not in "iu"
        or values.ndim != 1
        or y.mask is not None
        or not form
        or form.unweighted
    ):
        return None
    lowest, highest = scans.ends_of(values)
    return max(int(highest), 1) + 1 if 0 <= lowest <= highest < _SPARSEST_CLASSES else None


def classes_in(loss: Described, y: Input, weight: Input | None) -> Array:
    """The labels that count, or just the largest if it is small. Checking them comes later."""
    lowest, highest = scans.ends_of(y.values)
    form, values = loss._traits.classes, y.values
    is_plain = y.mask is None and weight is None and form and form.ignore_index is None
    if is_plain and 0 <= lowest <= highest < _SPARSEST_CLASSES:
        return np.array([highest])
    if not (is_plain and lowest >= 0 and highest < np.inf and values.dtype.kind != "V"):
        values = y.floats()
        counts = np.isfinite(values) & (values != (form and form.ignore_index))
        values = values[counts if weight is None else counts & (weight.floats() > 0)]
    return values[scans.factorize_array(values)[1]]


def count_classes(name: str, labels: Array, always_allowed: int, advice: str) -> int:
    """A stray label would ask for a huge model, so most classes may not be absent."""
    largest = int(labels.max(initial=1))
    if largest >= always_allowed and largest >= _SPARSEST_CLASSES * len(np.unique(labels)):
        raise ValueError(
            f"{name} holds the class {largest}, but only {len(np.unique(labels))} classes occur: "
            f"number the classes from 0, or give {advice}"
        )
    return largest + 1


def checked_targets(loss: Described, y: Input, weight: Input | None, outputs: int) -> Targets:
    rows, form, of_mean = y.shape[0], loss._traits.classes, loss._traits.of_mean
    if y.shape[1:] and not form:
        raise ValueError(f"{y.name} has shape {y.shape}, but must be one column")
    scores = repeated(_HALF, (rows, outputs) if loss._traits.has_columns else (rows,))
    if form:  # a kernel would visit every class of every row
        faults.check_targets(loss._traits, read_arguments(loss, 0, y, scores, weight, "sum", None))
    else:
        (of_mean.inner if of_mean else loss)._evaluate(0, y, scores, weight, "sum", None)

    factors = [] if weight is None else [weight.floats()]
    if y.mask is not None:
        factors.append(~np.asarray(y.mask.reshape(rows, -1).any(axis=1)))
    factors += _class_factors(form, y) if form else []
    combined = np.array(factors[0], float) if factors else None
    for factor in factors[1:]:
        assert combined is not None
        combined = np.where((combined > 0) & (factor > 0), combined * factor, 0)
    return Targets(y.values, combined)


def _class_factors(form: PerRow, y: Input) -> list[Array]:
    """Rows that another factor leaves out may hold anything."""
    has_labels = len(y.shape) == 1
    factors = (
        [y.floats() != form.ignore_index] if has_labels and form.ignore_index is not None else []
    )
    if form.class_weight is not None:
        weights = np.array(form.class_weight)
        if has_labels:
            factors.append(weights[np.nan_to_num(y.floats()).clip(0, len(weights) - 1).astype(int)])
        else:
            factors.append(of_each_row(y, lambda t: np.nan_to_num(t).clip(0, 1) @ weights).values)
    return factors
