"""Normal equations lose half the digits, so badly conditioned features are first replaced."""

import functools

import numpy as np

from fusedloss._inputs import Array
from fusedloss._inputs.features import as_features
from fusedloss.linear._dependence import (
    Directions,
    directions_of,
    holds,
    is_sound,
    searched_columns,
)
from fusedloss.linear._matrix import Matrix
from fusedloss.linear._problem import (
    MOST_FACTORED,
    READILY_FACTORED,
    Limits,
    Problem,
    Solution,
    Solve,
)
from fusedloss.linear.rows import Rows

_MOST_REWEIGHTINGS = 100
# The iterations that take about as long as a search of thousands of columns.
_TRIAL = 50


def _with_features(rows: Rows, features: object) -> Rows:
    return rows.with_matrix(Matrix(as_features(features)))


def _shifted(rows: Rows, shift: Array) -> Rows:
    import scipy.sparse

    features = rows.matrix.features
    if rows.matrix.is_dense:
        return _with_features(rows, features - shift)
    ones = scipy.sparse.csr_array(np.ones((rows.matrix.rows, 1)))
    return _with_features(rows, features - ones @ scipy.sparse.csr_array(shift[None]))


def _combined(rows: Rows, others: Array, parameters: Array) -> Rows:
    import scipy.sparse

    parts = [rows.matrix.features[:, others], rows.matrix.design.scores(parameters).T]
    if len(others) == 0:
        return _with_features(rows, parts[1])
    if rows.matrix.is_dense:
        return _with_features(rows, np.hstack(parts))
    return _with_features(
        rows, scipy.sparse.hstack(list(map(scipy.sparse.csr_array, parts)), "csr")
    )


def in_sound_coordinates(solve: Solve, problem: Problem, start: Array | None) -> Solution:
    offsets = np.abs(problem.centre) * problem.inverse_scale[:-1]
    # Sparse sums are centred afterwards, which squares the loss of digits.
    shift = np.where(offsets > (1e5 if problem.is_dense else 1e3), problem.centre, 0)

    def moved(parameters: Array, way: int = -1) -> Array:
        coefficients = parameters[:, :-1]
        return np.column_stack([coefficients, parameters[:, -1] + way * (coefficients @ shift)])

    if not shift.any():
        return _in_sound_span(solve, problem, start, offsets)
    shifted = problem.on(problem.blocks.derive(_shifted, shift))
    solution = _in_sound_span(solve, shifted, None if start is None else moved(start, 1), offsets)
    return _checked(problem, solution.mapped(moved), shifted.value_at(solution.point))


def _strictly(solve: Solve, limits: Limits, problem: Problem, start: Array | None) -> Solution:
    """Near dependence that is not searched for still shows, as a gradient that will not vanish."""
    solution, tol = solve(problem.within(limits), start), problem.limits.tol
    if not solution.trouble or solution.optimality > tol or solution.runaway is not None:
        return solution
    return solution._replace(
        trouble="thousands of columns are barely penalised, and some seem nearly dependent. Use a "
        "stronger penalty"
    )


def _in_sound_span(solve: Solve, problem: Problem, start: Array | None, offsets: Array) -> Solution:
    held = holds(problem)
    loose = np.flatnonzero(held <= 1)
    group = searched_columns(problem, loose, READILY_FACTORED)
    if len(loose) <= READILY_FACTORED:
        return _rotated(solve, problem, group, start, offsets)
    # A duality gap has fewer digits to give.
    (tol, max_iter), can_search = problem.limits, len(loose) <= MOST_FACTORED
    strict_tol = min(tol, max(tol * held.min(), 1e-9 if problem.traits.pieces else 1e-11))
    limits = Limits(strict_tol, min(max_iter, _TRIAL) if can_search else max_iter)
    solution = _rotated(functools.partial(_strictly, solve, limits), problem, group, start, offsets)
    if not (solution.trouble and can_search) or solution.runaway is not None:
        return solution
    return _rotated(solve, problem, searched_columns(problem, loose, MOST_FACTORED), start, offsets)


