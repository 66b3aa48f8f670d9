"""What a raw score stands for: the mean or probability at which it is the loss's best guess."""

import functools
from typing import Any

import numpy as np

from fusedloss._definitions import domains, multiclass, pointwise
from fusedloss._definitions.base import Array, Loss
from fusedloss._faults import Search, bad_value
from fusedloss._inputs import Input, as_input

LOG_LINKS = (pointwise.PoissonLogLink, pointwise.GammaLogLink, pointwise.TweedieLogLink)
LEAST_PROBABILITY = 2.0**-52
_LINKS: dict[str | None, tuple[type, ...]] = {
    "softmax": (multiclass.SoftmaxCrossEntropy,),
    "sigmoid": (pointwise.Logistic, pointwise.Focal),
    "double sigmoid": (pointwise.Exponential,),
    "ramp": (pointwise.SquaredHinge, pointwise.ModifiedHuber),
    "exp": LOG_LINKS,
    None: (pointwise.ZeroOne, pointwise.Perceptron, pointwise.Hinge, multiclass.MulticlassHinge),
    "identity": (Loss,),
}


@functools.cache
def _link_of_class(kind: type) -> str | None:
    return next(link for link, kinds in _LINKS.items() if issubclass(kind, kinds))


def link_of(loss: Loss) -> str | None:
    """The name of its inverse link."""
    return _link_of_class(type(loss))


def has_link(loss: Loss) -> bool:
    return link_of(loss) is not None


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


def scores_of(loss: Loss, means: Array) -> Any:
    """The inverse of `apply_link`. Hosts round probabilities to 0 and 1, so those are clipped."""
    if (link := link_of(loss)) is None:
        raise ValueError(f"{loss!r} needs raw scores, which probabilities do not give back")
    if link == "identity":
        return means
    source = as_input("y_pred", means)
    Search().check(source, domains.POSITIVE_MEAN if link == "exp" else domains.PROBABILITY)
    if link == "exp":
        return np.log(means, dtype=float)
    p: Any = source.floats().clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
    if link == "softmax":
        return np.log(p)
    return 2 * p - 1 if link == "ramp" else np.log(p / (1 - p)) / (1 if link == "sigmoid" else 2)


def apply_link(loss: Loss, y_pred: object) -> Array:
    if (link := link_of(loss)) is None:
        raise ValueError(
            f"{loss!r} has no inverse link: its scores rank classes, but imply no probability"
        )
    z = as_input("y_pred", y_pred)
    if link == "softmax" and z.shape[-1:] in ((), (0,)):
        raise ValueError(f"y_pred has shape {z.shape}, but needs a last axis of classes")
    return loss._linked(link, z)


def check_scores(link: str, z: Input) -> None:
    Search().check(z, domains.NUMBER)
    if link == "softmax" and (is_empty := z.floats().max(axis=-1) == -np.inf).any():
        found = int(is_empty.argmax()) * z.shape[-1], -np.inf
        raise bad_value(z, found, "in a row with a possible class")
