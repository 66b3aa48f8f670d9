"""Normal equations lose half the digits, so badly conditioned features are first replaced."""

import functools
from typing import NamedTuple

import numpy as np

from fusedloss._inputs import Array
from fusedloss._inputs.features import as_features
from fusedloss.linear._matrix import Matrix
from fusedloss.linear._problem import MOST_FACTORED, Problem, Solution, Solve
from fusedloss.linear.rows import Rows

# An eigenvalue of the correlations under this has too few right digits to solve by.
_WEAK = 1e-7
_MOST_REWEIGHTINGS = 100
_EPS = float(np.finfo(float).eps)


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


def in_sound_coordinates(solve: Solve, problem: Problem, start: Array | None) -> Solution:
    offsets = np.abs(problem.centre) * problem.inverse_scale[:-1]
    # Sparse sums are centred afterwards, which squares the loss of digits.
    shift = np.where(offsets > (1e5 if problem.is_dense else 1e3), problem.centre, 0)

    def moved(parameters: Array, way: int = -1) -> Array:
        coefficients = parameters[:, :-1]
        return np.column_stack([coefficients, parameters[:, -1] + way * (coefficients @ shift)])

    if not shift.any():
        return _rotated(solve, problem, start, offsets)
    shifted = problem.on(problem.blocks.derive(_shifted, shift))
    solution = _rotated(solve, shifted, None if start is None else moved(start, 1), offsets)
    return _checked(problem, solution.mapped(moved), shifted.value_at(solution.point))


def _loose_columns(problem: Problem) -> Array:
    """Those whose penalty is too weak to make a small gradient proof of an optimum."""
    l1, l2 = (x[: problem.width - 1] for x in (problem.l1, problem.l2))
    is_alive = problem.inverse_scale[:-1] > 0
    is_held = (l2 > _WEAK * problem.typical_curvature) | (l1 > 1e-4 * problem.typical_slope)
    loose = np.flatnonzero(is_alive & ~is_held)
    if len(loose) and not problem.strengths[0] and problem.width <= MOST_FACTORED:
        return np.flatnonzero(is_alive)
    if len(loose) > MOST_FACTORED:  # most are then the levels of factors
        loose = loose[problem.blocks.total(_entries)[loose] > problem.rows / 20]
    return loose if 1 < len(loose) <= MOST_FACTORED else loose[:0]


def _is_sound(problem: Problem) -> bool:
    import scipy.linalg

    alive = np.flatnonzero(problem.inverse_scale[:-1])
    ridge = problem.l2 / problem.typical_curvature
    for every in dict.fromkeys([problem.thinning, 1]):
        margin = problem.correlations(every)[np.ix_(alive, alive)]
        margin.flat[:: len(alive) + 1] += ridge[alive] - _WEAK
        if not scipy.linalg.lapack.dpotrf(margin.T, clean=False, overwrite_a=True)[1]:
            return True
    return False


class _Directions(NamedTuple):
    """As points. The scores of `basis` are orthonormal, and those of `null` are rounding alone."""

    basis: Array
    null: Array
    has_weak: bool


def _directions(problem: Problem, offsets: Array) -> _Directions:
    """The weak eigenvectors are refined on the rows, then told apart by a QR of their scores."""
    alive = np.flatnonzero(problem.inverse_scale[:-1])
    values, vectors = np.linalg.eigh(problem.correlations(1)[np.ix_(alive, alive)])
    points = np.zeros((len(alive), problem.width))
    points[:, alive] = vectors.T
    is_weak = values < _WEAK
    strong, weak = points[~is_weak] / np.sqrt(values[~is_weak])[:, None], points[is_weak]
    if not is_weak.any():
        return _Directions(strong, weak, False)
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
    return _Directions(basis, weak[is_null], not is_null.all() or sizes.max() > 1e-11)


def _rotated(solve: Solve, problem: Problem, start: Array | None, offsets: Array) -> Solution:
    if len(group := _loose_columns(problem)) == 0:
        return solve(problem, start)
    is_all = len(group) == np.count_nonzero(problem.inverse_scale[:-1])
    places = np.arange(problem.width) if is_all else np.append(group, -1)
    part = problem if is_all else problem.of_columns(group)
    if _is_sound(part):
        return solve(problem, start)
    if "directions" not in part.kept:
        part.kept["directions"] = _directions(part, offsets[places[:-1]])
    *found, has_weak = part.kept["directions"]
    basis, null = (np.zeros((len(points), problem.width)) for points in found)
    basis[:, places], null[:, places] = found
    directions = _Directions(basis, null, has_weak)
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


def _on_basis(solve: Solve, problem: Problem, group: Array, directions: _Directions) -> Solution:
    columns = _smallest(problem, directions.null, problem.parameters(directions.basis))
    own = np.zeros((2, len(columns)))
    if (ridge := problem.penalty[1, group]).any():  # a further turn keeps it a sum over columns
        turns, sizes, _ = np.linalg.svd(columns[:, group] * np.sqrt(ridge), False)
        columns, own[1] = turns.T @ columns, sizes**2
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


def _reweighted(solve: Solve, problem: Problem, group: Array, directions: _Directions) -> Solution:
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
