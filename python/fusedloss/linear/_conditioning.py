"""Normal equations lose half the digits, so badly conditioned features are first replaced."""

from typing import NamedTuple

import numpy as np

from fusedloss._inputs import Array
from fusedloss._inputs.features import as_features
from fusedloss.linear._matrix import Matrix
from fusedloss.linear._problem import MOST_FACTORED, Problem, Solution, Solve
from fusedloss.linear.rows import Rows

# An eigenvalue of the correlations under this has too few right digits to solve by.
_WEAK = 1e-7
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


def _combined(rows: Rows, parameters: Array) -> Rows:
    return _with_features(rows, rows.matrix.design.scores(parameters).T)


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


def _is_sound(problem: Problem, alive: Array, ridge: Array) -> bool:
    """L1 cannot be rotated, and large systems cannot be factored."""
    import scipy.linalg

    if problem.strengths[0] or problem.width > MOST_FACTORED or (ridge[alive] > _WEAK).all():
        return True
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


def _directions(problem: Problem, alive: Array, offsets: Array) -> _Directions:
    """The weak eigenvectors are refined on the rows, then told apart by a QR of their scores."""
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
    alive = np.flatnonzero(problem.inverse_scale[:-1])
    ridge = problem.l2[: problem.width - 1] / problem.typical_curvature
    if _is_sound(problem, alive, ridge):
        return solve(problem, start)
    if "directions" not in problem.kept:
        problem.kept["directions"] = _directions(problem, alive, offsets)
    basis, null, has_weak = problem.kept["directions"]
    roots = np.maximum(np.sqrt(ridge), 1e-9)

    def smallest(parameters: Array) -> Array:
        """With the same scores, and the least penalty or else the least standardised length."""
        if len(null) == 0:
            return parameters
        points = problem.point_of(parameters).reshape(len(parameters), -1)
        parts = np.linalg.lstsq((null[:, :-1] * roots).T, (points[:, :-1] * roots).T, 1e-15)[0]
        return parameters - parts.T @ problem.parameters(null)  # type: ignore[no-any-return]

    if not has_weak:
        return solve(problem, start).mapped(smallest)
    columns, factors = smallest(problem.parameters(basis)), None
    if problem.strengths[1]:  # a further turn keeps the penalty a sum over the new columns
        turns, sizes, _ = np.linalg.svd(columns[:, :-1] * np.sqrt(problem.factors), False)
        columns, factors = turns.T @ columns, sizes**2
    rotated = problem.on(problem.blocks.derive(_combined, columns), factors=factors)

    def restored(parameters: Array) -> Array:
        own: Array = parameters[:, :-1] @ columns
        own[:, -1] += parameters[:, -1]
        return own

    solution = solve(rotated, None)
    return _checked(problem, solution.mapped(restored), rotated.value_at(solution.point))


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
