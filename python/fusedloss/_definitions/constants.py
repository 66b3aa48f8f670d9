"""The best constant prediction. It asks only the loss itself, so it serves the reference too."""

import math
from typing import Any

import numpy as np

from fusedloss._arguments import check_weight
from fusedloss._definitions import domains, multiclass, pointwise
from fusedloss._definitions.base import Array, Loss
from fusedloss._definitions.links import LOG_LINKS
from fusedloss._definitions.objective import checked_targets, count_outputs, mean_of_nothing
from fusedloss._definitions.searches import quantile, zero_of
from fusedloss._faults import Search
from fusedloss._inputs import Input, as_input

_OF_THE_MEAN = (pointwise.SquaredError, pointwise.RootMeanSquaredError, pointwise.TweedieDeviance)


def best_constant(loss: Loss, y_true: object, sample_weight: object, offset: object) -> Any:
    y, shift = as_input("y_true", y_true), None if offset is None else as_input("offset", offset)
    if isinstance(loss, pointwise.ZeroOne):
        raise ValueError("ZeroOne has no best constant: every score of the right sign ties")
    takes_offsets = loss._takes == "raw scores" and not isinstance(loss, multiclass.MulticlassHinge)
    if (
        shift is not None
        and not takes_offsets
        and not isinstance(loss, pointwise.AbsolutePercentageError)
    ):
        raise ValueError(f"{loss!r} has a best constant only without an offset")
    if isinstance(loss, multiclass.Multiclass):
        return _of_classes(loss, y, sample_weight, shift)
    assert isinstance(loss, pointwise.Pointwise)
    if levels := loss._levels:
        of_level: Any = type(loss)
        has_columns = shift is not None and shift.shape == (*y.shape, len(levels))
        shifts = [
            shift.part(np.s_[..., k]) if shift and has_columns else shift
            for k in range(len(levels))
        ]
        return np.array(
            [
                best_constant(of_level(level), y, sample_weight, own)
                for level, own in zip(levels, shifts, strict=True)
            ]
        )
    # Hard labels have a rule that no interval states, and so has a soft label of -1.
    domain = domains.PROBABILITY if loss._targets is domains.SOFT_LABELS else loss._targets
    mean = None if domain is domains.HARD_LABELS else loss._mean_within(y, sample_weight, domain)
    if mean is None:
        loss(y, np.broadcast_to(0.5, y.shape), sample_weight=sample_weight)  # type: ignore[call-overload]
    elif shift is None and (constant := _of_mean(loss, mean)) is not None:
        return constant
    return float(_of_elements(loss, *_counted(y, sample_weight, shift)))


def _of_mean(loss: Loss, mean: float) -> float | None:
    """Where the mean target settles it. A binary label counts as 0 or 1."""
    if isinstance(loss, _OF_THE_MEAN):
        return mean
    if isinstance(loss, pointwise.Logistic) and mean < 0.99:  # above that, 1 - mean loses digits
        return math.log(mean / (1 - mean)) if mean else -math.inf
    if isinstance(loss, LOG_LINKS):
        return math.log(mean) if mean > 0 else -math.inf
    if isinstance(loss, pointwise.BinaryCrossEntropy):
        return min(max(mean, loss.eps), 1 - loss.eps)
    return None


def _counted(
    y: Input, sample_weight: object, shift: Input | None
) -> tuple[Array, Array | None, Array | float]:
    """Valid targets, their weights and offsets: flat, and without those of weight 0."""
    given, values = check_weight(sample_weight, y.shape), y.floats().ravel()
    weight = None if given is None else given.spread(y.shape).floats().ravel()
    counts: Any = np.s_[:]
    if weight is not None or y.mask is not None:
        counts = (values == values) & (True if weight is None else weight > 0)
        weight = None if weight is None else weight[counts] / weight.max()
    if shift is None:
        return values[counts], weight, 0.0
    if shift.shape != () and (shift.shape[:1] != y.shape[:1] or shift.values.size != values.size):
        raise ValueError(f"offset has shape {shift.shape} but y_true has shape {y.shape}")
    offsets = shift.floats().ravel()
    offsets = (offsets if shift.shape else np.broadcast_to(offsets, values.shape))[counts]
    if not np.isfinite(offsets).all():
        Search().check(shift, domains.FINITE)
    return values[counts], weight, offsets


