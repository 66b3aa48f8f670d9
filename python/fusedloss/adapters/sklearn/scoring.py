"""Any loss as a scorer. Pickles name this module."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier

from fusedloss import losses
from fusedloss._definitions import links
from fusedloss._definitions.base import Array, Loss
from fusedloss._definitions.multiclass import Multiclass
from fusedloss._names import as_fused
from fusedloss.adapters._boosting import cost_of, short_name
from fusedloss.metrics import zero_one_loss

_OF_MARGINS = (
    losses.Hinge,
    losses.SquaredHinge,
    losses.ModifiedHuber,
    losses.Perceptron,
    losses.MulticlassHinge,
)


class Scorer:
    def __init__(self, loss: Loss | str) -> None:
        self.loss = as_fused(loss)
        self.__name__ = f"neg_{short_name(self.loss)}"

    def __repr__(self) -> str:
        return f"scorer({self.loss!r})"

    def _accept_sample_weight(self) -> bool:
        """scikit-learn's searches ask this of each of several scorers."""
        return True

    def __call__(self, estimator: Any, X: Any, y_true: Any, sample_weight: Any = None) -> float:
        loss, kind = self.loss, type(estimator).__name__
        takes_labels = links.takes_labels(loss)
        if takes_labels != is_classifier(estimator):
            raise ValueError(
                f"{loss!r} scores a {'classifier' if takes_labels else 'regressor'}, "
                f"which {kind} is not"
            )
        if not takes_labels:
            return -cost_of(loss, y_true, estimator.predict(X), sample_weight, are_raw=False)
        if isinstance(loss, losses.ZeroOne):
            return -float(zero_one_loss(y_true, estimator.predict(X), sample_weight=sample_weight))
        # A decision function need not be a logit, so only the hinges may take it.
        are_raw = isinstance(loss, _OF_MARGINS)
        if not hasattr(estimator, method := "decision_function" if are_raw else "predict_proba"):
            raise ValueError(f"{loss!r} needs {method}, which {kind} lacks")
        classes = np.asarray(estimator.classes_)
        if not isinstance(loss, Multiclass) and len(classes) != 2:
            raise ValueError(f"{loss!r} is a binary loss, but {kind} has {len(classes)} classes")
        z = getattr(estimator, method)(X)
        if isinstance(loss, Multiclass):
            z = z if z.ndim > 1 else np.column_stack([np.zeros_like(z), z])
        else:
            z = z[:, 1] if z.ndim > 1 else z
        return -cost_of(loss, _indices(classes, y_true), z, sample_weight, are_raw)


def _indices(classes: Array, y_true: Any) -> Array:
    y, order = np.ravel(y_true), classes.argsort()
    indices = order[np.searchsorted(classes, y, sorter=order).clip(max=len(classes) - 1)]
    if (is_unknown := classes[indices] != y).any():
        row = is_unknown.argmax()
        raise ValueError(
            f"y_true[{row}] is {y[row]}, but the estimator's classes are {classes.tolist()}"
        )
    return np.asarray(indices)


def scorer(loss: Loss | str) -> Scorer:
    """For `scoring`: minus the loss's mean, from the estimator's output on the loss's scale."""
    return Scorer(loss)
