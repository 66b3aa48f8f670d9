"""Picks the method that suits a loss, a penalty and the size of the data."""

import functools
import math

import numpy as np

from fusedloss import losses
from fusedloss._inputs import Array
from fusedloss._native.call import Fused
from fusedloss.linear import _lbfgs
from fusedloss.linear._interior import InteriorPoint
from fusedloss.linear._newton import MOST_FACTORED, Newton
from fusedloss.linear._problem import Evaluated, Problem, Solution
from fusedloss.linear.blocks import Blocks
from fusedloss.linear.definition import chained
from fusedloss.linear.results import Fit
from fusedloss.linear.rows import Rows
from fusedloss.penalties import Penalty

_FIRST_WORKING_SET = 100


class Fitter:
    """The points of its solutions are parameters, with a row for each output."""

    def __init__(
        self,
        blocks: Blocks,
        loss: Fused,
        outputs: int,
        fit_intercept: bool,
        tol: float,
        max_iter: int,
    ) -> None:
        if reason := loss._traits.why_untrainable:
            raise ValueError(
                f"{loss!r} cannot be minimised: {reason}. Fit Hinge or Logistic instead"
            )
        self.blocks = blocks
        self.loss = loss
        self._outputs = outputs
        self._fit_intercept = fit_intercept
        self._tol, self._max_iter = tol, max_iter

    def on(self, blocks: Blocks) -> "Fitter":
        return Fitter(
            blocks, self.loss, self._outputs, self._fit_intercept, self._tol, self._max_iter
        )

    @functools.cached_property
    def problems(self) -> list[Problem]:
        """One, or else one for each quantile level, since those share nothing."""
        with np.errstate(all="ignore"):
            if levels := self.loss._traits.levels:
                return [self._problem_of(level) for level in levels]
            return [Problem(self.blocks, self.loss, self._outputs, self._fit_intercept)]

    def _problem_of(self, loss: Fused) -> Problem:
        """Of the same rows, under a loss that has one output."""
        return Problem(self.blocks.derive(Rows.with_loss, loss), loss, 1, self._fit_intercept)

    def cost(self, blocks: Blocks, parameters: Array) -> float:
        return chained(self.loss, *blocks.total(Rows.cost, parameters, False))[0]

    def solve(self, penalty: Penalty | None, start: Array | None) -> Solution:
        # The cost is the mean over the levels, so each on its own is penalised that much more.
        l1, l2 = (
            len(self.problems) * x for x in ((penalty._l1, penalty._l2) if penalty else (0, 0))
        )
        with np.errstate(all="ignore"):
            parts = [self._solve(problem.penalised(l1, l2), start) for problem in self.problems]
        parameters = np.vstack(
            [
                problem.parameters(part.point)
                for problem, part in zip(self.problems, parts, strict=True)
            ]
        )
        if self.loss._traits.classes:
            # Only differences between classes matter, so what no penalty fixes gets a mean of 0.
            free = np.s_[:, -1:] if l1 or l2 else np.s_[:]
            parameters[free] -= parameters[free].mean(axis=0)
        optimality = max(part.optimality for part in parts)
        trouble = next(
            (f"{part.trouble} (optimality {optimality:.1e})" for part in parts if part.trouble), ""
        )
        return Solution(parameters, optimality, sum(part.iterations for part in parts), trouble)

    def fit_of(self, solution: Solution, penalty: Penalty | None) -> Fit:
        parameters = solution.point + 0.0  # which turns -0 into 0
        coef, intercept = parameters[:, :-1].copy(), parameters[:, -1].copy()
        value = self.cost(self.blocks, parameters) + (penalty(coef) if penalty else 0)
        fit = Fit(
            coef, intercept, value, not solution.trouble, solution.optimality, solution.iterations
        )
        return (
            fit if self._outputs > 1 else fit._replace(coef=coef[0], intercept=float(intercept[0]))
        )

    def _solve(self, problem: Problem, start: Array | None) -> Solution:
        if problem.traits.pieces:
            return InteriorPoint(problem, self._tol).run(self._max_iter)
        if problem.traits.of_mean and not any(problem.strengths):
            # The same optimum, and smooth even at a perfect fit.
            problem = Problem(problem.blocks, problem.loss._averaged, 1, self._fit_intercept)
        here = problem.evaluate(problem.start())
        first_value = here.value
        if not math.isfinite(first_value):
            raise ValueError("the loss overflows even for a constant model: rescale y")
        if start is not None:
            here = min(problem.evaluate(problem.point_of(start)), here, key=lambda x: x.value)
        if not problem.traits.is_redescending:
            return self._descend(problem, here, first_value)
        # Such a loss may see no slope from a constant, so a robust convex fit is a second start.
        starts = here, problem.evaluate(self._robust_fit(problem, start))
        solutions = [self._descend(problem, each, first_value) for each in starts]
        return min(solutions, key=lambda x: problem.evaluate(x.point).value)

    def _robust_fit(self, problem: Problem, start: Array | None) -> Array:
        """Under a loss that has the same curvature at 0, and then only straightens."""
        width = problem.loss._well_width
        l1, l2 = (strength * width**2 for strength in problem.strengths)
        robust = self._problem_of(losses.PseudoHuber(width)).penalised(l1, l2)
        return self._solve(robust, start).point

    def _descend(self, problem: Problem, here: Evaluated, first_value: float) -> Solution:
        if problem.strengths[0]:
            return self._by_working_sets(problem, here, first_value)
        work = problem.entries * problem.outputs * problem.hessian_cost
        is_quadratic = problem.is_quadratic and not problem.traits.of_mean
        if is_quadratic or problem.size > MOST_FACTORED or work <= 1e6:
            return Newton(problem, self._tol).run(here, first_value, self._max_iter, 0)
        return self._from_lbfgs(problem, here, first_value)

    def _from_lbfgs(self, problem: Problem, here: Evaluated, first_value: float) -> Solution:
        """Newton's steps finish if L-BFGS lacks evidence: only they can see a slide to infinity."""
        is_asymptotic = problem.traits.is_asymptotic
        may_diverge = is_asymptotic and not any(problem.strengths)
        goal = 1e-4 if may_diverge else self._tol / 4
        here, iterations, is_flat = _lbfgs.descend(problem, here, goal, self._max_iter)
        intercepts = here.point[problem.width - 1 :: problem.width]
        may_diverge |= is_asymptotic and np.abs(intercepts - problem.constant).max() > 8
        optimality = problem.optimality(here.slope)
        has_evidence = (is_flat and optimality <= self._tol) or problem.is_certain(here, self._tol)
        if has_evidence and not may_diverge:
            return Solution(here.point, optimality, iterations)
        return Newton(problem, self._tol).run(here, first_value, self._max_iter, iterations)

    def _by_working_sets(self, problem: Problem, here: Evaluated, first_value: float) -> Solution:
        """Fits the columns in use and those that most want in, until no other does."""
        iterations, size = 0, _FIRST_WORKING_SET
        while True:
            is_used = here.point.reshape(problem.outputs, -1)[:, :-1].any(axis=0)
            size = max(size, 2 * int(is_used.sum()))
            if 2 * size >= problem.width:
                return Newton(problem, self._tol).run(here, first_value, self._max_iter, iterations)
            urges = (
                (np.abs(here.gradient) - problem.l1)
                .reshape(problem.outputs, -1)[:, :-1]
                .max(axis=0)
            )
            urges[problem.inverse_scale[:-1] == 0] = -np.inf
            columns = np.sort(np.argpartition(np.where(is_used, -np.inf, -urges), size)[:size])
            places = np.append(columns, -1)
            part = Problem(
                problem.blocks.derive(Rows.with_columns, columns),
                problem.loss,
                problem.outputs,
                self._fit_intercept,
            ).penalised(*problem.strengths)
            start = part.evaluate(
                part.point_of(np.ascontiguousarray(problem.parameters(here.point)[:, places]))
            )
            solution = Newton(part, self._tol).run(start, first_value, self._max_iter, iterations)
            parameters = np.zeros((problem.outputs, problem.width))
            parameters[:, places] = part.parameters(solution.point)
            here = problem.evaluate(problem.point_of(parameters))
            outside, strengths = (
                np.delete(x.reshape(problem.outputs, -1), places, axis=1)
                for x in (here.slope, problem.l1)
            )
            allowed = (
                np.minimum(strengths / 1000, problem.typical_slope) * self._tol
                + 1e-14 * problem.typical_slope
            )
            if solution.trouble or (np.abs(outside) <= allowed).all():
                return Solution(
                    here.point,
                    max(solution.optimality, problem.optimality(outside)),
                    solution.iterations,
                    solution.trouble,
                )
            iterations, size = solution.iterations, size + size // 4
