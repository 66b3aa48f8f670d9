"""The impurities that decision trees are grown and pruned by."""

import operator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fusedloss._inputs import Array, domains
from fusedloss._inputs.arrays import Input, as_input
from fusedloss._inputs.frames import check_aligned
from fusedloss._inputs.keys import Key, joined, with_keys
from fusedloss._native import core
from fusedloss.criteria._samples import (
    FEW_RANKS,
    Weights,
    check_present,
    checked_matrix,
    checked_weights,
    class_moments,
    column_key,
    plain_moments,
)
from fusedloss.criteria._thresholds import large_features, ranks_of, threshold_of, value_of

_IMPURITIES = ("gini", "entropy", "squared_error", "misclassification")


class Split(NamedTuple):
    """Rows with `X[:, feature] <= threshold` go left."""

    feature: int
    threshold: float
    gain: float


# The combinations of a part and a class that have weight, in the order of their parts: an array of
# the parts, one of the classes and one of the weights.
_Cells = tuple[Array, Array, Array]


def _cells(
    y: object, sample_weight: object, name: str = "", parts: object = None
) -> tuple[_Cells, float]:
    """And the unit of their weights."""
    if (parts is not None or not name) and (cells := core.cells(y, parts, sample_weight, False)):
        return cells, 1.0
    check_aligned({"y": y, name: parts, "sample_weight": sample_weight})
    keys = [column_key("y", y)]
    rows = len(keys[0].values)
    keys += [column_key(name, parts, rows)] if name else []
    weights = checked_weights(sample_weight, rows)
    if name and keys[0].size * keys[1].size > 4 * rows + 65536:
        # Nearly every combination is absent, so only those that occur are counted.
        keys = [key.settled() for key in keys]
        pairs = joined(keys[1], keys[0], 0)
        (_, ranks, mass), _ = _counted(weights, pairs)
        rows_of_pairs = np.zeros(pairs.size, int)
        rows_of_pairs[pairs.row_ranks()] = np.arange(rows)
        label, part = (key.row_ranks()[rows_of_pairs[ranks]] for key in keys)
    else:
        (part, label, mass), keys = _counted(weights, *keys)
    for argument, key, ranks in zip(("y", name), keys, (label, part), strict=False):
        check_present(argument, key, ranks, weights)
    return (part, label, mass), weights.unit


def _counted(weights: Weights, *keys: Key) -> tuple[_Cells, list[Key]]:
    return with_keys(lambda y, parts=None: core.cells(y, parts, weights.values, True), *keys)


def entropy(y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
    """Of labels of any type, in bits."""
    total, weight, _ = core.impurity(_cells(y, sample_weight)[0], "entropy")
    return total / weight


def gini(y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
    """The chance that two samples, drawn with replacement, have different labels."""
    total, weight, _ = core.impurity(_cells(y, sample_weight)[0], "gini")
    return total / weight


def information_gain(
    y: ArrayLike, feature: ArrayLike, sample_weight: ArrayLike | None = None
) -> float:
    """The fall in entropy from splitting on each value of a categorical feature."""
    return core.information_gain(_cells(y, sample_weight, "feature", feature)[0])[0]


def gain_ratio(y: ArrayLike, feature: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
    """The information gain over the feature's own entropy, or 0 for a constant feature."""
    gain, own = core.information_gain(_cells(y, sample_weight, "feature", feature)[0])
    return gain / own if own > 0 else 0.0


def _check_criterion(criterion: object, choices: tuple[str, ...]) -> None:
    if not isinstance(criterion, str) or criterion not in choices:
        raise ValueError(
            f"criterion must be one of {', '.join(map(repr, choices))}, not {criterion!r}"
        )


def _targets(y: object) -> Input:
    source = as_input("y", y).as_column()
    if len(source.shape) != 1:
        raise ValueError(f"y must be one column, but has shape {source.shape}")
    return source


def tree_cost(
    y: ArrayLike,
    leaf: ArrayLike,
    criterion: str,
    alpha: float = 0.0,
    sample_weight: ArrayLike | None = None,
) -> float:
    """The sum over leaves of weight x impurity, plus `alpha` for each leaf that has weight."""
    _check_criterion(criterion, _IMPURITIES)
    alpha = domains.NON_NEGATIVE.parameter("alpha", alpha)
    if criterion != "squared_error":
        cells, unit = _cells(y, sample_weight, "leaf", leaf)
        total, _, count = core.impurity(cells, criterion)
        return total * unit + alpha * count
    leaves, unit = plain_moments(leaf, y, None, sample_weight), 1.0
    if leaves is None:
        check_aligned({"y": y, "leaf": leaf, "sample_weight": sample_weight})
        targets = _targets(y)
        key = column_key("leaf", leaf, targets.shape[0])
        weights = checked_weights(sample_weight, targets.shape[0])
        leaves, unit = class_moments("leaf", key, targets, weights), weights.unit
    return float(np.add.reduce(leaves.spreads)) * unit + alpha * len(leaves.mass)


def best_split(
    X: ArrayLike,
    y: ArrayLike,
    criterion: str = "gini",
    min_samples_leaf: int = 1,
    sample_weight: ArrayLike | None = None,
) -> Split | None:
    """The threshold on any feature that lowers the mean impurity most, or has the best gain ratio.

    Ties go to the lowest feature, and then the lowest threshold. The result is None if the node is
    pure, or if no threshold leaves `min_samples_leaf` rows of positive weight on each side.
    """
    _check_criterion(criterion, (*_IMPURITIES, "gain_ratio"))
    if operator.index(min_samples_leaf) < 1:
        raise ValueError(f"min_samples_leaf must be at least 1, not {min_samples_leaf}")
    check_aligned({"X": X, "y": y, "sample_weight": sample_weight})
    source: Any = _targets(y) if criterion == "squared_error" else column_key("y", y).settled()
    rows = len(source.values)
    weights, matrix = checked_weights(sample_weight, rows), checked_matrix(X, rows)
    if criterion == "squared_error":
        weights.search().check(source, domains.FINITE)
        targets = source.floats()
        counted = targets if weights.values is None else targets[weights.values > 0]
        lowest, highest = float(counted.min()), float(counted.max())
        classes, is_pure, unit = 0, lowest == highest, highest / 2 - lowest / 2 or 1.0
        with np.errstate(all="ignore"):
            targets = (targets - (lowest / 2 + highest / 2)) / unit
        targets -= (
            np.average(targets)
            if weights.values is None
            else np.average(targets[weights.values > 0], weights=weights.values[weights.values > 0])
        )
    else:
        source = source.compact(FEW_RANKS + rows // 16)
        (_, ranks, _), _ = _counted(weights, source)
        check_present("y", source, ranks, weights)
        targets = source.row_ranks().astype(np.int32)
        classes = source.size
        is_pure = len(ranks) < 2
        unit = 1.0
    large = large_features(X, matrix)
    try:
        feature, below, above, gain = core.best_split(
            matrix.values if large is None else ranks_of(large, matrix),
            targets,
            classes,
            weights.values,
            criterion,
            min(min_samples_leaf, rows),
        )
    except core.InvalidInput:
        weights.search().check(matrix, domains.FINITE)
        raise
    if is_pure or feature < 0:
        return None
    if large is not None:
        return Split(feature, value_of(large, matrix, feature, below), gain * unit * unit)
    return Split(feature, threshold_of(X, matrix, feature, below, above), gain * unit * unit)
