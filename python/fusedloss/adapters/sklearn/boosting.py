"""Any loss in HistGradientBoosting. Pickles name this module."""

import functools
from typing import Any

import numpy as np

from fusedloss._inputs import Array
from fusedloss._loss.base import Loss
from fusedloss._native.call import Fused
from fusedloss._native.threads import beside_host
from fusedloss.adapters import _boosting
from fusedloss.adapters.sklearn._private import loss_module


class _Kernels:
    """What scikit-learn calls a `closs`."""

    def __init__(self, loss: Fused) -> None:
        self._loss = loss

    def loss(
        self, y_true: Any, raw_prediction: Any, sample_weight: Any, loss_out: Any, n_threads: int
    ) -> None:
        self._loss(
            y_true, raw_prediction, sample_weight=sample_weight, reduction="none", out=loss_out
        )

    def gradient(
        self,
        y_true: Any,
        raw_prediction: Any,
        sample_weight: Any,
        gradient_out: Any,
        n_threads: int,
    ) -> None:
        self._loss.value_and_grad(
            y_true, raw_prediction, sample_weight=sample_weight, reduction="sum", out=gradient_out
        )

    def loss_gradient(self, loss_out: Any, gradient_out: Any, **inputs: Any) -> None:
        self.loss(loss_out=loss_out, **inputs)
        self.gradient(gradient_out=gradient_out, **inputs)

    def gradient_hessian(
        self,
        y_true: Any,
        raw_prediction: Any,
        sample_weight: Any,
        gradient_out: Any,
        hessian_out: Any,
        n_threads: int,
    ) -> None:
        with beside_host(raw_prediction.size):
            _boosting.derivatives(
                self._loss, y_true, raw_prediction, sample_weight, out=(gradient_out, hessian_out)
            )


class _Link:
    def __init__(self, loss: Fused) -> None:
        self.link, self.inverse = functools.partial(_boosting.scores_of, loss), loss.inverse_link
        self.interval_y_pred = loss_module().IdentityLink.interval_y_pred


@functools.cache
def _loss_class() -> Any:
    """Made on first use, so that a change in the private API leaves the rest importable."""

    class BoostedLoss(loss_module().BaseLoss):  # type: ignore[misc]
        def __init__(self, loss: Fused, n_classes: int | None) -> None:
            super().__init__(closs=_Kernels(loss), link=_Link(loss), n_classes=n_classes)
            self.fused, self.is_multiclass = loss, loss._traits.classes is not None
            if loss._traits.has_labels:  # scikit-learn takes this attribute to mean a classifier
                self.predict_proba = self._probabilities

        def __reduce__(self) -> tuple[Any, ...]:
            return _restored, (self.fused, self.n_classes)

        def __repr__(self) -> str:
            return f"as_loss({self.fused!r})"

        def __call__(
            self, y_true: Any, raw_prediction: Any, sample_weight: Any = None, n_threads: int = 1
        ) -> float:
            with beside_host(np.size(raw_prediction)):
                return self.fused(y_true, raw_prediction, sample_weight=sample_weight)

        def fit_intercept_only(self, y_true: Any, sample_weight: Any = None) -> Any:
            # This is the first that a fit shows of its classes.
            self.n_classes = int(y_true.max()) + 1 if self.is_multiclass else None
            if self.is_multiclass and self.n_classes in (1, 2):
                raise ValueError(
                    f"two classes take a binary loss, such as Logistic, not {self.fused!r}"
                )
            start = _boosting.starting_scores(
                self.fused, y_true, sample_weight, self.n_classes or 0
            )
            return start if self.is_multiclass else start[0]

        def _probabilities(self, raw_prediction: Array) -> Array:
            scores = raw_prediction if self.is_multiclass else np.outer(raw_prediction, [-1, 1])
            return self.fused.inverse_link(scores)

    return BoostedLoss


def _restored(loss: Fused, n_classes: int | None) -> Any:
    return _loss_class()(loss, n_classes)


def as_loss(loss: Loss | str) -> Any:
    """For the `loss` of `HistGradientBoostingRegressor` or `HistGradientBoostingClassifier`."""
    fused = _boosting.boostable(loss)
    if fused._traits.levels:
        raise ValueError("HistGradientBoosting has one output: fit each quantile level on its own")
    return _restored(fused, None)
