"""Linear estimators with any loss and penalty. Pickles name this module."""

import warnings
from typing import Any

import numpy as np
from sklearn import exceptions, metrics
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.model_selection import check_cv
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import check_is_fitted, validate_data

from fusedloss import losses
from fusedloss._inputs import Array
from fusedloss._inputs.frames import check_aligned
from fusedloss._inputs.weights import checked_weights
from fusedloss._loss.base import Loss
from fusedloss._names import as_fused
from fusedloss._native.call import Fused
from fusedloss.adapters.sklearn._mixins import (
    ClassifiesByScores,
    check_ignore_index,
    checked_features,
    checked_targets,
    classes_of,
    offset_columns,
    usual_loss,
    with_offset,
)
from fusedloss.linear import Fit, LinearObjective
from fusedloss.penalties import Penalty

_FEATURES: dict[str, Any] = {"accept_sparse": ["csr", "csc"], "dtype": [np.float64, np.float32]}
# Each fit, and the text of any warning.
_Solved = list[tuple[Fit, str]]


class _Linear:
    penalty: Penalty | None
    fit_intercept: bool
    tol: float
    max_iter: int
    loss_: Fused
    coef_: Any
    intercept_: Any

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.sparse = True
        return tags

    def _keep(self, arguments: dict[str, Any]) -> None:
        for name in self._get_param_names():  # type: ignore[attr-defined]
            setattr(self, name, arguments[name])

    def _read(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, offset: Any, **options: Any
    ) -> Any:
        check_aligned({"X": X, "y": y, "sample_weight": sample_weight, "offset": offset})
        y = checked_targets(X, y, sample_weight, groups)
        X, y = validate_data(
            self, checked_features(X), y, ensure_all_finite=False, **_FEATURES, **options
        )
        return X, y, checked_weights(sample_weight, len(y))[0]

    def _solve(self, objectives: list[LinearObjective], X: Any, y: Any, groups: Any) -> _Solved:
        return [each._minimized(None, self.tol, self.max_iter) for each in objectives]

    def _fit(
        self,
        X: Any,
        y: Any,
        targets: list[tuple[Array, Any]],
        weight: Array | None,
        groups: Any,
        **options: Any,
    ) -> list[Fit]:
        """One fit for each pair of targets and offset. Sets the attributes of convergence."""
        objectives = [
            LinearObjective(
                X,
                each,
                self.loss_,
                self.penalty,
                weight,
                self.fit_intercept,
                offset=offset,
                **options,
            )
            for each, offset in targets
        ]
        solved = self._solve(objectives, X, y, groups)
        fits = [fit for fit, _ in solved]
        for warning in filter(None, (warning for _, warning in solved)):
            warnings.warn(warning, exceptions.ConvergenceWarning, 4)  # which its users filter by
        self.n_iter_ = max(fit.n_iter for fit in fits)
        self.converged_ = all(fit.converged for fit in fits)
        return fits

    def _scores(self, X: Any) -> Array:
        check_is_fitted(self)
        X = checked_features(X)
        return np.asarray(
            validate_data(self, X, reset=False, **_FEATURES) @ self.coef_.T + self.intercept_
        )


class _CrossValidated(_Linear):
    strengths: Any
    cv: Any

    def _solve(self, objectives: list[LinearObjective], X: Any, y: Any, groups: Any) -> _Solved:
        """Several objectives share one strength, the best for their mean cost."""
        splits = list(check_cv(self.cv, y, classifier=is_classifier(self)).split(X, y, groups))
        strengths, traced = self.strengths, []
        for objective in objectives:
            traced.append(objective._traced(strengths, splits, self.tol, self.max_iter))
            strengths = traced[0][0].strengths
        paths = [path for path, _ in traced]
        self.strengths_ = strengths
        self.train_cost_ = np.mean([path.train_cost for path in paths], axis=0)
        self.validation_cost_ = np.mean([path.validation_cost for path in paths], axis=0)
        best = int(self.validation_cost_.argmin())
        self.strength_ = float(strengths[best])
        return [(path.fits[best], warning) for path, warning in traced]


