"""Under L2, the coefficients of wide data lie in the span of its few rows.

Iteration crawls there if the penalty is weak or the columns are unscaled, and factoring does not.
"""

import numpy as np

from fusedloss._inputs import Array
from fusedloss.linear._conditioning import on_combinations
from fusedloss.linear._problem import MOST_FACTORED, Problem, Solution, Solve

# Measured: up to so many rows, their span is quicker to find than iteration is to try.
_FEW_ROWS = 300
_MOST_ENTRIES, _TRIAL = 1 << 26, 50


def in_row_space(solve: Solve, problem: Problem, start: Array | None) -> Solution:
    is_wide = problem.width > _FEW_ROWS and 2 * problem.rows <= problem.width
    if not (is_wide and problem.is_local and problem.strengths[1]) or problem.strengths[0]:
        return solve(problem, start)
    group = np.flatnonzero((problem.penalty[1] > 0) & (problem.inverse_scale[:-1] > 0))
    free = np.count_nonzero(problem.is_free & (problem.inverse_scale[:-1] > 0))
    is_small = (problem.rows + free + 1) * problem.outputs <= MOST_FACTORED
    if not (is_small and problem.rows < len(group) <= _MOST_ENTRIES / problem.rows):
        return solve(problem, start)
    if problem.rows * problem.outputs > _FEW_ROWS or not problem.is_dense:
        limits = problem.limits._replace(max_iter=min(problem.limits.max_iter, _TRIAL))
        if not (solution := solve(problem.within(limits), start)).trouble:
            return solution
    if "span" not in problem.kept or not np.array_equal(problem.kept["span"][0], group):
        problem.kept["span"] = group, *_span(problem, group)
    _, ridge, columns = problem.kept["span"]
    # A path changes all the strengths by one factor, and so keeps the span.
    own = np.outer([0, problem.penalty[1, group].max() / ridge], np.ones(len(columns)))
    return on_combinations(solve, problem, group, columns, own)


def _span(problem: Problem, group: Array) -> tuple[float, Array]:
    """The largest L2 strength, and a basis of parameters in which the penalty is ‖x‖² / 2."""
    import scipy.linalg

    (features,) = problem.blocks.apply(lambda rows: rows.matrix.features[:, group])
    (counts,) = problem.blocks.apply(lambda rows: rows.shares() > 0)
    ridge = problem.penalty[1, group]
    centred = (features if problem.is_dense else features.toarray())[counts] - problem.centre[group]
    centred /= np.sqrt(ridge)
    basis = scipy.linalg.qr(centred.T, overwrite_a=True, mode="economic", check_finite=False)[0]
    columns = np.zeros((basis.shape[1], problem.width))
    columns[:, group] = basis.T / np.sqrt(ridge)
    columns[:, -1] = -(columns[:, :-1] @ problem.centre)
    return float(ridge.max()), columns