def _of_elements(loss: pointwise.Pointwise, y: Array, weight: Array | None, offset: Any) -> Any:
    def mean(values: Array) -> float:
        return float(np.average(values, weights=weight))

    def less_offset(values: Array) -> Array:
        return values - offset if np.ndim(offset) else values

    if isinstance(loss, (*_OF_THE_MEAN, pointwise.BinaryCrossEntropy)) or (
        isinstance(loss, LOG_LINKS) and not np.ndim(offset)
    ):
        return _of_mean(loss, mean(np.maximum(y, 0) if loss._has_labels else less_offset(y)))
    if isinstance(loss, pointwise.SquaredLogError):
        return math.expm1(mean(np.log1p(y)))
    if isinstance(loss, pointwise.AbsoluteError | pointwise.Quantile):
        return quantile(less_offset(y), weight, loss._parameters.get("quantile", 0.5))
    if isinstance(loss, pointwise.AbsolutePercentageError):
        return quantile(
            less_offset(y), (1 if weight is None else weight) / np.maximum(np.abs(y), 2.0**-52), 0.5
        )
    if isinstance(loss, pointwise.EpsilonInsensitive):
        kinks = np.add.outer([-loss.epsilon, loss.epsilon], less_offset(y)).ravel()
        return quantile(kinks, None if weight is None else np.tile(weight, 2), 0.5)
    if isinstance(loss, pointwise.Hinge | pointwise.Perceptron):
        # The slope starts at minus the positives' weight, and each kink adds its own.
        kinks = np.where(y > 0, 1.0, -1.0) * isinstance(loss, pointwise.Hinge) - offset
        return quantile(kinks, weight, mean(y > 0))

    if isinstance(loss, LOG_LINKS):
        if y.max() <= 0:
            return -math.inf
        start, reach = math.log(mean(np.maximum(y, 0))), 1.0
    elif isinstance(loss, pointwise.Logistic | pointwise.Exponential | pointwise.Focal):
        positive = mean(y if y.min() >= 0 else np.maximum(y, 0))
        negative = 1 - positive if positive < 0.99 else mean(1 - np.maximum(y, 0))
        alpha = loss._parameters.get("alpha")
        if positive == 0 or negative == 0 or alpha in (0, 1):
            return -math.inf if positive == 0 or alpha == 0 else math.inf
        start, reach = math.log(positive / negative), 1.0
    else:
        start, reach = mean(y), 1.0 if loss._has_labels else float(np.ptp(less_offset(y)))
    if isinstance(loss, pointwise.Logistic) and not np.ndim(offset):
        return start

    grad, hess = np.empty_like(y), np.empty_like(y)

    def slope(constant: float) -> tuple[float, float]:
        """And the Hessian. A slope within rounding of 0 is 0."""
        scores = (
            np.add(offset, constant, out=grad)
            if np.ndim(offset)
            else np.broadcast_to(constant, y.shape)
        )
        loss.value_grad_hess(y, scores, sample_weight=weight, out=(grad, hess))
        total = float(grad.sum())
        is_noise = abs(total) < 2e-15 * np.abs(grad, out=grad).sum()
        return 0.0 if is_noise else total, float(hess.sum())

    return zero_of(slope, start - float(np.mean(offset)), reach or abs(start) or 1.0)


def _of_classes(loss: multiclass.Multiclass, y: Any, sample_weight: Any, shift: Any) -> Array:
    if shift is not None and (len(shift.shape) != 2 or shift.shape[:1] != y.shape[:1]):
        raise ValueError(
            f"offset must have a row of scores for each target, but has shape {shift.shape}"
        )
    classes = count_outputs(loss, y, sample_weight, None if shift is None else shift.shape[1])
    labels, weight = checked_targets(loss, y, sample_weight, y.shape[0] if y.shape else 1, classes)
    counts = np.s_[:] if weight is None else weight > 0
    targets = (labels if labels.dtype.kind in "iu" else Input("y_true", labels).floats())[counts]
    weight = None if weight is None else weight[counts]
    if len(targets) == 0:
        raise mean_of_nothing()
    shares: Any = (
        np.average(targets, 0, weight)
        if targets.ndim > 1
        else np.bincount(targets.astype(np.intp, copy=False), weight, classes)
    )
    shares = shares / shares.sum()
    if isinstance(loss, multiclass.MulticlassHinge):
        # A margin for one class costs twice the others' share, against 1 for none.
        return np.asarray((np.sign(shares - 0.5) + 1) / 2 * (np.arange(classes) == shares.argmax()))
    if not isinstance(loss, multiclass.SoftmaxCrossEntropy):
        return np.asarray(shares)
    shares = (1 - loss.label_smoothing) * shares + loss.label_smoothing / classes
    with np.errstate(divide="ignore"):
        scores: Array = np.log(shares)
    occurs = shares > 0
    for _ in range(0 if shift is None else 10_000):
        # Iterative scaling: the summed gradient is the predicted shares less the true ones.
        excess = loss.value_and_grad(y, shift.floats() + scores, sample_weight=sample_weight)[
            1
        ].sum(axis=0)
        step = np.log1p(np.maximum(excess[occurs] / shares[occurs], -1 + 1e-12))
        scores[occurs] -= step
        if np.abs(step).max() < 1e-12:
            break
    return scores - scores[occurs].mean()  # type: ignore[no-any-return]
