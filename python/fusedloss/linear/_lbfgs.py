"""SciPy's L-BFGS on whitened features, which on large data gets far before a Hessian is needed."""

import numpy as np

from fusedloss._inputs import Array
from fusedloss.linear._problem import Evaluated, Problem


def _whitening(problem: Problem) -> Array:
    """T, such that T^T H T is about the identity for each output's Hessian H; or its diagonal."""
    import scipy.linalg

    l2 = problem.l2[: problem.width]
    if not (every := problem.sample_step):
        return np.asarray(1 / np.sqrt(problem.typical_curvature + l2))
    sums = problem.correlations(every)
    scale = 1 / np.sqrt(np.where(sums.diagonal() > 0, sums.diagonal(), np.inf))
    hessian = sums * scale * scale[:, None]
    np.fill_diagonal(hessian, 1 + 1e-8 + l2 / problem.typical_curvature)
    factor = scipy.linalg.cholesky(hessian * problem.typical_curvature, check_finite=False)
    return scipy.linalg.lapack.dtrtri(factor)[0]  # type: ignore[no-any-return]


def descend(
    problem: Problem, start: Evaluated, tol: float, max_iter: int
) -> tuple[Evaluated, int, bool]:
    """The best point, the iterations, and whether the gradient fell to `tol` even when whitened."""
    import scipy.optimize

    whitening, shape = _whitening(problem), (problem.outputs, problem.width)

    def times(vector: Array, matrix: Array) -> Array:
        rows = vector.reshape(shape)
        return (rows @ matrix if matrix.ndim == 2 else rows * matrix).ravel()

    # SciPy's first step has length 1. In these units that is Newton's step.
    unit = float(np.linalg.norm(times(start.gradient, whitening)))
    if not 0 < unit < np.inf:
        return start, 0, False
    goal = tol * problem.typical_slope / problem.typical_curvature**0.5 / unit
    best = start

    def value_and_grad(u: Array) -> tuple[float, Array]:
        nonlocal best
        here = problem.evaluate(start.point + unit * times(u, whitening.T)) if u.any() else start
        best = here if here.value <= best.value else best
        return (here.value - start.value) / unit**2, times(here.gradient, whitening) / unit

    budget = min(max_iter, int(15 + 3 * problem.hessian_cost))
    options = {"gtol": goal, "ftol": 0, "maxiter": budget, "maxfun": budget, "maxls": 8}
    result = scipy.optimize.minimize(
        value_and_grad, np.zeros(problem.size), jac=True, method="L-BFGS-B", options=options
    )
    is_flat = whitening.ndim == 2 and np.abs(times(best.gradient, whitening)).max() <= goal * unit
    return best, result.nit, bool(is_flat)
