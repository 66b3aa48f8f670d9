"""Naive Bayes: its estimates, its likelihood and its decision. Pickles name this module."""

import abc
import dataclasses
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fusedloss._inputs import Array, domains
from fusedloss._inputs.arrays import as_input, plain
from fusedloss._inputs.errors import Search, check_rows
from fusedloss._inputs.frames import (
    check_aligned,
    check_columns,
    column_names,
    frame_columns,
    library_of,
)
from fusedloss._inputs.identity import listed, places_among
from fusedloss._inputs.keys import Key, key_of, with_keys
from fusedloss._inputs.labels import decoded, encode, read_column, read_labels, shape_of
from fusedloss._native import core
from fusedloss.criteria._samples import (
    FEW_RANKS,
    as_labels_of,
    check_present,
    checked_matrix,
    checked_weights,
    class_moments,
    column_key,
    plain_moments,
)


@dataclasses.dataclass(frozen=True, eq=False)
class _Model(abc.ABC):
    classes: Array
    log_prior: Array
    # Those of the data frame that it was fitted to, if it was.
    feature_names: tuple[Any, ...] = dataclasses.field(default=(), kw_only=True, repr=False)

    @abc.abstractmethod
    def joint_log_likelihood(self, X: Any) -> Array:
        """log P(x, class), with a column for each of `classes`."""

    def cost(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The mean of -log P(x, y), which the estimates without smoothing minimise."""
        joint, labels = self.joint_log_likelihood(X), read_column("y", y)
        check_aligned({"X": X, "y": y, "sample_weight": sample_weight})
        check_rows("X", len(joint), "y", shape_of(labels)[0])
        weight = checked_weights(sample_weight, len(joint)).values
        rows = np.arange(len(joint)) if weight is None else np.flatnonzero(weight)
        columns = encode(labels, listed(self.classes))[rows]
        if columns.min() < 0:
            raise ValueError(
                f"y[{rows[columns.argmin()]}] is none of the classes {self.classes.tolist()}"
            )
        return -float(
            np.average(joint[rows, columns], weights=None if weight is None else weight[rows])
        )

    def _check_columns(self, X: Any, given: int, wanted: int) -> None:
        if given != wanted:
            raise ValueError(f"X has {given} columns but the model has {wanted}")
        if self.feature_names:
            check_columns({"X": column_names(X), "the model": self.feature_names})


def _feature_keys(X: Any, rows: int | None, classes: int) -> list[Key]:
    """A feature's table has a cell for each rank and class, so it gets no more than it has rows."""
    columns: list[Any]
    if (named := frame_columns(X)) is not None:
        columns = [read_column(f"X[:, {j}]", column) for j, (_, column) in enumerate(named)]
    elif len(shape_of(table := read_labels("X", X))) != 2:
        raise ValueError(f"X must have rows and columns, but has shape {shape_of(table)}")
    else:
        columns = list(decoded(table).T)
    keys = []
    for j, column in enumerate(columns):
        name, length = f"X[:, {j}]", shape_of(column)[0]
        check_rows(name, length, "y", length if rows is None else rows)
        most = FEW_RANKS + length // classes
        keys.append(key_of(name, column, min(most, 1 << 12)).compact(most))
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
        known, logs, prior = list(self.categories), list(self.log_likelihoods), self.log_prior
        if (joint := core.categorical_joint(X, known, logs, prior, False)) is not None:
            return joint  # type: ignore[no-any-return]
        keys = _feature_keys(X, None, len(self.classes))
        self._check_columns(X, len(keys), len(known))
        logs, prior = list(map(np.asarray, logs)), np.array(prior, float)

        def run(*keys: Key) -> Array:
            places = [
                places_among(key.labels().tolist(), listed(own))
                for key, own in zip(keys, known, strict=True)
            ]
            if (joint := core.categorical_joint(keys, places, logs, prior, True)) is None:
                raise ValueError("log_likelihoods must be shaped (classes, categories)")
            return joint  # type: ignore[no-any-return]

        return with_keys(run, *keys)[0]


@dataclasses.dataclass(frozen=True, eq=False)
class GaussianModel(_Model):
    """`means` and `variances` are shaped (classes, features).

    A feature that never varied has variances of 0. It is no evidence, so it is left out.
    """

    means: Array
    variances: Array

    def joint_log_likelihood(self, X: Any) -> Array:
        matrix = checked_matrix(X)
        self._check_columns(X, matrix.shape[1], self.means.shape[1])
        parameters = self.means, self.variances, self.log_prior
        try:
            return core.gaussian_joint(
                matrix.values, *[plain(np.asarray(x, float)) for x in parameters]
            )
        except core.InvalidInput:
            Search().check(matrix, domains.FINITE)
            raise ValueError("X is too far from the model's means: rescale it") from None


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
    smoothing = domains.NON_NEGATIVE.parameter("smoothing", smoothing)
    prior_smoothing = domains.NON_NEGATIVE.parameter("prior_smoothing", prior_smoothing)
    if found := core.category_shares(y, X, sample_weight, smoothing, prior_smoothing, False):
        classes, log_prior, seen, logs = found
        categories = [as_labels_of(X, own) for own in seen]
        return CategoricalModel(as_labels_of(y, classes), log_prior, categories, logs)
    check_aligned({"X": X, "y": y, "sample_weight": sample_weight})
    key = column_key("y", y).compact(FEW_RANKS)
    weights = checked_weights(sample_weight, len(key.values))
    added = smoothing / weights.unit, prior_smoothing / weights.unit
    (classes, log_prior, seen, logs), (key, *features) = with_keys(
        lambda y, *others: core.category_shares(y, others, weights.values, *added, True),
        key,
        *_feature_keys(X, len(key.values), key.size),
    )
    check_present("y", key, classes, weights)
    categories = []
    for j, (feature, ranks) in enumerate(zip(features, seen, strict=True)):
        check_present(f"X[:, {j}]", feature, ranks, weights)
        categories.append(feature.labels(ranks).values)
    return CategoricalModel(
        key.labels(classes).values, log_prior, categories, logs, feature_names=column_names(X)
    )


def gaussian_nb(
    X: ArrayLike,
    y: ArrayLike,
    var_smoothing: float = 1e-9,
    prior_smoothing: float = 0.0,
    sample_weight: ArrayLike | None = None,
) -> GaussianModel:
    """Finds each feature's mean and variance by class, in one pass.

    `var_smoothing` times the variance of a whole feature is added to its variance in each class.
    """
    var_smoothing = domains.NON_NEGATIVE.parameter("var_smoothing", var_smoothing)
    prior_smoothing = domains.NON_NEGATIVE.parameter("prior_smoothing", prior_smoothing)
    moments, unit = plain_moments(y, X, None, sample_weight, rank=2), 1.0
    if moments is None:
        check_aligned({"X": X, "y": y, "sample_weight": sample_weight})
        key = column_key("y", y)
        weights = checked_weights(sample_weight, len(key.values))
        moments = class_moments("y", key, checked_matrix(X, len(key.values)), weights)
        unit = weights.unit
    classes, mass, means, spreads = moments
    variances, shares = spreads / mass[:, None], mass / np.add.reduce(mass)
    gaps = means - means[0]
    if max(map(abs, core.ends_of(gaps))) > 1e150:
        raise ValueError("X is too large to square: rescale it")
    variances += var_smoothing * (shares @ (variances + np.square(gaps - shares @ gaps)))
    if np.count_nonzero(variances) < variances.size:
        is_constant = ~(gaps.any(axis=0) | variances.any(axis=0))
        if (is_spike := (variances == 0) & (~is_constant | is_constant.all())).any():
            k, j = np.argwhere(is_spike)[0]
            raise ValueError(
                f"X[:, {j}] is constant in class {classes[k]}, so it has no density: "
                "var_smoothing must be above 0, and some feature must vary"
            )
    log_prior = core.log_shares(mass, prior_smoothing / unit)
    return GaussianModel(classes, log_prior, means, variances, feature_names=column_names(X))


def bayes_decision(joint_log_likelihood: ArrayLike, cost_matrix: ArrayLike | None = None) -> Array:
    """For each row, the index of the decision of least expected loss, or the lowest of several.

    `cost_matrix[k, a]` is the loss of deciding a when the class is k. The default is 0-1 loss.
    """
    if (decisions := core.least_risk(joint_log_likelihood, cost_matrix)) is not None:
        return decisions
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
        if library_of(joint_log_likelihood) == "pandas":  # whose columns name the classes
            by_class = joint_log_likelihood.iloc[0]  # type: ignore[union-attr]
            check_aligned({source.name: by_class, given.name: cost_matrix})
        Search().check(given, domains.FINITE)
        costs = plain(given.floats())
    if (decisions := core.least_risk(joint, costs)) is not None:
        return decisions
    Search().check(source, domains.FINITE._replace(lowest=-np.inf, description="finite or -inf"))
    row = np.isneginf(joint).all(axis=1).argmax()
    raise ValueError(f"row {row} is impossible in every class; smooth the estimates")
