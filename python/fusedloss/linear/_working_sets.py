"""Under an L1 penalty: fits the columns in use and those that most want in, until no other does."""

import functools
import math
from collections.abc import Callable

import numpy as np

from fusedloss._inputs import Array
from fusedloss.linear._problem import Problem, Solution

_FIRST_SIZE = 100
# From a problem, a start and the iterations so far. It also gives a way to the cost's gradient in
# every column, with the slopes that it chose at any kinks.
SolvePart = Callable[[Problem, Array | None, int], tuple[Solution, Callable[[], Array]]]


def _widened(problem: Problem, places: Array, part: Array) -> Array:
    parameters = np.zeros((problem.outputs, problem.width))
    parameters[:, places] = part
    return parameters


def by_working_sets(
    problem: Problem,
    start: Array | None,
    solve: SolvePart,
    most_parameters: float = math.inf,
    likely: Array | None = None,
) -> Solution:
    """`likely` marks columns to start with. The set then only takes in those that want to join."""
    parameters = problem.parameters(problem.start()) if start is None else start
    # It only picks the first set, so on a path the last fit's serves.
    gradient = problem.kept.get("gradient", problem.evaluate(problem.start()).gradient)
    strengths, slope = problem.l1[: problem.width - 1], problem.typical_slope
    allowed = np.minimum(strengths / 1000, slope) * problem.limits.tol + 1e-14 * slope
    most = most_parameters / problem.outputs - 1

    def urges_of(gradient: Array) -> Array:
        urges = np.abs(gradient.reshape(problem.outputs, -1)[:, :-1]).max(axis=0) - strengths
        return np.where(problem.inverse_scale[:-1] > 0, urges, -np.inf)

    iterations, size, urges = 0, _FIRST_SIZE, urges_of(gradient)
    while True:
        is_used = parameters[:, :-1].any(axis=0) | (problem.is_free & (urges > -np.inf))
        is_used = is_used if likely is None else is_used | likely
        used = int(is_used.sum())
        # A set that stays over the limit is left to `solve`, which refuses it.
        wanted = max(size, int(min((2 if likely is None else 1.05) * used, most)))
        if wanted > most or 1.1 * used > most or 2 * wanted >= problem.width <= most + 1:
            return solve(problem, parameters, iterations)[0]
        size = min(wanted, problem.width - 2)
        columns = np.sort(np.argpartition(np.where(is_used, -np.inf, -urges), size)[:size])
        places = np.append(columns, -1)
        part = problem.of_columns(columns)
        solution, whole_gradient = solve(part, parameters.take(places, axis=1), iterations)
        solution = solution.mapped(functools.partial(_widened, problem, places))
        parameters, iterations = solution.point, solution.iterations
        gradient = problem.kept["gradient"] = problem.standardised(whole_gradient())
        urges = urges_of(gradient)
        outside = np.maximum(urges, 0)
        outside[columns] = 0
        if solution.trouble or (outside <= allowed).all():
            return solution._replace(
                optimality=max(solution.optimality, problem.optimality(outside))
            )
        if likely is None:
            size += 1 + size // 4
        else:
            likely = outside > allowed
            likely[columns] = True