def _rotated(
    solve: Solve, problem: Problem, group: Array, start: Array | None, offsets: Array
) -> Solution:
    if len(group) == 0:
        return solve(problem, start)
    is_all = len(group) == np.count_nonzero(problem.inverse_scale[:-1])
    places = np.arange(problem.width) if is_all else np.append(group, -1)
    # A path meets the same group at each strength.
    if not (is_all or np.array_equal(problem.kept.get("group", [[]])[0], group)):
        problem.kept["group"] = group, problem.of_columns(group)
    part = problem if is_all else problem.kept["group"][1].penalised(problem.penalty[:, group])
    if is_sound(part):
        return solve(problem, start)
    if "directions" not in part.kept:
        part.kept["directions"] = directions_of(part, offsets[places[:-1]])
    *found, has_weak = part.kept["directions"]
    basis, null = (np.zeros((len(points), problem.width)) for points in found)
    basis[:, places], null[:, places] = found
    directions = Directions(basis, null, has_weak)
    if not has_weak:
        solution = solve(problem, start)
        if problem.penalty[0, group].any():
            return solution
        return solution.mapped(functools.partial(_smallest, problem, null))
    if problem.penalty[0, group].any():
        return _reweighted(solve, problem, group, directions)
    return _on_basis(solve, problem, group, directions)


def _smallest(problem: Problem, null: Array, parameters: Array) -> Array:
    """With the same scores, and the least penalty or else the least standardised length."""
    if len(null) == 0:
        return parameters
    roots = np.maximum(np.sqrt(problem.l2[: problem.width - 1] / problem.typical_curvature), 1e-9)
    points = problem.point_of(parameters).reshape(len(parameters), -1)
    parts = np.linalg.lstsq((null[:, :-1] * roots).T, (points[:, :-1] * roots).T, 1e-15)[0]
    return parameters - parts.T @ problem.parameters(null)  # type: ignore[no-any-return]


def _on_basis(solve: Solve, problem: Problem, group: Array, directions: Directions) -> Solution:
    columns = _smallest(problem, directions.null, problem.parameters(directions.basis))
    own = np.zeros((2, len(columns)))
    if (ridge := problem.penalty[1, group]).any():  # a further turn keeps it a sum over columns
        turns, sizes, _ = np.linalg.svd(columns[:, group] * np.sqrt(ridge), False)
        columns, own[1] = turns.T @ columns, sizes**2
    return on_combinations(solve, problem, group, columns, own)


def on_combinations(
    solve: Solve, problem: Problem, group: Array, columns: Array, own: Array
) -> Solution:
    """Replaces a group of columns with the scores of some parameters, under their `own` penalty."""
    others = np.setdiff1d(np.flatnonzero(problem.inverse_scale[:-1]), group)
    blocks = problem.blocks.derive(_combined, others, columns)
    rotated = problem.on(blocks, np.hstack([problem.penalty[:, others], own]))

    def restored(parameters: Array) -> Array:
        result: Array = parameters[:, len(others) : -1] @ columns
        result[:, others] = parameters[:, : len(others)]
        result[:, -1] += parameters[:, -1]
        return result

    solution = solve(rotated, None)
    return _checked(problem, solution.mapped(restored), rotated.value_at(solution.point))


def _reweighted(solve: Solve, problem: Problem, group: Array, directions: Directions) -> Solution:
    """L1 cannot be rotated, but the parabola that touches it from above can."""
    penalty, (l1, l2) = problem.penalty.copy(), problem.penalty[:, group]
    penalty[0, group], last_value = 0, np.inf
    for _ in range(_MOST_REWEIGHTINGS):
        solution = _on_basis(solve, problem.penalised(penalty), group, directions)
        value, sizes = problem.value_at(solution.point), np.abs(solution.point[:, group])
        if is_settled := not last_value - value > problem.limits.tol / 100 * abs(value):
            break
        shares = np.maximum(l1 * sizes.max(axis=0), 1e-10 * abs(value) + 1e-300)
        penalty[1, group], last_value = l2 + l1**2 / shares, value
    if is_settled and problem.outputs <= 2:  # more classes would each need a parabola
        return solution
    trouble = f"L1 barely holds the nearly dependent columns {group[:10].tolist()}: mend them"
    return solution._replace(trouble=trouble, runaway=None)


def _checked(problem: Problem, solution: Solution, lowest: float) -> Solution:
    """The user's own columns may cancel so much that no float64 coefficients reach the optimum."""
    first_value = problem.evaluate(problem.start()).value
    excess = (problem.value_at(solution.point) - lowest) / (
        10 * abs(lowest) + abs(first_value) + 1e-300
    )
    if solution.trouble or excess <= problem.limits.tol:
        return solution
    trouble = "the columns cancel beyond the digits of float64: centre them, or drop some"
    return solution._replace(optimality=max(solution.optimality, excess), trouble=trouble)
