"""`fusedloss.criteria` in plain NumPy, by the definitions. It assumes valid input."""

import itertools
import math
from collections import defaultdict
from fractions import Fraction
from typing import Any

import numpy as np

from fusedloss._inputs import Array
from fusedloss._loss.base import Loss
from fusedloss._names import get_loss
from fusedloss.reference._links import softmax


def _counted(sample_weight: Any, *arrays: Any) -> list[Array]:
    """The weights, and then the arrays, without the rows of weight 0."""
    weight = np.ones(len(arrays[0])) * (1 if sample_weight is None else np.asarray(sample_weight))
    return [np.asarray(array)[weight > 0] for array in (weight, *arrays)]


def _impurity(y: Array, weight: Array, criterion: str) -> float:
    if criterion == "squared_error":
        return float(np.average((y - np.average(y, weights=weight)) ** 2, weights=weight))
    p = np.bincount(np.unique(y, return_inverse=True)[1], weight) / weight.sum()
    return float(
        {"gini": 1 - p @ p, "misclassification": 1 - p.max()}.get(criterion, -p @ np.log2(p))
    )


def entropy(y: Any, sample_weight: Any = None) -> float:
    weight, y = _counted(sample_weight, y)
    return _impurity(y, weight, "entropy")


def gini(y: Any, sample_weight: Any = None) -> float:
    weight, y = _counted(sample_weight, y)
    return _impurity(y, weight, "gini")


def tree_cost(
    y: Any, leaf: Any, criterion: str, alpha: float = 0.0, sample_weight: Any = None
) -> float:
    weight, y, leaf = _counted(sample_weight, y, leaf)
    leaves = (leaf == label for label in np.unique(leaf))
    return float(
        sum(
            weight[rows].sum() * _impurity(y[rows], weight[rows], criterion) + alpha
            for rows in leaves
        )
    )


