"""A primal-dual interior point method (Mehrotra 1992) for piecewise linear losses.

Each step solves one weighted least squares problem. An L1 penalty is a row for each coefficient.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fusedloss._inputs import Array
from fusedloss.linear._matrix import Matrix
from fusedloss.linear._pieces import Barrier, ClassPieces, Reach, ScalarPieces, pieces_of
from fusedloss.linear._problem import MOST_FACTORED, Problem, Solution
from fusedloss.linear._systems import Solver, System, factored
from fusedloss.linear.rows import Curvature, Rows

# Iterations without progress. Extreme quantiles of a million rows creep for dozens.
_PATIENCE = 100


class _Block(NamedTuple):
    matrix: Matrix
    barrier: Barrier
    whole: Matrix

    def whole_gradient(self) -> Array:
        return self.whole.design.transposed_product(self.barrier.slopes())

    def gradient(self, slopes_of: Callable[[Barrier], Array]) -> Array:
        return self.matrix.design.transposed_product(slopes_of(self.barrier))

    def curvature(self) -> Curvature:
        return Curvature(
            self.matrix, self.barrier.curvature(), isinstance(self.barrier.pieces, ClassPieces)
        )

    def directed(self, parameters: Array) -> "_Block":
        return self.changed(Barrier.directed, self.matrix.design.scores(parameters))

    def changed(self, method: Callable[..., Barrier], *arguments: Any) -> "_Block":
        return self._replace(barrier=method(self.barrier, *arguments))

    def ask(self, method: Callable[[Barrier], Any]) -> Any:
        return method(self.barrier)


def _first_block(rows: Rows, parameters: Array, unit: float, margin: float) -> _Block:
    pieces = pieces_of(rows.loss, rows.targets(), rows.outputs)
    if rows.offset is not None:
        pieces = pieces._replace(offsets=pieces.offsets + pieces.change(rows.offset))
    scores = rows.matrix.design.scores(parameters)
    return _Block(rows.matrix, Barrier(pieces, scores, rows.shares(), unit, margin), rows.whole)


def solve(problem: Problem, _: Array | None, done: int) -> tuple[Solution, Callable[[], Array]]:
    """See `SolvePart`. It can use no start."""
    if problem.size > MOST_FACTORED:  # conjugate gradients would struggle near the optimum
        raise ValueError(
            f"{problem.loss!r} can fit at most {MOST_FACTORED:,} parameters, and this needs more. "
            "Use a stronger L1 penalty, a smooth loss, or without Dask an L2 term"
        )
    method = _InteriorPoint(problem)
    solution = method.run().mapped(problem.parameters)
    return solution._replace(iterations=done + solution.iterations), method.whole_gradient


class _InteriorPoint:
    def __init__(self, problem: Problem) -> None:
        self._problem, self._point = problem, problem.start()
        self._first_value = problem.evaluate(self._point).value
        # A sentinel that the model fits makes the first value huge, so it may excuse only rounding.
        is_of_residuals = problem.traits.is_of_residuals
        self._least_value = self._first_value * (1e-9 if is_of_residuals else 1e-6)
        self._perfect_value = self._first_value * (1e-8 if is_of_residuals else 1e-3)
        margin, unit = self._first_value or 1.0, problem.largest_share
        self._blocks = problem.blocks.derive(
            _first_block, problem.parameters(self._point), unit, margin
        )
        self._l1_places = np.flatnonzero(problem.l1)
        # No loss here is steeper than 2, so a larger strength gives the same 0.
        slopes = np.minimum(problem.l1[self._l1_places], 4) / unit * [[-1], [1]]
        zeros = np.zeros(len(self._l1_places))
        self._l1 = Barrier(ScalarPieces(slopes, zeros), zeros, zeros + unit, unit, margin)

    def whole_gradient(self) -> Array:
        return self._blocks.total(_Block.whole_gradient)  # type: ignore[no-any-return]

    def run(self) -> Solution:
        """Goes well past `tol` where it can, since the last steps are the quickest."""
        tol, max_iter = self._problem.limits
        goal = tol * 1e-4
        best, iterations = Solution(self._point, np.inf, 0), 0
        lowest, stalls = np.inf, 0
        while True:
            gap, per_centre = np.add(self._blocks.total(_Block.ask, Barrier.gap), self._l1.gap())
            # The optimality is at least this, so the passes that find it can often wait.
            error = gap / (self._first_value or np.inf)
            if not error > tol or iterations == max_iter or stalls >= _PATIENCE:
                solution = self._certified(gap, iterations)
                best = min(best, solution, key=lambda each: each.optimality)
                error = solution.optimality
            lowest, stalls = (error, 0) if error < 0.9 * lowest else (lowest, stalls + 1)
            is_spent = not gap > 1e-18 * self._first_value or stalls > (
                3 if best.optimality <= tol else _PATIENCE
            )
            if best.optimality <= goal or is_spent or iterations == max_iter:
                break
            iterations += 1
            self._advance(gap, per_centre)
        trouble = (
            f"max_iter={max_iter} was reached"
            if iterations == max_iter
            else "its linear systems became too ill-conditioned"
        )
        return best._replace(iterations=iterations, trouble=trouble * (not best.optimality <= tol))

    def _gradient(self, slopes_of: Callable[[Barrier], Array]) -> Array:
        problem = self._problem
        gradient: Array = (
            problem.standardised(self._blocks.total(_Block.gradient, slopes_of))
            + problem.l2 * self._point
        )
        gradient[self._l1_places] += slopes_of(self._l1)[0]
        return gradient

    def _certified(self, gap: float, iterations: int) -> Solution:
        """The iterate, with exact zeros where the duals show that the optimum has them."""
        problem, point = self._problem, self._point
        value = problem.evaluate(point).value
        if value == 0:
            return Solution(point, 0.0, iterations)
        scale = min(value, self._first_value) + self._least_value
        # The slacks could have drifted from the scores, so the gap is also taken from the value.
        residual = self._gradient(Barrier.slopes)
        offset, size = self._blocks.total(_Block.ask, Barrier.offset)
        lagrangian = offset + (residual - problem.l2 * point / 2) @ point
        gap = max(gap, value - lagrangian - 1e-13 * size)
        if len(self._l1_places) and gap < 1e-3 * scale:
            is_small = np.abs(point[self._l1_places]) < (gap / scale) ** 0.5 * self._first_value
            is_zero = is_small & (
                self._l1.slacks.max(axis=0) < self._first_value * self._l1.duals.min(axis=0)
            )
            point = point.copy()
            point[self._l1_places[is_zero]] = 0
            gap += max(problem.evaluate(point).value - value, 0)
        optimality = max(gap / scale, problem.optimality(residual))
        # No loss is negative, so a fit that is perfect but for rounding needs no other evidence.
        optimality = min(
            optimality, value / (scale if any(problem.strengths) else self._perfect_value)
        )
        return Solution(point, float(optimality) if np.isfinite(optimality) else np.inf, iterations)

    def _solver(self) -> Solver:
        problem = self._problem
        diagonal = problem.l2.copy()
        diagonal[self._l1_places] += self._l1.curvature()[0]
        system = System(problem, lambda: self._blocks.derive(_Block.curvature), diagonal)
        return factored(system.matrix())

    def _direct(self, solve: Solver) -> tuple[Array, Reach]:
        step = solve(-self._gradient(Barrier.aimed_slopes))
        self._blocks = self._blocks.derive(_Block.directed, self._problem.parameters(step))
        self._l1 = self._l1.directed(step[self._l1_places])
        primal, dual, terms = zip(
            *self._blocks.apply(_Block.ask, Barrier.reach), self._l1.reach(), strict=True
        )
        if self._problem.strengths[1]:  # with L2, stationarity ties the two steps together
            primal = dual = primal + dual
        return step, Reach(max(primal), max(dual), np.sum(terms, axis=0))

    def _change(self, method: Callable[..., Barrier], *arguments: float) -> None:
        self._blocks = self._blocks.derive(_Block.changed, method, *arguments)
        self._l1 = method(self._l1, *arguments)

    def _advance(self, gap: float, per_centre: float) -> None:
        solve = self._solver()
        _, reach = self._direct(solve)
        primal, dual = 1 / max(reach.primal, 1), 1 / max(reach.dual, 1)
        affine_gap = np.array([1, primal]) @ reach.gap_terms @ [1, dual]
        centre = min(max(affine_gap / gap, 0.01), 1) ** 3 * gap / per_centre
        # A direction that is blocked almost at once says little about the path's bend.
        self._change(Barrier.aimed, centre, min(100 * primal * dual, 1))
        step, reach = self._direct(solve)
        primal, dual = (1 / max(inverse / 0.995, 1) for inverse in (reach.primal, reach.dual))
        self._point = self._point + primal * step
        self._change(Barrier.moved, primal, dual)
