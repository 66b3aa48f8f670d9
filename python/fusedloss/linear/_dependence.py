"""Finds the directions in which features are dependent, or nearly so."""

from typing import NamedTuple

import numpy as np

from fusedloss._inputs import Array
from fusedloss.linear._problem import Problem
from fusedloss.linear.rows import Rows

# An eigenvalue of the correlations under this has too few right digits to solve by.
_WEAK = 1e-7
_EPS = float(np.finfo(float).eps)


def _entries(rows: Rows) -> Array:
    matrix = rows.matrix
    return np.asarray((matrix.features != 0).sum(axis=0)).ravel()


def _products(rows: Rows, parameters: Array) -> Array:
    scores = rows.matrix.design.scores(parameters)
    scores *= rows.shares()
    return rows.matrix.design.transposed_product(scores)


def _triangle(rows: Rows, parameters: Array) -> Array:
    scores = rows.matrix.design.scores(parameters)
    scores *= np.sqrt(rows.shares())
    return np.asarray(np.linalg.qr(scores.T, "r"))


def holds(problem: Problem) -> Array:
    """Each column's penalty, over the least that makes a small gradient proof of an optimum."""
    l1, l2 = (x[: problem.width - 1] for x in (problem.l1, problem.l2))
    ridge = np.sqrt(l2 / (_WEAK * problem.typical_curvature))
    held = np.maximum(ridge, l1 / (1e-4 * problem.typical_slope))
    return np.where(problem.inverse_scale[:-1] > 0, held, np.inf)


def searched_columns(problem: Problem, loose: Array, most: int) -> Array:
    if len(loose) and not problem.strengths[0] and problem.width <= most:
        return np.flatnonzero(problem.inverse_scale[:-1])
    if len(loose) > most:  # most are then the levels of factors
        if "entries" not in problem.kept:
            problem.kept["entries"] = problem.blocks.total(_entries)
        loose = loose[problem.kept["entries"][loose] > problem.rows / 20]
    return loose if 1 < len(loose) <= most else loose[:0]


def is_sound(problem: Problem) -> bool:
    import scipy.linalg

    alive = np.flatnonzero(problem.inverse_scale[:-1])
    ridge = problem.l2 / problem.typical_curvature
    needs_all_rows = problem.is_quadratic and not problem.traits.of_mean  # for its Hessian
    for every in dict.fromkeys([1 if needs_all_rows else problem.sample_step or 1, 1]):
        margin = problem.correlations(every)[np.ix_(alive, alive)]
        margin.flat[:: len(alive) + 1] += ridge[alive] - _WEAK
        if not scipy.linalg.lapack.dpotrf(margin.T, clean=False, overwrite_a=True)[1]:
            return True
    return False


class Directions(NamedTuple):
    """As points. The scores of `basis` are orthonormal, and those of `null` are rounding alone."""

    basis: Array
    null: Array
    has_weak: bool


def directions_of(problem: Problem, offsets: Array) -> Directions:
    """The weak eigenvectors are refined on the rows, then told apart by a QR of their scores."""
    alive = np.flatnonzero(problem.inverse_scale[:-1])
    values, vectors = np.linalg.eigh(problem.correlations(1)[np.ix_(alive, alive)])
    points = np.zeros((len(alive), problem.width))
    points[:, alive] = vectors.T
    is_weak = values < _WEAK
    strong, weak = points[~is_weak] / np.sqrt(values[~is_weak])[:, None], points[is_weak]
    if not is_weak.any():
        return Directions(strong, weak, False)
    for _ in range(2):
        sums = problem.blocks.total(_products, problem.parameters(weak))
        pulls = problem.standardised(sums).reshape(weak.shape)
        weak -= pulls @ strong.T @ strong
        weak[:, -1] -= pulls[:, -1]
    triangles = problem.blocks.apply(_triangle, problem.parameters(weak))
    _, sizes, turns = np.linalg.svd(np.vstack([*triangles, np.zeros((len(weak),) * 2)]), False)
    weak = turns @ weak
    is_null = sizes < 8 * _EPS * (np.abs(weak[:, :-1]) @ (1 + offsets))
    basis = np.vstack([strong, weak[~is_null] / sizes[~is_null, None]])
    return Directions(basis, weak[is_null], not is_null.all() or sizes.max() > 1e-11)
