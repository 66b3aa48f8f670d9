"""Picks the method that suits a loss, a penalty and the shape of the data."""

import functools
import math
from collections.abc import Callable

import numpy as np

from fusedloss import losses
from fusedloss._inputs import Array
from fusedloss.linear import _dual, _interior, _lbfgs, _newton
from fusedloss.linear._outliers import beside_wild_targets
from fusedloss.linear._problem import MOST_FACTORED, READILY_FACTORED, Evaluated, Problem, Solution
from fusedloss.linear._working_sets import by_working_sets
from fusedloss.linear.definition import chained
from fusedloss.linear.rows import Rows


def solve(problem: Problem, start: Array | None) -> Solution:
    """It takes and gives parameters."""
    if problem.traits.pieces:
        return _piecewise(problem, start)
    if problem.traits.of_mean and not any(problem.strengths):
        # The same optimum, and smooth even at a perfect fit.
        problem = problem.on(problem.blocks, loss=problem.loss._averaged)
    first_value = problem.evaluate(problem.start()).value
    if not math.isfinite(first_value):
        raise ValueError("the loss overflows even for a constant model: rescale y or the offset")
    if not problem.traits.is_redescending:
        return _smooth(problem, start, first_value)
    # Such a loss may see no slope from a constant, so a robust convex fit is a second start.
    starts = start, _robust_fit(problem, start)
    solutions = [_smooth(problem, each, first_value) for each in starts]
    return min(solutions, key=lambda x: problem.value_at(x.point))


def _piecewise(problem: Problem, start: Array | None) -> Solution:
    can_factor = problem.size <= MOST_FACTORED
    is_tall_and_dense = problem.is_dense and problem.rows > 2 * problem.size
    is_cheap = can_factor and (is_tall_and_dense or problem.hessian_cost < 30)
    if not is_cheap:
        # It may crawl on unscaled features, so it gets about half the other method's time.
        passes = 5 * problem.hessian_cost if can_factor else math.inf
        solution = _dual.solve(problem, min(passes, 10 * problem.limits.max_iter))
        if solution and not (solution.trouble and can_factor):
            return solution
    if problem.strengths[0]:
        rough = _rough_support(problem) if problem.size > READILY_FACTORED else None
        return by_working_sets(problem, start, _interior.solve, MOST_FACTORED, rough)
    return _interior.solve(problem, None, 0)[0]


def _rough_support(problem: Problem) -> Array | None:
    """The columns in use under a little less L1 and a little L2, which the dual finds quickly."""
    l1, l2 = problem.penalty
    # A typical coefficient, if each row has one and they take up the first value.
    sizes = problem.evaluate(problem.start()).value / l1 / min(problem.rows, problem.width)
    ridge = np.where(l1 > 0, np.maximum(l2, 0.05 * l1 / sizes), l2)
    if not np.isfinite(ridge).all():
        return None
    nearby = problem.penalised(np.array([0.9 * l1, ridge])).within(
        problem.limits._replace(tol=1e-4)
    )
    solution = _dual.solve(nearby, 1000)
    if solution is None or not solution.optimality < 0.1:
        return None
    return np.asarray(solution.point[:, :-1].any(axis=0))


def _robust_fit(problem: Problem, start: Array | None) -> Array:
    """Under a loss that has the same curvature at 0, and then only straightens."""
    loss = losses.PseudoHuber(width := problem.loss._well_width)
    robust = problem.on(
        problem.blocks.derive(Rows.with_loss, loss, 0), problem.penalty * width**2, loss
    )
    return beside_wild_targets(solve, robust, start).point


def _better_start(problem: Problem, start: Array | None) -> Evaluated:
    points = [problem.start()] if start is None else [problem.point_of(start), problem.start()]
    return min(map(problem.evaluate, points), key=lambda x: x.value)


def _smooth(problem: Problem, start: Array | None, first_value: float) -> Solution:
    if problem.strengths[0] and not _newton.is_thin(problem):
        return by_working_sets(problem, start, functools.partial(_newton_from, first_value))
    here = _better_start(problem, start)
    work = problem.entries * problem.outputs * problem.hessian_cost
    is_quadratic = problem.is_quadratic and not problem.traits.of_mean
    if problem.strengths[0] or is_quadratic or problem.size > READILY_FACTORED or work <= 1e6:
        return _newton.solve(problem, here, first_value, 0)
    return _from_lbfgs(problem, here, first_value)


def _newton_from(
    first_value: float, problem: Problem, start: Array | None, iterations: int
) -> tuple[Solution, Callable[[], Array]]:
    solution = _newton.solve(problem, _better_start(problem, start), first_value, iterations)

    def whole_gradient() -> Array:
        return chained(problem.loss, *problem.blocks.total(Rows.whole_cost, solution.point))[1]

    return solution, whole_gradient


def _from_lbfgs(problem: Problem, here: Evaluated, first_value: float) -> Solution:
    """Newton's steps finish if L-BFGS lacks evidence: only they can see a slide to infinity."""
    is_asymptotic, (tol, max_iter) = problem.traits.is_asymptotic, problem.limits
    may_diverge = is_asymptotic and problem.has_free_columns
    goal = 1e-4 if may_diverge else tol / 4
    here, iterations, is_flat = _lbfgs.descend(problem, here, goal, max_iter)
    intercepts = here.point[problem.width - 1 :: problem.width]
    may_diverge |= is_asymptotic and np.abs(intercepts - problem.constant).max() > 8
    optimality = problem.optimality(here.slope)
    has_evidence = (is_flat and optimality <= tol) or problem.is_certain(here)
    if has_evidence and not may_diverge:
        return Solution(problem.parameters(here.point), optimality, iterations)
    return _newton.solve(problem, here, first_value, iterations)