def _shared_bits(a: Array, b: Array, weight: Array) -> float:
    """Their mutual information. Fractions keep the digits of a cell that has little weight."""
    rows, columns = (np.unique(x, return_inverse=True)[1] for x in (a, b))
    width = int(columns.max()) + 1
    cells, cell_of_row = np.unique(rows * width + columns, return_inverse=True)
    masses = dict(zip(cells.tolist(), map(Fraction, np.bincount(cell_of_row, weight)), strict=True))
    of_rows, of_columns = defaultdict[int, Fraction](Fraction), defaultdict[int, Fraction](Fraction)
    for cell, mass in masses.items():
        of_rows[cell // width] += mass
        of_columns[cell % width] += mass
    total, bits = sum(of_rows.values(), Fraction()), 0.0
    for cell, mass in masses.items():
        ratio = mass * total / (of_rows[cell // width] * of_columns[cell % width])
        is_near = abs(ratio - 1) < 0.5
        log = (
            math.log1p(ratio - 1)
            if is_near
            else math.log(max(float(min(ratio, Fraction(1e300))), 1e-300))
        )
        bits += float(mass / total) * log / math.log(2)
    return bits


def _gain(y: Array, part: Array, weight: Array, criterion: str) -> float:
    if criterion == "gain_ratio":
        return _shared_bits(y, part, weight) / (_shared_bits(part, part, weight) or np.inf)
    total = float(weight.sum())
    return _impurity(y, weight, criterion) - tree_cost(y, part, criterion, 0, weight) / total


def information_gain(y: Any, feature: Any, sample_weight: Any = None) -> float:
    weight, y, feature = _counted(sample_weight, y, feature)
    return _shared_bits(y, feature, weight)


def gain_ratio(y: Any, feature: Any, sample_weight: Any = None) -> float:
    weight, y, feature = _counted(sample_weight, y, feature)
    return _gain(y, feature, weight, "gain_ratio")


def best_split(
    X: Any, y: Any, criterion: str = "gini", min_samples_leaf: int = 1, sample_weight: Any = None
) -> tuple[int, float, float] | None:
    weight, X, y = _counted(sample_weight, X, y)
    best, tie = None, 1e-12 * _impurity(y, weight, criterion)
    for j, column in enumerate(X.T if len(np.unique(y)) > 1 else []):
        for below, above in itertools.pairwise(np.unique(column)):
            middle = float(below) / 2 + float(above) / 2
            threshold = middle if below <= middle < above else below.item()
            if (
                min_samples_leaf
                <= (goes_left := column <= threshold).sum()
                <= len(y) - min_samples_leaf
            ):
                gain = _gain(y, goes_left, weight, criterion)
                best = (j, threshold, gain) if best is None or gain > best[2] + tie else best
    return best


def _class_weights(y: Any, sample_weight: Any, prior_smoothing: float) -> tuple[Array, Array]:
    """Each row's weight in each class, and the log of the prior."""
    weight, y = _counted(sample_weight, y)
    by_class = (np.unique(y)[:, None] == y) * weight
    mass = by_class.sum(axis=1) + prior_smoothing
    return by_class, np.log(mass / mass.sum())


def categorical_joint(
    X: Any,
    y: Any,
    queries: Any,
    smoothing: float = 1.0,
    prior_smoothing: float = 0.0,
    sample_weight: Any = None,
) -> Array:
    """`categorical_nb(X, y, ...).joint_log_likelihood(queries)`."""
    by_class, joint = _class_weights(y, sample_weight, prior_smoothing)
    for column, asked in zip(_counted(sample_weight, X)[1].T, np.asarray(queries).T, strict=True):
        matches = asked[:, None] == column
        totals = by_class.sum(axis=1) + smoothing * len(np.unique(column))
        with np.errstate(divide="ignore"):
            logs = np.log((matches @ by_class.T + smoothing) / totals)
        joint = joint + np.where(matches.any(axis=1, keepdims=True), logs, 0)
    return joint


def gaussian_joint(
    X: Any,
    y: Any,
    queries: Any,
    var_smoothing: float = 1e-9,
    prior_smoothing: float = 0.0,
    sample_weight: Any = None,
) -> Array:
    """`gaussian_nb(X, y, ...).joint_log_likelihood(queries)`."""
    (by_class, prior) = _class_weights(y, sample_weight, prior_smoothing)
    (weight, X) = _counted(sample_weight, X)
    shares = by_class / by_class.sum(axis=1, keepdims=True)
    means = shares @ X
    variances = np.einsum("ki,kij->kj", shares, (X - means[:, None]) ** 2)
    variances += [var_smoothing * _impurity(column, weight, "squared_error") for column in X.T]
    varies = (X[0] != X).any(axis=0)
    distances, variances = (np.asarray(queries)[:, None] - means)[..., varies], variances[:, varies]
    terms = np.log(2 * np.pi * variances) + distances**2 / variances
    return np.asarray(prior - terms.sum(axis=-1) / 2)


def bayes_decision(joint_log_likelihood: Any, cost_matrix: Any = None) -> Array:
    joint = np.asarray(joint_log_likelihood, float)
    if cost_matrix is None:
        return np.asarray(joint.argmax(axis=1))
    regrets = np.asarray(cost_matrix, float) - np.min(cost_matrix, axis=1, keepdims=True)
    chances = np.maximum(softmax(joint), np.isfinite(joint) * 1e-260)
    return np.asarray((chances @ regrets).argmin(axis=1))


def knn_risk(y: Any, neighbor_labels: Any, sample_weight: Any = None) -> Array:
    classes = np.unique(neighbor_labels)
    votes = (np.asarray(neighbor_labels)[..., None] == classes).cumsum(axis=1)
    weight, is_wrong = _counted(
        sample_weight, classes[votes.argmax(axis=-1)] != np.asarray(y)[:, None]
    )
    return np.asarray(np.average(is_wrong, 0, weight))


def adaboost_step(
    y: Any, predictions: Any, sample_weight: Any = None
) -> tuple[float, float, Array]:
    is_wrong = (np.asarray(y) > 0) != (np.asarray(predictions) > 0)
    weight = np.ones(len(is_wrong)) * (1 if sample_weight is None else np.asarray(sample_weight))
    error = float(np.average(is_wrong, weights=weight))
    alpha = float(np.log(max(1 - error, 2.0**-52) / max(error, 2.0**-52)) / 2)
    weight = weight * np.exp(np.where(is_wrong, alpha, -alpha))
    return error, alpha, weight / weight.sum()


def leaf_constants(
    loss: Loss | str, y: Any, scores: Any, leaf: Any, sample_weight: Any = None
) -> tuple[Array, Array]:
    weight, y, scores, leaf = _counted(sample_weight, y, scores, leaf)
    loss = get_loss(loss) if isinstance(loss, str) else loss
    leaves = (leaf == label for label in np.unique(leaf))
    return np.unique(leaf), np.array(
        [loss.best_constant(y[k], sample_weight=weight[k], offset=scores[k]) for k in leaves]
    )
