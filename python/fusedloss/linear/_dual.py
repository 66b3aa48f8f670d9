"""Piecewise linear losses under L2, on wide or sparse data. See csrc/linear/dual_descent.hpp."""

import numpy as np

from fusedloss._inputs import Array
from fusedloss.linear._matrix import Matrix
from fusedloss.linear._problem import Problem, Solution
from fusedloss.linear.rows import Rows

_MOST_HEAVY = 32


def _heavy_columns(problem: Problem) -> Array:
    """A few that are free, or so large that they would make all rows alike."""
    (l1, l2), alive = problem.penalty, np.flatnonzero(problem.inverse_scale[:-1])
    means = 0 if problem.is_dense else problem.centre[alive]
    energy = (problem.inverse_scale[alive] ** -2 + means**2) / l2[alive]
    if (count := min(_MOST_HEAVY, len(alive) // 4)) == 0:
        return alive[:0]
    top, rest = np.split(np.argpartition(-energy, count), [count])
    return np.sort(alive[top[(energy[top] > energy[rest].sum() / 4) & (l1[alive[top]] == 0)]])


def solve(problem: Problem, passes: float) -> Solution | None:
    """None unless the rows are at hand, and all but the heavy columns have an L2 term."""
    if not (problem.is_local and problem.strengths[1]):
        return None
    heavy = _heavy_columns(problem)
    if not np.delete((problem.penalty[1] > 0) | (problem.inverse_scale[:-1] == 0), heavy).all():
        return None
    (rows,), tol = problem.blocks.apply(lambda rows: rows), problem.limits.tol
    matrix, centre = rows.matrix, problem.centre * problem.is_dense
    if problem.is_dense:  # where the rows are far less alike once they are centred
        matrix = Matrix(matrix.features - centre)
    # The heavy columns join the intercept's, and an infinite strength takes them out of X.
    heavy = np.append(heavy, problem.width - 1)
    points = np.zeros((len(heavy), problem.width))
    points[np.arange(len(heavy)), heavy] = 1
    anchored = problem.parameters(points)
    l1, l2 = (
        problem.penalty[0].copy(),
        np.where(problem.inverse_scale[:-1] > 0, problem.penalty[1], np.inf),
    )
    l2[heavy[:-1]] = np.inf
    start = problem.start()
    coefficients = np.zeros((problem.outputs, problem.width - 1))
    anchors = start.reshape(problem.outputs, -1).take(heavy, axis=1)
    gap, slope, rounds = matrix.by_rows.descend_dual(
        l1,
        l2,
        np.ascontiguousarray(rows.matrix.design.scores(anchored).T),
        problem.l2[heavy],
        rows.shares(),
        *_labels_and_shifts(rows),
        *np.array(problem.traits.pieces, float),
        tol,
        1e-6 * problem.evaluate(start).value + 1e-300,
        tol * problem.typical_slope,
        passes,
        coefficients,
        anchors,
    )
    parameters = np.column_stack([coefficients, -coefficients @ centre]) + anchors @ anchored
    if problem.strengths[0]:
        parameters = _with_exact_zeros(problem, parameters)
    optimality = max(gap, slope / problem.typical_slope)
    trouble = (
        f"max_iter={problem.limits.max_iter} was reached, which allows ten passes each. Features "
        "of one scale and a stronger penalty need fewer"
    )
    return Solution(parameters, optimality, rounds, "" if optimality <= tol else trouble)


def _with_exact_zeros(problem: Problem, parameters: Array) -> Array:
    """Where many duals are optimal, a coefficient may only creep towards 0."""
    points = problem.point_of(parameters).reshape(parameters.shape)
    is_small = np.abs(points) < 1e-4 * problem.evaluate(problem.start()).value
    is_small[:, -1] = False
    snapped = problem.parameters(np.where(is_small, 0, points))
    return min(snapped, parameters, key=problem.value_at)


def _labels_and_shifts(rows: Rows) -> tuple[Array, Array]:
    y, offset = rows.targets(), 0 if rows.offset is None else rows.offset.T
    if rows.outputs > 1:
        labels = y.argmax(axis=1).astype(float) if y.ndim > 1 else np.array(y)
        margins = 1.0 * (labels[:, None] != np.arange(rows.outputs))
        return labels, np.ascontiguousarray(margins + offset)
    if rows.loss._traits.has_labels:
        signs = np.where(y > 0, 1.0, -1.0)
        return signs, signs * np.ravel(offset)
    return np.ones(len(y)), np.ravel(offset) - y
