"""Solves for Newton steps: by factoring the Hessian, or if it is large by conjugate gradients."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from fusedloss._inputs import Array
from fusedloss._native import core
from fusedloss.linear._problem import Evaluated, Problem
from fusedloss.linear.blocks import Blocks
from fusedloss.linear.rows import Curvature

Solver = Callable[[Array], Array]


def factored(matrix: Array, drops_null_space: bool = False) -> Solver:
    """For a positive semidefinite matrix. If it is singular, it gets the least ridge that serves.

    That leaves rounding noise in the null space, unless the slower pseudo-inverse is asked for.
    """
    import scipy.linalg

    diagonal = matrix.diagonal()
    scale = 1 / np.sqrt(np.where(diagonal > 0, diagonal, np.inf))
    scaled = matrix * scale * scale[:, None]
    for ridge in 0, 1e-13, 1e-11, 1e-8, 1e-4, 1:
        np.fill_diagonal(scaled, 1 + ridge)
        factor, failure = scipy.linalg.lapack.dpotrf(scaled.T, clean=False)
        if not failure and (ridge > 0 or factor.diagonal().min() > 1e-6):
            break
        if drops_null_space:
            values, vectors = scipy.linalg.eigh(scaled, check_finite=False)
            inverse = 1 / np.where(values > 4e-15 * values[-1], values, np.inf)
            return lambda b: scale * (vectors @ (inverse * (vectors.T @ (scale * b))))

    def solve(b: Array) -> Array:
        x = np.zeros_like(b)
        for refinement in range(3 if ridge else 1):
            x += (
                scale
                * scipy.linalg.lapack.dpotrs(factor, scale * (b - matrix @ x if refinement else b))[
                    0
                ]
            )
        return x

    return solve


class System:
    """`factor` x the curvature of the rows, plus a diagonal, in the problem's coordinates."""

    def __init__(
        self,
        problem: Problem,
        find_curvature: Callable[[], Blocks],
        diagonal: Array,
        factor: float = 1,
    ) -> None:
        self._problem, self._diagonal, self._factor = problem, diagonal, factor
        self._find_curvature = find_curvature
        self.products = 0

    @functools.cached_property
    def _curvature(self) -> Blocks:
        return self._find_curvature()

    def matrix(self) -> Array:
        problem = self._problem
        if problem.is_quadratic:
            matrix = problem.correlations(1) * (self._factor * problem.mean_curvature)
        else:
            scale = np.tile(problem.inverse_scale, problem.outputs)
            hessian = self._curvature.total(Curvature.hessian, problem.centre)
            matrix = hessian * (self._factor * scale) * scale[:, None]
        if problem.outputs > 1:
            # Adding the same to every class changes no loss, so this pins it if no penalty does.
            blocks = matrix.reshape(problem.outputs, problem.width, problem.outputs, problem.width)
            free = np.flatnonzero((self._diagonal + problem.l1)[: problem.width] == 0)
            blocks[:, free, :, free] += (
                matrix.diagonal().reshape(problem.outputs, -1).min(axis=0)[free, None, None]
            )
        matrix.flat[:: problem.size + 1] += self._diagonal
        return matrix

    def _preconditioner(self, free: Any, is_easy: bool) -> Solver:
        """Inverts a diagonal, plus the outer product of the means that no intercept takes up."""
        problem, means = self._problem, self._problem.means
        if is_easy:
            total = problem.typical_curvature
            own = total * np.maximum(1 - means**2, 1e-3)
        else:
            sums = self._curvature.total(Curvature.diagonal, problem.mean) * self._factor
            # Most directions of wide data are held by the penalty alone, so it counts for more
            # (Hsia and others 2018).
            total, own = sums[-1], sums * problem.inverse_scale**2
            own = 0.03 * np.maximum(own, 1e-3 * total * means**2)
        diagonal = np.tile(own, problem.outputs) + self._diagonal
        inverse = free / np.where(diagonal > 0, diagonal, np.inf)
        if problem.fit_intercept:
            return lambda v: inverse * v
        turned = inverse.reshape(problem.outputs, -1) * means
        pulls = turned * (total / (1 + total * (turned @ means)))[:, None]
        return lambda v: (
            inverse * v - np.ravel(pulls * (turned * v.reshape(turned.shape)).sum(1)[:, None])
        )

    def descend_columns(self, here: Evaluated, forcing: float, sweeps: int) -> tuple[Array, bool]:
        """Nearly the minimum with the L1 term, over the columns in use and those most wanted."""
        problem, point = self._problem, here.point
        (curvature,) = self._curvature.apply(lambda block: block)
        urges = np.where(point != 0, np.inf, np.abs(here.gradient) - problem.l1)[:-1]
        alive = np.flatnonzero(problem.inverse_scale[:-1])
        used, wanted = int(np.count_nonzero(point)), int(np.count_nonzero(urges[alive] > 0))
        count = min(min(wanted + used // 8, 2 * used) + 100, len(alive))
        chosen = np.sort(alive[np.argpartition(-urges[alive], count - 1)[:count]])
        scale, centre = problem.inverse_scale[chosen], problem.centre[chosen]
        before = point[chosen] * scale
        after = before.copy()
        intercept, is_solved = curvature.matrix.by_columns.descend_columns(
            chosen,
            curvature.q * self._factor,
            here.gradient[chosen] / scale + centre * here.gradient[-1],
            problem.l1[chosen] / scale,
            self._diagonal[chosen] / scale**2,
            problem.fit_intercept,
            here.gradient[-1],
            forcing,
            sweeps,
            after,
        )
        best = point.copy()
        best[chosen] = np.where(after == before, point[chosen], after / scale)
        best[-1] += intercept + (after - before) @ centre
        return best, is_solved

    def iterate(
        self, b: Array, tolerance: float, most: int, free: Any = True, is_easy: bool = False
    ) -> tuple[Array, bool]:
        """Conjugate gradients on the free coordinates, and whether the residual got so small.

        An easy system is not worth the passes that find its true diagonal.
        """
        import scipy.sparse.linalg

        problem, preconditioner = self._problem, self._preconditioner(free, is_easy)

        def product(v: Array) -> Array:
            self.products += 1
            curved = self._curvature.total(Curvature.product, problem.parameters(v))
            return (self._factor * problem.standardised(curved) + self._diagonal * v) * free  # type: ignore[no-any-return]

        A, M = (
            scipy.sparse.linalg.LinearOperator((len(b), len(b)), f, dtype=float)
            for f in (product, preconditioner)
        )
        x, unfinished = scipy.sparse.linalg.cg(A, b, rtol=1e-15, atol=tolerance, maxiter=most, M=M)
        return (x, not unfinished) if np.isfinite(x).all() else (preconditioner(b), False)


def minimise_with_l1(hessian: Array, gradient: Array, start: Array, strengths: Array) -> Array:
    """The minimum of a quadratic, given by its derivatives at `start`, plus an L1 term.

    Coordinate descent finds the signs, and a solve on the nonzero coordinates finds the digits.
    """
    hessian, x, gradient = hessian.copy(), start.copy(), gradient.copy()
    diagonal = hessian.diagonal()
    np.fill_diagonal(hessian, diagonal * (1 + 1e-12) + 1e-30 * (diagonal.max() or 1))

    def change(step: Array) -> float:
        return float(
            step @ (gradient + hessian @ step / 2) + strengths @ (np.abs(x + step) - np.abs(x))
        )

    for _ in range(100):
        core.descend_coordinates(hessian, strengths, 10, x, gradient)
        is_blocked = True
        while is_blocked and len(support := np.flatnonzero((x != 0) | (strengths == 0))):
            step = np.zeros_like(x)
            step[support] = -factored(hessian[np.ix_(support, support)])(
                (gradient + strengths * np.sign(x))[support]
            )
            crosses = (x * (x + step) < 0) & (strengths > 0)
            if is_blocked := bool(crosses.any()):
                reach = np.where(crosses, -x / step, np.inf)

                # The step to the first zero always helps, and a longer one may drop many at once.
                stops = np.sort(reach[crosses])
                lengths = [1, *stops[2 ** np.arange(len(stops).bit_length()) - 1]]
                step = min([np.where(reach <= t, -x, t * step) for t in lengths], key=change)
            x += step
            gradient += hessian @ step
        if (np.abs(gradient) <= strengths * (1 + 1e-9))[(x == 0) & (strengths > 0)].all():
            break
    return x
