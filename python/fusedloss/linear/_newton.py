"""Damped Newton steps for smooth losses, which are proximal under an L1 penalty."""

import functools
import math

import numpy as np

from fusedloss._inputs import Array
from fusedloss._loss.traits import Smoothness
from fusedloss.linear._problem import MOST_FACTORED, READILY_FACTORED, Evaluated, Problem, Solution
from fusedloss.linear._systems import System, factored, minimise_with_l1
from fusedloss.linear.rows import Rows

NO_OPTIMUM = (
    "the loss keeps falling as the parameters grow, so there is no optimum. Either the data are "
    "separable, which a penalty cures, or some class or positive count never occurs"
)


def is_thin(problem: Problem) -> bool:
    """Whether L1 steps need no working set: they come from a cheap Hessian, or else from X."""
    return _has_columns(problem) and problem.entries < 0.1 * problem.rows * problem.width


def _has_columns(problem: Problem) -> bool:
    is_plain = problem.is_local and problem.outputs == 1 and problem.strengths[0] > 0
    return is_plain and bool(problem.inverse_scale[:-1].any())


def solve(problem: Problem, here: Evaluated, first_value: float, iterations: int) -> Solution:
    return _Newton(problem).run(here, first_value, iterations).mapped(problem.parameters)


class _Newton:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._damping = 1.0 if problem.traits.is_of_residuals else 0.1
        self._is_easy = True
        # A point just past a sudden bend, which stopped the last step almost at once.
        self._wall: Array | None = None
        self._can_factor = problem.size <= MOST_FACTORED
        is_costly = problem.hessian_cost > 30 and (is_thin(problem) or not problem.strengths[0])
        self._iterates = is_costly or problem.size > READILY_FACTORED
        self._unsolved = 0

    def run(self, here: Evaluated, first_value: float, iterations: int) -> Solution:
        """Stops when the gradient is small and a step promises next to nothing, or at a stall."""
        problem = self._problem
        (tol, max_iter), step = problem.limits, here.point
        strikes, last_promise, is_last = 0, math.inf, False
        trouble = f"max_iter={max_iter} was reached"
        # One row on the wrong side would cost its share of the first value, so below that none is.
        separated = -math.inf
        if (
            problem.traits.is_asymptotic
            and problem.traits.has_labels
            and not any(problem.strengths)
        ):
            separated = min(1e-4, problem.least_share / 100) * min(first_value, 1)
        while iterations < max_iter and here.slope.any():
            if here.value < separated:
                trouble, step = NO_OPTIMUM, here.point
                break
            # A step whose thousand sweeps did not solve it counts for more.
            if 50 * self._unsolved >= max_iter:
                trouble = "its steps are too ill-conditioned to solve by iteration"
                break
            iterations += 1
            step, promise, orthant = self._step(here)
            is_flat = promise <= 1e-9 * max(abs(here.value), min(abs(first_value), 1))
            runs_off = is_flat and self._moves_far(step)
            # Towards infinity each step promises 1 / e of the last; near an optimum, far less.
            strikes = strikes + 1 if runs_off and promise > last_promise / 10 else 0
            if strikes == 3:
                trouble = NO_OPTIMUM
                break
            last_promise = promise
            is_last = (
                not runs_off
                and problem.optimality(here.slope) <= tol
                and self._balances(here)
                and promise <= tol**2 * (abs(here.value) + tol**2 * abs(first_value))
            )
            there = self._search(here, step, promise, orthant, 1 if is_last else 40)
            if there is None and not is_last and self._damping < 1:
                self._damping = 1.0
            elif there is None or is_last:
                here = there or here
                trouble = NO_OPTIMUM if runs_off else "rounding stopped its progress"
                break
            here = there or here
            # Another step by iteration would cost as much as all before it.
            is_last = self._iterates and not runs_off and self._is_near(here, promise)
            if is_last:
                break
        optimality = problem.optimality(here.slope)
        if trouble == NO_OPTIMUM:
            return Solution(here.point, optimality, iterations, trouble, step)
        # A sentinel that the model fits makes every gradient look small.
        rounding = 1e-22 * problem.typical_curvature * float(here.point @ here.point)
        is_spent = last_promise <= tol * abs(here.value) + rounding or not here.slope.any()
        can_stall = (is_spent or problem.traits.is_asymptotic) and self._balances(here)
        is_done = optimality <= tol and (is_last or (can_stall and iterations < max_iter))
        return Solution(here.point, optimality, iterations, "" if is_done else trouble)

    def _balances(self, here: Evaluated) -> bool:
        """Iteration sees the steepest directions alone, and could miss a weak penalty's pull."""
        problem = self._problem
        if not self._iterates or here.value - here.cost <= 1e-3 * abs(here.value):
            return True
        pull = problem.l2 * here.point + problem.l1 * np.sign(here.point)
        return bool(np.linalg.norm(here.slope) <= 1e-2 * np.linalg.norm(pull))

    def _is_near(self, here: Evaluated, last_promise: float) -> bool:
        problem, tol = self._problem, self._problem.limits.tol
        if not problem.strengths[0]:
            return problem.is_certain(here)
        is_flat = problem.optimality(here.slope) <= tol and last_promise <= tol * abs(here.value)
        return (
            is_flat
            and self._balances(here)
            and _has_columns(problem)
            and not problem.has_free_columns
        )

    def _step(self, here: Evaluated) -> tuple[Array, float, Array | None]:
        """The step, the fall that it promises to first order, and any signs that it must keep."""
        problem, point = self._problem, here.point
        bent_at = problem.parameters(point if self._wall is None else self._wall)
        curvature = functools.partial(problem.blocks.derive, Rows.curvature, bent_at, self._damping)
        # A function of a mean that bends down lies under its tangent, so that takes its place.
        function = problem.traits.of_mean
        factor = function.slope(here.cost or 1) if function else 1.0
        has_l1, optimality = problem.strengths[0] > 0, problem.optimality(here.slope)
        if self._iterates and _has_columns(problem):
            sweeps = int(3 * problem.hessian_cost) if self._can_factor else 1000
            forcing = min(0.1, max(optimality, 1e-4) ** 0.5)
            system = System(problem, curvature, problem.l2, factor)
            best, is_solved = system.descend_columns(here, forcing, sweeps)
            if is_solved or not self._can_factor:
                self._unsolved += not is_solved
                return self._towards(here, best)
            self._iterates = False
        elif self._iterates:
            # With more nonzeros than rows, only a ridge bounds the step.
            ridge = has_l1 * min(optimality, 1) * problem.typical_curvature
            system = System(problem, curvature, problem.l2 + ridge, factor)
            enough = 0.1 * problem.limits.tol / optimality
            forcing = min(0.3, max(max(optimality, 1e-6) ** 0.5, enough))
            residual = forcing * float(np.linalg.norm(here.slope))
            free = (point != 0) | (here.slope != 0) if has_l1 else True
            step, is_solved = system.iterate(
                -here.slope,
                residual,
                int(problem.hessian_cost) if self._can_factor else 1000,
                free,
                self._is_easy,
            )
            self._is_easy &= system.products < 10
            if is_solved or not self._can_factor:
                self._unsolved += not is_solved
                signs = np.sign(np.where(point == 0, -here.slope, point)) * (problem.l1 > 0)
                return step, float(-here.slope @ step), signs if has_l1 else None
            self._iterates = False
        matrix = System(problem, curvature, problem.l2, factor).matrix()
        if not has_l1:
            step = -factored(matrix, drops_null_space=problem.has_free_columns)(here.gradient)
            return step, float(-here.gradient @ step), None
        return self._towards(here, minimise_with_l1(matrix, here.gradient, point, problem.l1))

    def _towards(self, here: Evaluated, best: Array) -> tuple[Array, float, None]:
        step, growth = best - here.point, np.abs(best) - np.abs(here.point)
        return step, -float(here.gradient @ step + self._problem.l1 @ growth), None

    def _moves_far(self, step: Array) -> bool:
        """Whether what could grow without bound moves much: the intercept and any free column."""
        problem = self._problem
        if not problem.traits.is_asymptotic or np.abs(step).max() < 1e-4:
            return False
        free = step.reshape(problem.outputs, -1) * np.append(problem.is_free, True)
        moves = max(problem.blocks.apply(Rows.largest_score, problem.parameters(free)))
        return bool(moves > 0.1 and np.abs(step - free.ravel()).max() < 0.01 * moves)

    def _search(
        self, here: Evaluated, step: Array, promise: float, orthant: Array | None, tries: int
    ) -> Evaluated | None:
        """Backtracks. Where rounding hides the fall in value, a smaller gradient counts instead."""
        problem, length = self._problem, 1.0
        noise, self._wall = 1e-10 * abs(here.value), None
        for _ in range(tries):
            point, expected = here.point + length * step, length * promise
            if orthant is not None:
                point[point * orthant < 0] = 0
                expected = float(here.slope @ (here.point - point))
            there = problem.evaluate(point)
            fall = here.value - there.value
            is_flatter = fall > -noise and np.linalg.norm(there.slope) < (
                0.9 if tries > 1 else 1
            ) * np.linalg.norm(here.slope)
            if fall > max(1e-4 * expected, 1e-5 * noise) or (expected < noise and is_flatter):
                self._damping = self._damping / 5 if length == 1 else min(self._damping / length, 1)
                return there
            if length < 1e-3 and fall < -noise and problem.traits.smoothness is Smoothness.ONCE:
                self._wall = point
            if abs(expected) < 1e-6 * noise and length < 1e-3:
                break
            # The minimum of the parabola through what is known, within reason.
            length *= (
                min(max(expected / (2 * (expected - fall)), 0.1), 0.5) if expected > fall else 0.5
            )
        return None
