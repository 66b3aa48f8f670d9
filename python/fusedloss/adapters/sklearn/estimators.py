"""Linear estimators with any loss and penalty. Pickles name this module."""

import warnings
from typing import Any

import numpy as np
from sklearn import exceptions
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.model_selection import check_cv
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import check_is_fitted, validate_data

from fusedloss._inputs import Array
from fusedloss._inputs.weights import checked_weights
from fusedloss._loss.base import Loss
from fusedloss._names import as_fused
from fusedloss._native.call import Fused
from fusedloss.adapters.sklearn._mixins import (
    ClassifiesByScores,
    Scored,
    check_ignore_index,
    checked_features,
    checked_targets,
    classes_of,
    usual_loss,
)
from fusedloss.linear import ConvergenceWarning, Fit, LinearObjective
from fusedloss.penalties import Penalty

_FEATURES: dict[str, Any] = {"accept_sparse": ["csr", "csc"], "dtype": [np.float64, np.float32]}


class _Linear(Scored):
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

    def _read(self, X: Any, y: Any, sample_weight: Any, groups: Any, **options: Any) -> Any:
        y = checked_targets(X, y, sample_weight, groups)
        X, y = validate_data(
            self, checked_features(X), y, ensure_all_finite=False, **_FEATURES, **options
        )
        return X, y, checked_weights(sample_weight, len(y))[0]

    def _solve(self, objectives: list[LinearObjective], X: Any, y: Any, groups: Any) -> list[Fit]:
        return [each.minimize(tol=self.tol, max_iter=self.max_iter) for each in objectives]

    def _fit(
        self,
        X: Any,
        y: Any,
        targets: list[Array],
        weight: Array | None,
        groups: Any,
        **options: Any,
    ) -> list[Fit]:
        """One fit for each array of targets. Sets the attributes that tell of convergence."""
        objectives = [
            LinearObjective(
                X, each, self.loss_, self.penalty, weight, self.fit_intercept, **options
            )
            for each in targets
        ]
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", ConvergenceWarning)
            fits = self._solve(objectives, X, y, groups)
        for warning in caught:  # as the class that scikit-learn's users filter by
            is_ours = warning.category is ConvergenceWarning
            warnings.warn(
                str(warning.message),
                exceptions.ConvergenceWarning if is_ours else warning.category,
                3,
            )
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

    def _solve(self, objectives: list[LinearObjective], X: Any, y: Any, groups: Any) -> list[Fit]:
        """Several objectives share one strength, the best for their mean cost."""
        splits = list(check_cv(self.cv, y, classifier=is_classifier(self)).split(X, y, groups))
        strengths, paths = self.strengths, []
        for objective in objectives:
            paths.append(objective.path(strengths, splits, tol=self.tol, max_iter=self.max_iter))
            strengths = paths[0].strengths
        self.strengths_ = strengths
        self.train_cost_ = np.mean([path.train_cost for path in paths], axis=0)
        self.validation_cost_ = np.mean([path.validation_cost for path in paths], axis=0)
        best = int(self.validation_cost_.argmin())
        self.strength_ = float(strengths[best])
        return [path.fits[best] for path in paths]


class _Regressor(_Linear, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    def _fit_targets(self, X: Any, y: Any, sample_weight: Any, groups: Any = None) -> Any:
        loss = as_fused(self.loss)
        if loss._traits.has_labels:
            raise ValueError(f"{loss!r} is a loss of class labels: use LinearClassifier")
        X, y, weight = self._read(X, y, sample_weight, groups, y_numeric=True)
        self.loss_ = loss
        (fit,) = self._fit(X, y, [y], weight, groups)
        self.coef_, self.intercept_ = fit.coef, fit.intercept
        return self

    def predict(self, X: Any) -> Array:
        """On the scale of the targets, with a column for each of several quantile levels."""
        scores = self._scores(X)
        return self.loss_.inverse_link(scores)


class _Classifier(_Linear, ClassifiesByScores, ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    def _fit_labels(self, X: Any, y: Any, sample_weight: Any, groups: Any = None) -> Any:
        loss = None if self.loss is None else as_fused(self.loss)
        if loss is not None and not loss._traits.has_labels:
            raise ValueError(f"{loss!r} is not a loss of class labels: use LinearRegressor")
        X, y, weight = self._read(X, y, sample_weight, groups)
        classes, labels = classes_of(y)
        if self.class_weight is not None:
            by_class = compute_class_weight(
                self.class_weight, classes=classes, y=y, sample_weight=weight
            )
            weight = by_class[labels] * (1 if weight is None else weight)
        self.classes_ = classes
        self.loss_ = loss or usual_loss(classes)
        check_ignore_index(self.loss_, classes)
        if not self.loss_._traits.classes:
            positives = range(len(classes)) if len(classes) > 2 else [1]
            fits = self._fit(X, y, [labels == k for k in positives], weight, groups)
        else:
            fits = self._fit(X, y, [labels], weight, groups, n_classes=len(classes))
        self.coef_ = np.vstack([fit.coef for fit in fits])
        self.intercept_ = np.hstack([fit.intercept for fit in fits])
        if len(self.coef_) == 2:  # two classes have one score, as everywhere in scikit-learn
            self.coef_, self.intercept_ = np.diff(self.coef_, axis=0), np.diff(self.intercept_)
        return self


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

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        return self._fit_targets(X, y, sample_weight)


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

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Any:
        return self._fit_targets(X, y, sample_weight, groups)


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

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        return self._fit_labels(X, y, sample_weight)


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

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Any:
        return self._fit_labels(X, y, sample_weight, groups)
