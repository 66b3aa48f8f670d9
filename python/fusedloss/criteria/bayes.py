"""Naive Bayes: its estimates, its likelihood and its decision. Pickles name this module."""

import abc
import dataclasses
import itertools
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fusedloss import _core
from fusedloss._columns import frame_columns
from fusedloss._definitions import domains
from fusedloss._definitions.base import Array
from fusedloss._faults import Search
from fusedloss._inputs import as_array, as_input, mask_of, plain
from fusedloss.criteria._samples import (
    check_present,
    checked_matrix,
    checked_weights,
    class_moments,
    column_key,
    labels_of,
    with_keys,
)
from fusedloss.evaluation._keys import Key


def _places(key: Key, known: Array) -> Array:
    """The index in `known` of each of the key's ranks, or -1."""
    index = {
        label: k
        for k, label in enumerate(list(known) if known.dtype.kind in "mM" else known.tolist())
    }
    return np.array([index.get(label, -1) for label in key.labels(np.arange(key.size))[0].tolist()])


@dataclasses.dataclass(frozen=True, eq=False)
class _Model(abc.ABC):
    classes: Array
    log_prior: Array

    @abc.abstractmethod
    def joint_log_likelihood(self, X: Any) -> Array:
        """log P(x, class), with a column for each of `classes`."""

    def cost(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The mean of -log P(x, y), which the estimates without smoothing minimise."""
        joint, key = self.joint_log_likelihood(X), column_key("y", y).settled()
        if len(key.values) != len(joint):
            raise ValueError(f"X has {len(joint)} rows but y has {len(key.values)}")
        weight = checked_weights(sample_weight, len(joint)).values
        rows = np.arange(len(joint)) if weight is None else np.flatnonzero(weight)
        columns = _places(key, self.classes)[key.row_ranks()][rows]
        if columns.min() < 0:
            raise ValueError(
                f"y[{rows[columns.argmin()]}] is none of the classes {self.classes.tolist()}"
            )
        return -float(
            np.average(joint[rows, columns], weights=None if weight is None else weight[rows])
        )

    def _check_columns(self, given: int, wanted: int) -> None:
        if given != wanted:
            raise ValueError(f"X has {given} columns but the model has {wanted}")


def _feature_keys(X: Any, rows: int | None) -> list[Key]:
    if (named := frame_columns(X)) is None:
        # As objects, so that a list which mixes numbers and text keeps both.
        table = (
            np.array(X, object)
            if isinstance(X, list | tuple)
            else X
            if mask_of(X) is not None
            else as_array("X", X)
        )
        if table.ndim != 2:
            raise ValueError(f"X must have rows and columns, but has shape {table.shape}")
        named = list(enumerate(table.T))
    keys = [column_key(f"X[:, {j}]", column, rows) for j, (_, column) in enumerate(named)]
    if not keys or len(keys[0].values) == 0:
        raise ValueError("X must have at least one row and one column")
    return keys


@dataclasses.dataclass(frozen=True, eq=False)
class CategoricalModel(_Model):
    """For each feature: its `categories`, and their `log_likelihoods` as (classes, categories)."""

    categories: list[Array]
    log_likelihoods: list[Array]

    def joint_log_likelihood(self, X: Any) -> Array:
        """log P(x, class). A missing or unseen category is no evidence, so it is left out."""
        keys = _feature_keys(X, None)
        self._check_columns(len(keys), len(self.categories))

        no_evidence = np.zeros((1, len(self.log_prior)))

        def run(*keys: Key) -> Array | None:
            parts = zip(keys, self.categories, self.log_likelihoods, strict=True)
            tables = [
                np.concatenate([logs.T, no_evidence])[_places(key, known)]
                for key, known, logs in parts
            ]
            return _core.categorical_joint(
                list(keys), list(map(np.ascontiguousarray, tables)), self.log_prior
            )

        return with_keys(run, *keys)[0]


@dataclasses.dataclass(frozen=True, eq=False)
class GaussianModel(_Model):
    """`means` and `variances` are shaped (classes, features)."""

    means: Array
    variances: Array

    def joint_log_likelihood(self, X: Any) -> Array:
        matrix = checked_matrix(X)
        self._check_columns(matrix.shape[1], self.means.shape[1])
        peaks = self.log_prior - np.log(2 * np.pi * self.variances).sum(axis=1) / 2
        means, scales = (
            np.ascontiguousarray(x) for x in (self.means, np.sqrt(0.5 / self.variances))
        )
        if (joint := _core.gaussian_joint(matrix.values, means, scales, peaks)) is None:
            Search().check(matrix, domains.FINITE)
        assert joint is not None
        return joint


def _log_shares(mass: Array, smoothing: float) -> Array:
    shares = mass + smoothing
    shares /= np.add.reduce(shares, -1, keepdims=True)
    with np.errstate(divide="ignore"):
        return np.log(shares)


def categorical_nb(
    X: Any,
    y: ArrayLike,
    smoothing: float = 1.0,
    prior_smoothing: float = 0.0,
    sample_weight: ArrayLike | None = None,
) -> CategoricalModel:
    """Counts categories of any type by class, in one pass.

    `smoothing` is added to each category's weight in each class, and `prior_smoothing` to each
    class's. With both 0, the estimates are those of maximum likelihood.
    """
    smoothing, prior_smoothing = (
        domains.NON_NEGATIVE.parameter(*x)
        for x in [("smoothing", smoothing), ("prior_smoothing", prior_smoothing)]
    )
    key = column_key("y", y)
    weights = checked_weights(sample_weight, len(key.values))
    features = _feature_keys(X, len(key.values))
    stacked, (key, *features) = with_keys(
        lambda y, *others: _core.cross_tables(y, list(others), weights.values), key, *features
    )
    ends = list(itertools.accumulate(feature.size for feature in features))
    tables = [stacked[start:end] for start, end in itertools.pairwise([0, *ends])]
    mass = tables[0].sum(axis=0)
    check_present("y", key, mass, weights)
    classes, categories, logs = np.flatnonzero(mass), [], []
    for j, (feature, table) in enumerate(zip(features, tables, strict=True)):
        totals = np.add.reduce(table, 1)
        check_present(f"X[:, {j}]", feature, totals, weights)
        (seen,) = totals.nonzero()
        categories.append(labels_of(feature, seen))
        logs.append(_log_shares(table.take(seen, 0).take(classes, 1).T, smoothing / weights.unit))
    return CategoricalModel(
        labels_of(key, classes),
        _log_shares(mass[classes], prior_smoothing / weights.unit),
        categories,
        logs,
    )


def gaussian_nb(
    X: ArrayLike,
    y: ArrayLike,
    var_smoothing: float = 1e-9,
    prior_smoothing: float = 0.0,
    sample_weight: ArrayLike | None = None,
) -> GaussianModel:
    """Finds each feature's mean and variance by class, in one pass.

    `var_smoothing` times the largest variance of a whole feature is added to every variance.
    """
    var_smoothing, prior_smoothing = (
        domains.NON_NEGATIVE.parameter(*x)
        for x in [("var_smoothing", var_smoothing), ("prior_smoothing", prior_smoothing)]
    )
    key = column_key("y", y)
    weights = checked_weights(sample_weight, len(key.values))
    classes, mass, means, spreads = class_moments(
        "y", key, checked_matrix(X, len(key.values)), weights
    )
    variances, shares = spreads / mass[:, None], mass / mass.sum()
    variances += (
        var_smoothing
        * (shares @ (variances + (means - means[0] - shares @ (means - means[0])) ** 2)).max()
    )
    if not variances.all():
        k, j = np.argwhere(variances == 0)[0]
        raise ValueError(
            f"X[:, {j}] is constant in class {classes[k]}, so it has no density: "
            "var_smoothing must be above 0, and some feature must vary"
        )
    return GaussianModel(
        classes, _log_shares(mass, prior_smoothing / weights.unit), means, variances
    )


def bayes_decision(joint_log_likelihood: ArrayLike, cost_matrix: ArrayLike | None = None) -> Array:
    """For each row, the index of the decision of least expected loss, or the lowest of several.

    `cost_matrix[k, a]` is the loss of deciding a when the class is k. The default is 0-1 loss.
    """
    source = as_input("joint_log_likelihood", joint_log_likelihood)
    if len(source.shape) != 2 or source.values.size == 0:
        raise ValueError(
            f"joint_log_likelihood must have rows and classes, but has shape {source.shape}"
        )
    joint, costs = plain(source.floats()), None
    if cost_matrix is not None:
        given = as_input("cost_matrix", cost_matrix)
        if len(given.shape) != 2 or given.shape[0] != joint.shape[1] or given.shape[1] == 0:
            raise ValueError(
                f"cost_matrix has shape {given.shape}, "
                f"but needs a row for each of {joint.shape[1]} classes"
            )
        if not np.isfinite(costs := plain(given.floats())).all():
            Search().check(given, domains.FINITE)
    if (
        decisions := _core.least_risk(joint, costs, 0 if costs is None else costs.shape[1])
    ) is None:
        Search().check(
            source, domains.FINITE._replace(lowest=-np.inf, description="finite or -inf")
        )
        row = np.isneginf(joint).all(axis=1).argmax()
        raise ValueError(f"row {row} is impossible in every class; smooth the estimates")
    return decisions
