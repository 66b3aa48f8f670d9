"""What the estimators of XGBoost and LightGBM share. Each host adds its training and prediction."""

import abc
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import (
    assert_all_finite,
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from fusedloss._inputs import Array
from fusedloss._inputs.frames import library_of
from fusedloss._inputs.weights import checked_weights
from fusedloss._loss.base import Loss
from fusedloss._names import as_fused
from fusedloss._native.call import Fused
from fusedloss.adapters._boosting.choice import refuse
from fusedloss.adapters._boosting.targets import boostable
from fusedloss.adapters.sklearn._mixins import (
    ClassifiesByScores,
    check_ignore_index,
    checked_features,
    checked_targets,
    classes_of,
    places_among,
    usual_loss,
)


class Rows(NamedTuple):
    X: Any
    y: Array
    weight: Array | None

    def counted(self, targets: Array) -> "Rows":
        """Without those of weight 0, which hosts would still count and let place the splits."""
        if self.weight is None or self.weight.all():
            return self._replace(y=targets)
        kept = self.weight > 0
        return Rows(self.X[kept], targets[kept], self.weight[kept])


class _Boosted(abc.ABC):
    loss_: Fused
    params: dict[str, Any] | None
    _of_wrappers: tuple[str, ...]

    def set_params(self, **given: Any) -> Any:
        """A name such as `params__max_depth` sets one of `params`."""
        inner = {x: given.pop(x) for x in list(given) if x.startswith("params__")}
        super().set_params(**given)  # type: ignore[misc]
        for name, value in inner.items():
            self.params = {**(self.params or {}), name.removeprefix("params__"): value}
        return self

    @property
    def feature_importances_(self) -> Array:
        """Each feature's share of the gain of all splits."""
        check_is_fitted(self)
        gains = np.array(self._gains(), float)
        gains /= gains.sum() or 1
        return gains

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "booster_")

    @abc.abstractmethod
    def _train(
        self, loss: Fused, classes: int, rows: Rows, watched: list[Rows], patience: int | None
    ) -> tuple[Any, dict[str, Any], int]:
        """The Booster as at its best round, the log of metrics, and its number of rounds."""

    @abc.abstractmethod
    def _gains(self) -> Any: ...

    @abc.abstractmethod
    def _raw_scores(self, X: Any) -> Array: ...

    @abc.abstractmethod
    def _learn_targets(self, y: Array) -> tuple[Fused, Array, int]:
        """The loss, the targets as it takes them, and the number of classes that have a score."""

    @abc.abstractmethod
    def _known_targets(self, y: Array) -> Array: ...

    def _features(self, X: Any, reset: bool) -> Any:
        if library_of(X) == "pandas" and "category" in map(str, np.ravel(X.dtypes)):
            return validate_data(self, X, reset=reset, skip_check_array=True)  # hosts encode these
        X = validate_data(
            self,
            checked_features(X),
            reset=reset,
            accept_sparse="csr",
            dtype=[np.float64, np.float32],
            ensure_all_finite="allow-nan",
        )
        return sparse.csr_matrix(X) if sparse.issparse(X) else X  # LightGBM warns of an array

    def _rows(self, X: Any, y: Any, sample_weight: Any = None, *, reset: bool = False) -> Rows:
        y = column_or_1d(checked_targets(X, y, sample_weight), warn=True)
        assert_all_finite(y, input_name="y")
        X = self._features(X, reset)
        check_consistent_length(X, y)
        return Rows(X, y, checked_weights(sample_weight, len(y))[0])

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        eval_set: Any = None,
        early_stopping_rounds: int | None = None,
    ) -> Any:
        """`eval_set` lists each `(X, y)` or `(X, y, sample_weight)` to score after each round."""
        vars(self).pop("booster_", None)
        sets = [eval_set] if isinstance(eval_set, tuple) and len(eval_set) else eval_set or []
        if not all(isinstance(each, tuple | list) and len(each) in (2, 3) for each in sets):
            raise ValueError("eval_set must be a list of (X, y) or (X, y, sample_weight)")
        if early_stopping_rounds is not None and not sets:
            raise ValueError("early_stopping_rounds needs an eval_set to stop by")
        for name in self._of_wrappers:
            if (self.params or {}).get(name) is not None:
                refuse(name, "only the host's own estimators read it")
        rows = self._rows(X, y, sample_weight, reset=True)
        self.loss_, targets, classes = self._learn_targets(rows.y)
        watched = [self._rows(*each) for each in sets]
        watched = [each.counted(self._known_targets(each.y)) for each in watched]
        self.booster_, self.evals_result_, self.n_rounds_ = self._train(
            self.loss_, classes, rows.counted(targets), watched, early_stopping_rounds
        )
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² for a regressor, and accuracy for a classifier."""
        y = checked_targets(X, y, sample_weight)
        return super().score(X, y, checked_weights(sample_weight, len(y))[0])  # type: ignore[misc, no-any-return]

    def _scores(self, X: Any) -> Array:
        check_is_fitted(self)
        scores = np.asarray(self._raw_scores(self._features(X, reset=False)), float)
        return scores.reshape(len(scores), -1)


class BoostedRegressor(_Boosted, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        loss: Loss | str = "mse",
        params: dict[str, Any] | None = None,
        num_boost_round: int = 100,
    ) -> None:
        self.loss, self.params, self.num_boost_round = loss, params, num_boost_round

    def _learn_targets(self, y: Array) -> tuple[Fused, Array, int]:
        if (loss := boostable(self.loss))._traits.has_labels:
            raise ValueError(f"{loss!r} is a loss of class labels: use Classifier")
        return loss, self._known_targets(y), 0

    def _known_targets(self, y: Array) -> Array:
        return check_array(y, ensure_2d=False, dtype=float, input_name="y")  # type: ignore[no-any-return]

    def predict(self, X: Any) -> Array:
        """On the scale of the targets, with a column for each of several quantile levels."""
        scores = self._scores(X)
        return self.loss_.inverse_link(scores if self.loss_._traits.levels else scores[:, 0])


class BoostedClassifier(_Boosted, ClassifiesByScores, ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        loss: Loss | str | None = None,
        params: dict[str, Any] | None = None,
        num_boost_round: int = 100,
    ) -> None:
        self.loss, self.params, self.num_boost_round = loss, params, num_boost_round

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self.loss is None or bool(
            as_fused(self.loss)._traits.classes
        )
        return tags

    def _learn_targets(self, y: Array) -> tuple[Fused, Array, int]:
        classes, labels = classes_of(y)
        loss = usual_loss(classes) if self.loss is None else boostable(self.loss)
        if not loss._traits.has_labels:
            raise ValueError(f"{loss!r} is not a loss of class labels: use Regressor")
        if len(classes) > 2 and not loss._traits.classes:
            raise ValueError(
                f"Only binary classification is supported. {loss!r} is a binary loss, "
                f"but y has {len(classes)} classes"
            )
        check_ignore_index(loss, classes)
        self.classes_ = classes
        return loss, labels, len(classes) if loss._traits.classes else 0

    def _known_targets(self, y: Array) -> Array:
        return places_among(self.classes_, "y of eval_set", y)

    def _scores(self, X: Any) -> Array:
        scores = super()._scores(X)
        return np.diff(scores) if scores.shape[1] == 2 else scores
