"""Any loss as a scorer. Pickles name this module."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier

from fusedloss._inputs import Array
from fusedloss._inputs.frames import check_aligned
from fusedloss._inputs.identity import listed
from fusedloss._inputs.labels import decoded, encode, read_column
from fusedloss._loss.base import Loss
from fusedloss._loss.traits import Smoothness
from fusedloss._names import as_fused
from fusedloss.adapters._boosting import cost_of, short_name
from fusedloss.metrics import zero_one_loss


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
        traits, takes_labels = loss._traits, loss._traits.has_labels
        check_aligned({"X": X, "y_true": y_true, "sample_weight": sample_weight})
        if takes_labels != is_classifier(estimator):
            raise ValueError(
                f"{loss!r} scores a {'classifier' if takes_labels else 'regressor'}, "
                f"which {kind} is not"
            )
        if not takes_labels:
            return -cost_of(loss, y_true, estimator.predict(X), sample_weight, are_raw=False)
        if traits.smoothness is Smoothness.STEP:
            return -float(zero_one_loss(y_true, estimator.predict(X), sample_weight=sample_weight))
        # A decision function need not be a logit, so only the hinges may take it.
        are_raw = traits.family.takes == "raw scores" and not traits.is_asymptotic
        if not hasattr(estimator, method := "decision_function" if are_raw else "predict_proba"):
            raise ValueError(f"{loss!r} needs {method}, which {kind} lacks")
        classes = np.asarray(estimator.classes_)
        if not traits.classes and len(classes) != 2:
            raise ValueError(f"{loss!r} is a binary loss, but {kind} has {len(classes)} classes")
        z = getattr(estimator, method)(X)
        if traits.classes:
            z = z if z.ndim > 1 else np.column_stack([np.zeros_like(z), z])
        else:
            z = z[:, 1] if z.ndim > 1 else z
        return -cost_of(loss, _indices(classes, y_true), z, sample_weight, are_raw)


def _indices(classes: Array, y_true: Any) -> Array:
    y = read_column("y_true", y_true)
    indices = encode(y, listed(classes))
    if (is_unknown := indices < 0).any():
        row = is_unknown.argmax()
        raise ValueError(
            f"y_true[{row}] is {decoded(y)[row]}, "
            f"but the estimator's classes are {classes.tolist()}"
        )
    return indices


def scorer(loss: Loss | str) -> Scorer:
    """For `scoring`: minus the loss's mean, from the estimator's output on the loss's scale."""
    return Scorer(loss)
