"""Any loss in HistGradientBoosting. Pickles name this module."""

import functools
import sys
import threading
from typing import Any

import numpy as np

from fusedloss._inputs import Array
from fusedloss._loss.base import Loss
from fusedloss._native import core
from fusedloss._native.call import Fused
from fusedloss._native.threads import beside_host
from fusedloss.adapters._boosting import curvature, engines
from fusedloss.adapters._boosting.callbacks import scores_of
from fusedloss.adapters._boosting.targets import boostable, starting_scores
from fusedloss.adapters.sklearn._mixins import check_ignore_index
from fusedloss.adapters.sklearn._private import loss_module

# From a round's gradient to its leaves. Fits in several threads may share a loss.
_ROUND = threading.local()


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
        habits, out = curvature.Habits(), (gradient_out, hessian_out)
        with beside_host(raw_prediction.size):
            curvature.derivatives(self._loss, y_true, raw_prediction, sample_weight, habits, out)


class _Link:
    def __init__(self, loss: Fused) -> None:
        self.link, self.inverse = functools.partial(scores_of, loss), loss.inverse_link
        self.interval_y_pred = loss_module().IdentityLink.interval_y_pred


def _fit_of_caller() -> dict[str, Any]:
    """The variables of the fit that has called the loss. scikit-learn shows a loss nothing else."""
    return sys._getframe(2).f_locals


def _refits(loss: Fused, fit: dict[str, Any]) -> bool:
    """Not under monotone constraints, which scikit-learn ignores when it sets leaves again."""
    return engines.needs_refit(loss) and not np.any(fit.get("monotonic_cst", True))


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

        @property
        def differentiable(self) -> bool:
            """If not, scikit-learn sets each leaf by `fit_intercept_only` of its residuals."""
            return not _refits(self.fused, _fit_of_caller())

        @differentiable.setter
        def differentiable(self, _: bool) -> None:
            """The base class sets its default."""

        def gradient_hessian(
            self,
            y_true: Any,
            raw_prediction: Any,
            sample_weight: Any = None,
            gradient_out: Any = None,
            hessian_out: Any = None,
            n_threads: int = 1,
        ) -> Any:
            if not _refits(self.fused, _fit_of_caller()):
                return super().gradient_hessian(
                    y_true, raw_prediction, sample_weight, gradient_out, hessian_out, n_threads
                )
            residuals = raw_prediction.ravel() - y_true
            typical = engines.typical_residual(residuals, sample_weight)
            _ROUND.doubted = engines.doubted_step(self.fused, typical)
            with beside_host(raw_prediction.size):
                rows = engines.rows_of(self.fused, residuals, sample_weight)
                core.growth_gradient(rows, 1.0, 0.0, 1.0, gradient_out)
            hessian_out[:] = 1 if sample_weight is None else sample_weight
            return gradient_out, hessian_out

        def fit_intercept_only(self, y_true: Any, sample_weight: Any = None) -> Any:
            fit = _fit_of_caller()
            if "leaf" in fit:
                rows = engines.rows_of(self.fused, -y_true, sample_weight)
                return core.leaf_step(rows, _ROUND.doubted)
            # This is the first that a fit shows of its classes.
            self.n_classes = int(y_true.max()) + 1 if self.is_multiclass else None
            if self.is_multiclass and self.n_classes in (1, 2):
                raise ValueError(
                    f"two classes take a binary loss, such as Logistic, not {self.fused!r}"
                )
            if hasattr(fit.get("self"), "classes_"):
                check_ignore_index(self.fused, fit["self"].classes_)
            start = starting_scores(self.fused, y_true, sample_weight, self.n_classes or 0)
            return start if self.is_multiclass else start[0]

        def _probabilities(self, raw_prediction: Array) -> Array:
            scores = raw_prediction if self.is_multiclass else np.outer(raw_prediction, [-1, 1])
            return self.fused.inverse_link(scores)

    return BoostedLoss


def _restored(loss: Fused, n_classes: int | None) -> Any:
    return _loss_class()(loss, n_classes)


def as_loss(loss: Loss | str) -> Any:
    """For the `loss` of `HistGradientBoostingRegressor` or `HistGradientBoostingClassifier`."""
    fused = boostable(loss)
    if fused._traits.levels:
        raise ValueError("HistGradientBoosting has one output: fit each quantile level on its own")
    return _restored(fused, None)
