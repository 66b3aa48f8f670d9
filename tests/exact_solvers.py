"""Optima from solvers that share nothing with ours."""

import numpy as np
from scipy import optimize

import fusedloss as fl


def _split(reference, penalty, outputs):
    """w = M x for x >= 0, with the L1 term as a linear cost, and the weights of the L2 term."""
    is_coefficient = np.tile(np.arange(reference.n_params // outputs) < reference._columns, outputs)
    l1, l2 = (penalty._l1, penalty._l2) if penalty else (0, 0)
    identity = np.eye(reference.n_params)
    return np.c_[identity, -identity], l1 * np.tile(is_coefficient, 2), l2 * is_coefficient


def smooth_optimum(X, y, loss, penalty, weight, fit_intercept):
    """L-BFGS-B on the reference, with each parameter the difference of two that are >= 0."""
    reference = fl.reference.LinearObjective(X, y, loss, None, weight, fit_intercept)
    M, l1, l2 = _split(reference, penalty, reference._outputs)

    def objective(x):
        cost, grad = reference.value_and_grad(w := M @ x)
        return cost + l1 @ x + l2 @ w**2 / 2, (grad + l2 * w) @ M + l1

    options = {"ftol": 0, "gtol": 1e-10, "maxiter": 5000}
    return optimize.minimize(
        objective, 0 * l1, jac=True, bounds=[(0, None)] * len(l1), options=options
    ).fun


def _constraints(A, y, loss):
    """For each piece of each row's loss: that row, its slopes in w, and its offset."""
    for i, (x, target) in enumerate(zip(A, y, strict=True)):
        if isinstance(loss, fl.MulticlassHinge):
            for k, row in enumerate(np.eye(3)):
                yield i, np.kron(row - np.eye(3)[target], x), float(k != target)
        elif isinstance(loss, fl.Hinge):
            yield i, (1 - 2 * target) * x, 1
        else:
            level, tube = getattr(loss, "quantile", None), getattr(loss, "epsilon", 0)
            for slope in (-1, 1) if level is None else (-level, 1 - level):
                yield i, slope * x, -slope * target - tube


def piecewise_linear_optimum(X, y, loss, penalty, weight, fit_intercept):
    """A linear programme for HiGHS, or under L2 a quadratic one for SLSQP."""
    if levels := [x.quantile for x in loss._traits.levels]:
        scaled = penalty and penalty._with_strength(penalty.strength * len(levels))
        return np.mean(
            [
                piecewise_linear_optimum(X, y, fl.Quantile(q), scaled, weight, fit_intercept)
                for q in levels
            ]
        )
    reference = fl.reference.LinearObjective(X, y, loss, None, weight, fit_intercept)
    M, l1, l2 = _split(reference, penalty, reference._outputs)
    rows, slopes, offsets = map(
        np.array,
        zip(*_constraints(np.c_[X, np.ones((len(X), int(fit_intercept)))], y, loss), strict=True),
    )
    G, costs = np.c_[slopes @ M, -np.eye(len(X))[rows]], np.r_[l1, weight / weight.sum()]
    result = optimize.linprog(costs, G, -offsets)
    if l2.any():
        M = np.c_[M, np.zeros((len(M), len(X)))]
        result = optimize.minimize(
            lambda x: (costs @ x + l2 @ (M @ x) ** 2 / 2, costs + (l2 * (M @ x)) @ M),
            result.x,
            jac=True,
            method="SLSQP",
            bounds=[(0, None)] * len(costs),
            constraints=optimize.LinearConstraint(G, ub=-offsets),
            options={"ftol": 1e-13, "maxiter": 1000},
        )
    return result.fun
