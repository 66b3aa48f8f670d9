"""Piecewise linear losses under L2, on wide or sparse data. See csrc/linear/dual_descent.hpp."""

import numpy as np

from fusedloss._inputs import Array
from fusedloss.linear._matrix import Matrix
from fusedloss.linear._problem import Problem, Solution
from fusedloss.linear.rows import Rows


def serves(problem: Problem) -> bool:
    return problem.is_local and problem.strengths[1] > 0 and not problem.has_free_columns


def solve(problem: Problem, passes: float) -> Solution:
    (rows,), tol = problem.blocks.apply(lambda rows: rows), problem.limits.tol
    matrix, centre = rows.matrix, problem.centre * problem.is_dense
    if problem.is_dense:  # where the rows are far less alike once they are centred
        matrix = Matrix(matrix.features - centre)
    # A column that is free here is constant, so any strength serves.
    factors = np.where(problem.factors > 0, problem.factors, 1.0)
    start = problem.start()
    parameters = start.reshape(problem.outputs, -1).copy()
    gap, slope, rounds = matrix.by_rows.descend_dual(
        *(strength * factors for strength in problem.strengths),
        rows.shares(),
        *_labels_and_shifts(rows),
        *np.array(problem.traits.pieces, float),
        problem.fit_intercept,
        tol,
        1e-6 * problem.evaluate(start).value + 1e-300,
        tol * problem.typical_slope,
        passes,
        parameters,
    )
    parameters[:, -1] -= parameters[:, :-1] @ centre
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