class _Regressor(_Linear, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    def _fit_targets(self, X: Any, y: Any, sample_weight: Any, groups: Any, offset: Any) -> Any:
        loss = as_fused(self.loss)
        if loss._traits.has_labels:
            raise ValueError(f"{loss!r} is a loss of class labels: use LinearClassifier")
        X, y, weight = self._read(X, y, sample_weight, groups, offset, y_numeric=True)
        self.loss_ = loss
        (fit,) = self._fit(X, y, [(y, offset)], weight, groups)
        self.coef_, self.intercept_ = fit.coef, fit.intercept
        return self

    def predict(self, X: Any, offset: Any = None) -> Array:
        """On the scale of the targets, with a column for each of several quantile levels."""
        scores = with_offset(self._scores(X), X, offset)
        return self.loss_.inverse_link(scores)

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """R², or under a log link D²: the share of the best constant's deviance that is gone."""
        y = checked_targets(X, y, sample_weight)
        weight, means = checked_weights(sample_weight, len(y))[0], self.predict(X, offset)
        if self.loss_._traits.family.kind != "log mean":
            return float(metrics.r2_score(y, means, sample_weight=weight))
        constant = self.loss_.best_constant(y, sample_weight=weight, offset=offset)
        plain = self.loss_.inverse_link(with_offset(np.full(len(means), constant), X, offset))
        deviance = losses.TweedieDeviance(self.loss_._curvature().number)
        left, total = (deviance(y, x, sample_weight=weight) for x in (means, plain))
        return 1 - left / total if total else float(left == 0)


class _Classifier(_Linear, ClassifiesByScores, ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    def _fit_labels(self, X: Any, y: Any, sample_weight: Any, groups: Any, offset: Any) -> Any:
        loss = None if self.loss is None else as_fused(self.loss)
        if loss is not None and not loss._traits.has_labels:
            raise ValueError(f"{loss!r} is not a loss of class labels: use LinearRegressor")
        X, y, weight = self._read(X, y, sample_weight, groups, offset)
        classes, labels = classes_of(y)
        if self.class_weight is not None:
            by_class = compute_class_weight(
                self.class_weight, classes=classes, y=y, sample_weight=weight
            )
            weight = by_class[labels] * (1 if weight is None else weight)
        self.classes_ = classes
        self.loss_ = loss or usual_loss(classes)
        check_ignore_index(self.loss_, classes)
        positives = range(len(classes)) if len(classes) > 2 else [1]
        shifts = offset_columns(None, offset, len(y), len(positives))
        if not self.loss_._traits.classes:
            each = [None] * len(positives) if shifts is None else shifts.T
            targets = [(labels == k, own) for k, own in zip(positives, each, strict=True)]
            fits = self._fit(X, y, targets, weight, groups)
        else:
            shifts = shifts * [0, 1] if shifts is not None and len(classes) == 2 else offset
            fits = self._fit(X, y, [(labels, shifts)], weight, groups, n_classes=len(classes))
        self.coef_ = np.vstack([fit.coef for fit in fits])
        self.intercept_ = np.hstack([fit.intercept for fit in fits])
        if len(self.coef_) == 2:  # two classes have one score, as everywhere in scikit-learn
            self.coef_, self.intercept_ = np.diff(self.coef_, axis=0), np.diff(self.intercept_)
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """The accuracy."""
        y = checked_targets(X, y, sample_weight)
        weight = checked_weights(sample_weight, len(y))[0]
        return float(metrics.accuracy_score(y, self.predict(X, offset), sample_weight=weight))


class LinearRegressor(_Regressor):
    """Minimises the mean of a regression loss, plus a penalty such as `fusedloss.L2(0.01)`."""

    def __init__(
        self,
        loss: Loss | str = "squared_error",
        penalty: Penalty | None = None,
        *,
        fit_intercept: bool = True,
        tol: float = 1e-6,
        max_iter: int = 500,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Any:
        return self._fit_targets(X, y, sample_weight, None, offset)


class LinearRegressorCV(_Regressor, _CrossValidated):
    """Picks the strength of the penalty, or else of L2, with the lowest validation cost."""

    def __init__(
        self,
        loss: Loss | str = "squared_error",
        penalty: Penalty | None = None,
        *,
        strengths: Any = 20,
        cv: Any = 5,
        fit_intercept: bool = True,
        tol: float = 1e-6,
        max_iter: int = 500,
    ) -> None:
        self._keep(locals())

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, offset: Any = None
    ) -> Any:
        return self._fit_targets(X, y, sample_weight, groups, offset)


class LinearClassifier(_Classifier):
    """Minimises the mean of a classification loss, plus a penalty.

    The default loss is logistic for two classes and softmax for more. With more, a binary loss
    fits each class against the rest.
    """

    def __init__(
        self,
        loss: Loss | str | None = None,
        penalty: Penalty | None = None,
        *,
        fit_intercept: bool = True,
        class_weight: Any = None,
        tol: float = 1e-6,
        max_iter: int = 500,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Any:
        return self._fit_labels(X, y, sample_weight, None, offset)


class LinearClassifierCV(_Classifier, _CrossValidated):
    """Picks the strength of the penalty, or else of L2, with the lowest validation cost."""

    def __init__(
        self,
        loss: Loss | str | None = None,
        penalty: Penalty | None = None,
        *,
        strengths: Any = 20,
        cv: Any = 5,
        fit_intercept: bool = True,
        class_weight: Any = None,
        tol: float = 1e-6,
        max_iter: int = 500,
    ) -> None:
        self._keep(locals())

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, offset: Any = None
    ) -> Any:
        return self._fit_labels(X, y, sample_weight, groups, offset)
