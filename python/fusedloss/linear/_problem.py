"""An objective in standardised coordinates, where every solver works."""

import copy
import math
from typing import NamedTuple

import numpy as np

from fusedloss._inputs import Array
from fusedloss._loss.traits import Smoothness
from fusedloss._native.call import Fused
from fusedloss.linear.blocks import Blocks
from fusedloss.linear.definition import chained
from fusedloss.linear.rows import Rows, ScoresOverflow


class Solution(NamedTuple):
    """`trouble` is empty if it converged."""

    point: Array
    optimality: float
    iterations: int
    trouble: str = ""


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

    def __init__(self, blocks: Blocks, loss: Fused, outputs: int, fit_intercept: bool) -> None:
        self.blocks = blocks
        self.loss = loss
        self.outputs = outputs
        self.fit_intercept = fit_intercept
        self.traits = traits = loss._traits
        self.is_quadratic = traits.smoothness is Smoothness.QUADRATIC
        parts = [part for part in blocks.apply(Rows.summary) if part.share > 0]
        self.rows, self.entries = sum(x.rows for x in parts), sum(x.entries for x in parts)
        self.is_dense, self.least_share = parts[0].is_dense, min(x.least_share for x in parts)
        self.largest_share = max(x.largest_share for x in parts)
        # Holds the Hessian of a quadratic loss, which is the same at every point and penalty.
        self.kept_hessian: list[Array] = []
        mean = parts[0].mean + sum(x.share * (x.mean - parts[0].mean) for x in parts)
        self.centre = mean if fit_intercept else np.zeros_like(mean)
        variance = sum(x.share * (x.variance + (x.mean - self.centre) ** 2) for x in parts)
        if not np.isfinite(variance).all():
            raise ValueError(
                f"column {np.isfinite(variance).argmin()} of X is too large to square: rescale it"
            )
        deviation = np.append(np.sqrt(variance), fit_intercept)
        self.inverse_scale = 1 / np.where(deviation > 0, deviation, np.inf)
        self.width, self.size = len(deviation), outputs * len(deviation)

        target = sum(x.target for x in parts)
        self.constant = target if traits.is_of_residuals else 0.0
        if traits.family.kind == "log mean" and target > 0:
            self.constant = math.log(target)
        mean_loss, squared_slope, self.typical_curvature = blocks.total(
            Rows.at_constant, self.constant
        )
        self.typical_curvature = self.typical_curvature or 1.0
        # If the constant fits perfectly, slopes are judged against those of rounding it.
        floor = 1e-9 * self.typical_curvature * (abs(target) if traits.is_of_residuals else 1)
        self.typical_slope = max(math.sqrt(squared_slope), floor) or 1.0
        if function := traits.of_mean:
            factor = function.slope(max(function.cost(mean_loss), floor / 2) or 0.5)
            self.typical_curvature *= factor
            self.typical_slope *= factor
        self.l1 = self.l2 = np.zeros(self.size)
        self.strengths = 0.0, 0.0

    def penalised(self, l1: float, l2: float) -> "Problem":
        problem = copy.copy(self)
        per_unit = np.tile(np.append(self.inverse_scale[:-1], 0), self.outputs)
        problem.l1, problem.l2, problem.strengths = l1 * per_unit, l2 * per_unit**2, (l1, l2)
        return problem

    @property
    def hessian_cost(self) -> float:
        """Measured, in sweeps for a gradient."""
        per_row = self.outputs * self.entries / self.rows
        return (
            3
            + (per_row / 20 if self.is_dense else 4 * per_row)
            + self.size**3 / 10 / (self.entries * self.outputs + 1e6)
        )

    def start(self) -> Array:
        point = np.zeros((self.outputs, self.width))
        point[:, -1] = self.constant * self.fit_intercept
        return point.ravel()

    def parameters(self, point: Array) -> Array:
        parameters = point.reshape(self.outputs, -1) * self.inverse_scale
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

    def evaluate(self, point: Array) -> Evaluated:
        """The value is infinite where anything overflows."""
        try:
            cost, gradient = self.blocks.total(Rows.cost, self.parameters(point), True)
        except ScoresOverflow:
            return Evaluated(point, math.inf, math.inf, point, point)
        cost, gradient = chained(self.loss, cost, gradient)
        pull = self.l2 * point
        value, gradient = cost + float(pull @ point) / 2, self.standardised(gradient) + pull
        slope = gradient
        if self.strengths[0]:
            value += float(self.l1 @ np.abs(point))
            slope = gradient + np.where(
                point == 0, -gradient.clip(-self.l1, self.l1), self.l1 * np.sign(point)
            )
        return Evaluated(
            point, value if math.isfinite(value + slope.sum()) else math.inf, cost, gradient, slope
        )

    def is_certain(self, here: Evaluated, tol: float) -> bool:
        """Whether L2 alone curves the objective enough that it cannot fall much further."""
        if not (self.strengths[1] and self.traits.is_convex) or self.optimality(here.slope) > tol:
            return False
        fall = here.slope**2 @ (0.5 / np.where(self.l2 > 0, self.l2, self.typical_curvature))
        return bool(fall <= tol / 100 * abs(here.value))

    def optimality(self, slope: Array) -> float:
        return float(np.abs(slope).max()) / self.typical_slope
