"""An objective in standardised coordinates, where every solver works."""

import copy
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fusedloss._inputs import Array
from fusedloss._loss.traits import Smoothness
from fusedloss._native.call import Fused
from fusedloss.linear.blocks import Blocks
from fusedloss.linear.definition import chained
from fusedloss.linear.rows import Moments, Rows, ScoresOverflow

# The most parameters whose Hessian is ever factored, and the most for which that is tried first.
MOST_FACTORED, READILY_FACTORED = 4000, 1500


class Limits(NamedTuple):
    tol: float
    max_iter: int


class Solution(NamedTuple):
    """`trouble` is empty if it converged. Where there is no optimum, `runaway` is the way there."""

    point: Array
    optimality: float
    iterations: int
    trouble: str = ""
    runaway: Array | None = None

    def mapped(self, linear: Callable[[Array], Array]) -> "Solution":
        runaway = None if self.runaway is None else linear(self.runaway)
        return self._replace(point=linear(self.point), runaway=runaway)


# From a problem and any parameters to start at, a solution whose point is parameters.
Solve = Callable[["Problem", Array | None], Solution]


def pooled(parts: list[Moments]) -> tuple[Array, Array]:
    """The mean and variance of each column."""
    first, *others = parts = [part for part in parts if part.share > 0]
    if not others:
        return first.mean, first.variance
    total = sum(x.share for x in parts)
    mean = first.mean + sum(x.share * (x.mean - first.mean) for x in others) / total
    return mean, np.asarray(
        sum(x.share * (x.variance + (x.mean - mean) ** 2) for x in parts) / total
    )


class Evaluated(NamedTuple):
    """`gradient` leaves out the L1 term, and `slope` is the smallest subgradient with it."""

    point: Array
    value: float
    cost: float
    gradient: Array
    slope: Array


