"""What a raw score stands for: the mean or probability at which it is the loss's best guess."""

from typing import Any

import numpy as np

from fusedloss._definitions import domains, multiclass, pointwise
from fusedloss._definitions.base import Array, Loss
from fusedloss._faults import Search, bad_value
from fusedloss._inputs import as_input

LOG_LINKS = (pointwise.PoissonLogLink, pointwise.GammaLogLink, pointwise.TweedieLogLink)
LEAST_PROBABILITY = 2.0**-52
_WITHOUT_PROBABILITIES = (
    pointwise.ZeroOne,
    pointwise.Perceptron,
    pointwise.Hinge,
    multiclass.MulticlassHinge,
)


def has_link(loss: Loss) -> bool:
    return not isinstance(loss, _WITHOUT_PROBABILITIES)


def has_columns(loss: Loss) -> bool:
    """Whether each row has a score for each class or quantile level."""
    return not isinstance(loss, pointwise.Pointwise) or bool(loss._levels)


def takes_labels(loss: Loss) -> bool:
    return not isinstance(loss, pointwise.Pointwise) or loss._has_labels


def tweedie_power(loss: Loss) -> float:
    """Of a loss with a log link."""
    return float(
        loss._parameters.get("power", 1 if isinstance(loss, pointwise.PoissonLogLink) else 2)
    )


def is_of_residuals(loss: Loss) -> bool:
    return not takes_labels(loss) and not isinstance(loss, LOG_LINKS)


def sigmoid(z: Array) -> Array:
    e = np.exp(-np.abs(z))
    return np.where(z >= 0, 1, e) / (1 + e)  # type: ignore[no-any-return]


def softmax(z: Array, axis: int = -1) -> Array:
    peak = z.max(axis=axis, keepdims=True)
    e = np.exp(np.where(z == peak, 0, z - peak) if np.isinf(peak).any() else z - peak)
    e /= e.sum(axis=axis, keepdims=True)
    return e  # type: ignore[no-any-return]


def scores_of(loss: Loss, means: Array) -> Any:
    """The inverse of `apply_link`. Hosts round probabilities to 0 and 1, so those are clipped."""
    if not has_link(loss):
        raise ValueError(f"{loss!r} needs raw scores, which probabilities do not give back")
    is_softmax = isinstance(loss, multiclass.SoftmaxCrossEntropy)
    if not takes_labels(loss):
        if not isinstance(loss, LOG_LINKS):
            return means
        Search().check(as_input("y_pred", means), domains.POSITIVE_MEAN)
        return np.log(means, dtype=float)
    Search().check(source := as_input("y_pred", means), domains.PROBABILITY)
    p: Any = source.floats().clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
    if is_softmax:
        return np.log(p)
    if isinstance(loss, pointwise.SquaredHinge | pointwise.ModifiedHuber):
        return 2 * p - 1
    return np.log(p / (1 - p)) / (2 if isinstance(loss, pointwise.Exponential) else 1)


def apply_link(loss: Loss, y_pred: object) -> Array:
    if not has_link(loss):
        raise ValueError(
            f"{loss!r} has no inverse link: its scores rank classes, but imply no probability"
        )
    source = as_input("y_pred", y_pred)
    z = source.floats()
    if np.isnan(z).any():
        Search().check(source, domains.NUMBER)
    with np.errstate(all="ignore"):
        if isinstance(loss, multiclass.SoftmaxCrossEntropy):
            if z.ndim == 0 or z.shape[-1] == 0:
                raise ValueError(f"y_pred has shape {z.shape}, but needs a last axis of classes")
            if (is_empty := z.max(axis=-1) == -np.inf).any():
                raise bad_value(
                    source,
                    (int(is_empty.argmax()) * z.shape[-1], -np.inf),
                    "in a row with a possible class",
                )
            linked = softmax(z)
        elif isinstance(loss, pointwise.Logistic | pointwise.Focal | pointwise.Exponential):
            linked = sigmoid(2 * z if isinstance(loss, pointwise.Exponential) else z)
        elif isinstance(loss, pointwise.SquaredHinge | pointwise.ModifiedHuber):
            linked = (z.clip(-1, 1) + 1) / 2
        else:
            linked = np.exp(z) if isinstance(loss, LOG_LINKS) else z
        is_single = source.values.itemsize <= 4 and source.values.dtype.kind in "fV"
        return np.array(linked, np.float32 if is_single else np.float64)
