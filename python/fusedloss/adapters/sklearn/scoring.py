"""Any loss as a scorer. Pickles name this module."""

from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import is_classifier
from sklearn.utils.metadata_routing import MetadataRequest

from fusedloss._inputs.arrays import as_input
from fusedloss._inputs.frames import check_aligned
from fusedloss._loss.base import Loss
from fusedloss._loss.links import clipped_chances
from fusedloss._loss.traits import Smoothness
from fusedloss._names import as_fused
from fusedloss.adapters._boosting.callbacks import cost_of
from fusedloss.adapters._boosting.targets import short_name
from fusedloss.adapters.sklearn._mixins import places_among
from fusedloss.metrics import zero_one_loss


class Scorer:
    _weight_request: bool | str | None = None

    def __init__(self, loss: Loss | str) -> None:
        self.loss = as_fused(loss)
        self.__name__ = f"neg_{short_name(self.loss)}"

    def __repr__(self) -> str:
        return f"scorer({self.loss!r})"

    def _accept_sample_weight(self) -> bool:
        """scikit-learn's searches ask this of each of several scorers."""
        return True

    def set_score_request(self, *, sample_weight: bool | str | None) -> "Scorer":
        """As for scikit-learn's scorers: whether, or under what name, weights are routed here."""
        if not get_config()["enable_metadata_routing"]:
            raise RuntimeError(
                "set_score_request needs sklearn.set_config(enable_metadata_routing=True)"
            )
        self._request_for(sample_weight)  # which checks it
        self._weight_request = sample_weight
        return self

    def get_metadata_routing(self) -> Any:
        return self._request_for(self._weight_request)

    def _request_for(self, sample_weight: bool | str | None) -> Any:
        request = MetadataRequest(owner=repr(self))
        request.score.add_request(param="sample_weight", alias=sample_weight)
        return request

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
        z = z if are_raw else clipped_chances(as_input("y_pred", z))
        if traits.classes:
            z = z if z.ndim > 1 else np.column_stack([np.zeros_like(z), z])
        else:
            z = z[:, 1] if z.ndim > 1 else z
        return -cost_of(loss, places_among(classes, "y_true", y_true), z, sample_weight, are_raw)


def scorer(loss: Loss | str) -> Scorer:
    """For `scoring`: minus the loss's mean, from the estimator's output on the loss's scale."""
    return Scorer(loss)
