"""What the linear and the boosted estimators share: reading targets, and using raw scores."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets

from fusedloss import losses
from fusedloss._inputs import Array
from fusedloss._inputs.arrays import Input, as_input
from fusedloss._inputs.errors import unmasked
from fusedloss._inputs.features import refuse_categories
from fusedloss._inputs.frames import check_aligned, is_misread_whole, library_of
from fusedloss._inputs.identity import listed
from fusedloss._inputs.labels import decoded, encode, read_column, read_labels
from fusedloss._names import as_fused
from fusedloss._native.call import Fused
from fusedloss.linear.definition import read_offset


def refuse_mask(name: str, given: Any) -> None:
    if isinstance(given, np.ma.MaskedArray):
        unmasked(Input(name, given.data, np.ma.getmaskarray(given)))


def checked_features(X: Any) -> Any:
    """Of what scikit-learn's own reading would get wrong in silence."""
    refuse_categories(X)
    refuse_mask("X", X)
    return as_input("X", X).values if library_of(X) == "polars" and is_misread_whole(X) else X


def checked_targets(X: Any, y: Any, sample_weight: Any, groups: Any = None) -> Any:
    check_aligned({"X": X, "y": y, "sample_weight": sample_weight, "groups": groups})
    refuse_mask("y", y)
    is_misread = isinstance(y, list | tuple) or library_of(y) in ("polars", "pyarrow")
    return decoded(read_labels("y", y)) if is_misread else y


def classes_of(y: Array) -> tuple[Array, Array]:
    """And each label's place among them."""
    check_classification_targets(y)
    classes, labels = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise ValueError(f"y has only one class, {classes[0]}, but a classifier needs two")
    return classes, labels


def places_among(classes: Array, name: str, labels: Any) -> Array:
    y = read_column(name, labels)
    places = encode(y, listed(classes))
    if (is_unknown := places < 0).any():
        row = is_unknown.argmax()
        raise ValueError(
            f"{name}[{row}] is {decoded(y)[row]}, "
            f"but the estimator's classes are {classes.tolist()}"
        )
    return places


def check_ignore_index(loss: Fused, classes: Array) -> None:
    """A loss sees the places of the labels, and would ignore the wrong rows."""
    ignored = loss._traits.classes.ignore_index if loss._traits.classes else None
    if ignored is not None and (ignored in classes.tolist() or 0 <= ignored < len(classes)):
        raise ValueError(
            f"an estimator numbers its own classes, so it cannot take ignore_index={ignored}: "
            "drop those rows instead"
        )


def offset_columns(X: Any, offset: Any, rows: int, columns: int) -> Array | None:
    """One that is the same for each column of scores may be a vector."""
    check_aligned({"X": X, "offset": offset})
    if (given := read_offset(offset, rows)) is None:
        return None
    if given.shape[1:] not in ((), (columns,)):
        raise ValueError(f"offset has shape {given.shape}, but the scores have {columns} columns")
    return np.broadcast_to(given.floats().reshape(rows, -1), (rows, columns))


def with_offset(scores: Array, X: Any, offset: Any) -> Array:
    by_column = scores.reshape(len(scores), -1)
    shifts = offset_columns(X, offset, *by_column.shape)
    return scores if shifts is None else (by_column + shifts).reshape(scores.shape)


def usual_loss(classes: Array) -> Fused:
    return losses.Logistic() if len(classes) == 2 else losses.SoftmaxCrossEntropy()


def _has_probabilities(estimator: Any) -> bool:
    loss = getattr(estimator, "loss_", estimator.loss)
    return loss is None or as_fused(loss)._traits.link is not None


class ClassifiesByScores:
    classes_: Array
    loss_: Fused
    _scores: Callable[[Any], Array]  # a column for each class, or one alone for two

    def decision_function(self, X: Any, offset: Any = None) -> Array:
        """Raw scores: one for each class, or with two classes, one in favour of the second."""
        scores = with_offset(self._scores(X), X, offset)
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Any, offset: Any = None) -> Array:
        scores = self.decision_function(X, offset)
        return np.take(
            self.classes_, scores.argmax(axis=1) if scores.ndim > 1 else (scores > 0).astype(int)
        )

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any, offset: Any = None) -> Array:
        """By the inverse link. Those of one class against the rest are scaled to add up to 1."""
        scores = self.decision_function(X, offset)
        is_binary_loss = not self.loss_._traits.classes
        if scores.ndim == 1:
            scores = np.column_stack([-scores if is_binary_loss else np.zeros_like(scores), scores])
        if not is_binary_loss:
            return losses.SoftmaxCrossEntropy().inverse_link(scores)
        chances = self.loss_.inverse_link(scores)
        chances[~chances.any(axis=1)] = 1
        return np.asarray(chances / chances.sum(axis=1, keepdims=True))