class Problem:
    """A point is flat, and has the coefficients of features with mean 0 and variance 1.

    A coordinate is dead if its column is constant, or if it is an intercept that is not fitted.
    Its gradient is then always 0.
    """

    def __init__(
        self, blocks: Blocks, loss: Fused, outputs: int, fit_intercept: bool, limits: Limits
    ) -> None:
        self.blocks = blocks
        self.loss = loss
        self.outputs = outputs
        self.fit_intercept, self.limits = fit_intercept, limits
        self.traits = traits = loss._traits
        self.is_quadratic = traits.smoothness is Smoothness.QUADRATIC
        parts = [part for part in blocks.apply(Rows.summary) if part.moments.share > 0]
        self.is_local, self.has_offset = blocks.is_local, parts[0].has_offset
        self.rows, self.entries = sum(x.rows for x in parts), sum(x.entries for x in parts)
        self.is_dense, self.least_share = parts[0].is_dense, min(x.least_share for x in parts)
        self.largest_share = max(x.largest_share for x in parts)
        # What is the same under every penalty, and so is found once for a path.
        self.kept: dict[Any, Any] = {}
        mean, variance = pooled([x.moments for x in parts])
        self.mean = mean
        self.centre = mean if fit_intercept else np.zeros_like(mean)
        variance = variance if fit_intercept else variance + mean**2
        if not np.isfinite(variance).all():
            raise ValueError(
                f"column {np.isfinite(variance).argmin()} of X is too large to square: rescale it"
            )
        deviation = np.append(np.sqrt(variance), fit_intercept)
        self.inverse_scale = 1 / np.where(deviation > 0, deviation, np.inf)
        # Of the standardised columns, which only an intercept can centre.
        self.means = np.append(mean - self.centre, 0) * self.inverse_scale
        self.width, self.size = len(deviation), outputs * len(deviation)

        target, offset = sum(x.target for x in parts), sum(x.offset for x in parts)
        if traits.family.kind == "log mean":
            if not (0 < offset < math.inf and target < math.inf):
                raise ValueError("the offset is too far from 0 for a log link: give its logarithm")
            offset = math.log(offset) - (math.log(target) if target > 0 else 0)
        self.constant = np.full(outputs, target if traits.is_of_residuals else 0.0 - offset)
        mean_loss, squared_slope, self.typical_curvature = blocks.total(
            Rows.at_constant, self.constant
        )
        self.mean_curvature = self.typical_curvature = self.typical_curvature or 1.0
        # If the constant fits perfectly, slopes are judged against those of rounding it.
        floor = 1e-9 * self.typical_curvature * (abs(target) if traits.is_of_residuals else 1)
        self.typical_slope = max(math.sqrt(squared_slope), floor) or 1.0
        if function := traits.of_mean:
            factor = function.slope(max(function.cost(mean_loss), floor / 2) or 0.5)
            self.typical_curvature *= factor
            self.typical_slope *= factor
        self._penalise(np.zeros((2, self.width - 1)))

    def _penalise(self, penalty: Array) -> None:
        """With a row of L1 and one of L2 strengths, in the units of the columns."""
        self.penalty, self.strengths = penalty, tuple(penalty.max(axis=1).tolist())
        is_alive, self.is_free = self.inverse_scale[:-1] > 0, ~penalty.any(axis=0)
        self.has_free_columns = bool((self.is_free & is_alive).any())
        self.l1, self.l2 = (
            np.tile(np.append(penalty[k] * self.inverse_scale[:-1] ** (k + 1), 0), self.outputs)
            for k in range(2)
        )

    def penalised(self, penalty: Array) -> "Problem":
        problem = copy.copy(self)
        problem._penalise(penalty)
        return problem

    def within(self, limits: Limits) -> "Problem":
        problem = copy.copy(self)
        problem.limits = limits
        return problem

    def on(
        self, blocks: Blocks, penalty: Array | None = None, loss: Fused | None = None
    ) -> "Problem":
        problem = Problem(blocks, loss or self.loss, self.outputs, self.fit_intercept, self.limits)
        problem._penalise(self.penalty if penalty is None else penalty)
        return problem

    def of_columns(self, columns: Array) -> "Problem":
        return self.on(self.blocks.derive(Rows.with_columns, columns), self.penalty[:, columns])

    @property
    def hessian_cost(self) -> float:
        """Measured, in sweeps for a gradient."""
        per_row = self.outputs * self.entries / self.rows
        sums = per_row / 20 if self.is_dense else min(per_row, self.size / 20 + 10)
        return 3 + sums + self.size**3 / 10 / (self.entries * self.outputs + 1e6)

    @property
    def sample_step(self) -> int:
        """One in so many rows make a fair sample, which costs about one sweep. 0 if none does."""
        every = 1 + self.width // (20 * self.outputs)
        return every if self.is_dense and self.rows >= 20 * self.width * every else 0

    def correlations(self, every: int) -> Array:
        """The mean products of the standardised columns and the intercept's, from a sample."""
        if every not in self.kept:
            sums = self.blocks.total(Rows.covariance, self.centre, every)
            self.kept[every] = (
                sums / (sums[-1, -1] or 1) * self.inverse_scale * self.inverse_scale[:, None]
            )
        return self.kept[every]  # type: ignore[no-any-return]

    def start(self) -> Array:
        point = np.zeros((self.outputs, self.width))
        point[:, -1] = self.constant * self.fit_intercept
        return point.ravel()

    def parameters(self, point: Array) -> Array:
        parameters = point.reshape(-1, self.width) * self.inverse_scale
        parameters[:, -1] -= parameters[:, :-1] @ self.centre
        return parameters

    def point_of(self, parameters: Array) -> Array:
        shifted = parameters.copy()
        shifted[:, -1] += parameters[:, :-1] @ self.centre
        return (shifted / np.where(self.inverse_scale > 0, self.inverse_scale, np.inf)).ravel()

    def standardised(self, gradient: Array) -> Array:
        """A gradient with respect to the parameters, as one with respect to the point."""
        gradient[:, :-1] -= gradient[:, -1:] * self.centre
        return (gradient * self.inverse_scale).ravel()

    def _cost_of(self, point: Array) -> tuple[float, Array]:
        cost, gradient = self.blocks.total(Rows.cost, self.parameters(point), True)
        return cost, self.standardised(gradient)

    def _mean_loss(self, point: Array) -> tuple[float, Array]:
        """And its gradient. A path asks for the start's many times."""
        if "start" not in self.kept:
            self.kept["start"] = self._cost_of(self.start())
        (first, gradient), step = self.kept["start"], point - self.start()
        if not step.any():
            return first, gradient
        if self.is_quadratic and self.strengths[0] and 1 in self.kept:
            # The Hessian then knows it all, but for the digits that a near perfect fit cancels.
            rise = self.correlations(1) @ step * self.mean_curvature
            cost = first + float((gradient + rise / 2) @ step)
            if cost > 1e-4 * (first + self.mean_curvature * float(step @ step)):
                return cost, gradient + rise
        return self._cost_of(point)

    def evaluate(self, point: Array) -> Evaluated:
        """The value is infinite where anything overflows."""
        try:
            cost, gradient = self._mean_loss(point)
        except ScoresOverflow:
            return Evaluated(point, math.inf, math.inf, point, point)
        cost, gradient = chained(self.loss, cost, gradient)
        pull = self.l2 * point
        value, gradient = cost + float(pull @ point) / 2, gradient + pull
        slope = gradient
        if self.strengths[0]:
            value += float(self.l1 @ np.abs(point))
            slope = gradient + np.where(
                point == 0, -gradient.clip(-self.l1, self.l1), self.l1 * np.sign(point)
            )
        return Evaluated(
            point, value if math.isfinite(value + slope.sum()) else math.inf, cost, gradient, slope
        )

    def value_at(self, parameters: Array) -> float:
        """Without the digits that standardising may lose."""
        try:
            cost = chained(self.loss, *self.blocks.total(Rows.cost, parameters, False))[0]
        except ScoresOverflow:
            return math.inf
        (l1, l2), sizes = self.penalty, np.abs(parameters[:, :-1])
        return cost + float((sizes * (l1 + l2 / 2 * sizes)).sum())

    def is_certain(self, here: Evaluated) -> bool:
        """Whether L2 alone curves the objective enough that it cannot fall much further."""
        tol, is_curved = self.limits.tol, self.penalty[1].all()
        if not (is_curved and self.traits.is_convex) or self.optimality(here.slope) > tol:
            return False
        fall = here.slope**2 @ (0.5 / np.where(self.l2 > 0, self.l2, self.typical_curvature))
        return bool(fall <= tol / 100 * abs(here.value))

    def optimality(self, slope: Array) -> float:
        return float(np.abs(slope).max()) / self.typical_slope
