"""Awkward fits, each made from a tame one whose optimum an outside solver finds.

A maker returns the awkward X, y and weights, and tame ones whose optimum is no lower.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

import fusedloss as fl
from exact_solvers import piecewise_linear_optimum, smooth_optimum
from linear_problems import PIECEWISE_LINEAR, SMOOTH, flat, problem

CONVEX = [x for x in SMOOTH + PIECEWISE_LINEAR if x._traits.is_convex]
ROWS = 90


class Data(NamedTuple):
    X: Any
    y: Any
    weight: Any


def wild_target(rng, data, loss):
    places, signs = rng.choice(ROWS, 3), rng.choice([-1, 1], 3)
    wild, tame = data.y.copy(), data.y.copy()
    wild[places], tame[places] = signs * 10.0 ** rng.uniform(6, 30, 3), signs * 3e3
    return data._replace(y=wild), data._replace(y=tame)


def wild_cell_that_pins(rng, data, loss):
    X = data.X.copy()
    X[rng.choice(ROWS, rng.integers(1, 5)), 0] = rng.choice([-1, 1]) * 10.0 ** rng.uniform(5, 15)
    return data._replace(X=X), data._replace(X=data.X[:, 1:])


def wild_cell_that_fits(rng, data, loss):
    """The first column matters much, and the row's label agrees with its cell."""
    y = (2 * data.X[:, 0] + rng.logistic(size=ROWS) > 0).astype(int)
    y[:2], wild, tame = (1, 0), data.X.copy(), data.X.copy()
    wild[:2, 0], tame[:2, 0] = 10.0 ** rng.uniform(5, 15, 2) * [1, -1], [300, -300]
    return Data(wild, y, data.weight), Data(tame, y, data.weight)


def wild_rows(rng, data, loss):
    """Three rows are sentinels in two columns. The tame form gives those opposite coefficients."""
    X = data.X.copy()
    X[:3, :2] = 10.0 ** rng.integers(6, 10) - 1
    return data._replace(X=X), data._replace(X=np.c_[(X[:, 0] - X[:, 1]) / 2, X[:, 2:]])


def wild_rows_and_targets(rng, data, loss):
    """The same with their targets, so the tame form makes those coefficients add up to 1."""
    X, y = data.X.copy(), data.y + data.X[:, 1]
    X[:3, :2] = y[:3] = 10.0 ** rng.integers(6, 10) - 1
    tame = np.c_[(X[:, 0] - X[:, 1]) / 2, X[:, 2:]], y - X[:, :2].mean(axis=1)
    return Data(X, y, data.weight), Data(*tame, data.weight)


def offsets(rng, data, loss):
    """The sums are exact."""
    X = (data.X * 64).round()
    return data._replace(X=X + 10.0 ** rng.integers(0, 10, X.shape[1])), data._replace(X=X / 64)


def collinear(rng, data, loss):
    X = (data.X * 64).round()
    near = X[:, :1] + X * 2.0 ** -rng.integers(5, 28, X.shape[1])
    return data._replace(X=near * 2.0 ** rng.integers(-30, 30, 5)), data._replace(X=X / 64)


def dependent(rng, data, loss):
    levels = np.eye(3)[np.arange(ROWS) % 3]
    X = np.c_[data.X[:, :2], levels, data.X[:, 0] / 3 - data.X[:, 1], levels[:, 0]]
    return data._replace(X=X), data._replace(X=X[:, :4])


def wide(rng, data, loss):
    data = Data(np.c_[data.X, rng.normal(size=(ROWS, 40))][:20], data.y[:20], data.weight[:20])
    return data, data


def repeated_entries(rng, data, loss):
    X = data.X * (rng.random(data.X.shape) < 0.6) + [0, 0, 0, 0, 3]
    order = rng.permutation(10)
    parts = np.c_[X - 1, np.ones_like(X)][:, order].ravel(), np.tile(order % 5, ROWS)
    awkward = sparse.csr_array((*parts, np.arange(ROWS + 1) * 10), X.shape)
    return data._replace(X=awkward), data._replace(X=X)


def extreme_weights(rng, data, loss):
    weight = np.where(np.arange(ROWS) < 70, data.weight, 10.0 ** -rng.uniform(0, 300, ROWS))
    return data._replace(weight=weight * 10.0 ** rng.uniform(-8, 200)), data._replace(weight=weight)


_ANY, _NONE = (None, fl.L1(0.01), fl.L2(0.02), fl.ElasticNet(0.03)), (None,)
# Each maker's losses and penalties.
KINDS = {
    wild_target: ([x for x in CONVEX if x._traits.has_bounded_pull], _ANY),
    wild_cell_that_pins: (CONVEX, _ANY),
    wild_cell_that_fits: (
        [x for x in CONVEX if x._traits.has_labels and not x._traits.classes],
        _ANY,
    ),
    offsets: (CONVEX, _NONE),
    collinear: (CONVEX, _NONE),
    dependent: (CONVEX, _NONE),
    wide: (CONVEX, _ANY[1:]),
    repeated_entries: (CONVEX, _ANY),
    extreme_weights: (CONVEX, _ANY),
    wild_rows: ([x for x in CONVEX if not x._traits.classes], _ANY),
    wild_rows_and_targets: ([x for x in CONVEX if x._traits.is_of_residuals], _NONE),
}


def outcome(make, seed):
    """The fit, and how far its value lies above the outside solver's, as a share of that."""
    rng = np.random.default_rng([seed, list(KINDS).index(make)])
    loss, penalty = (each[rng.integers(len(each))] for each in KINDS[make])
    is_piecewise = loss in PIECEWISE_LINEAR
    penalty = fl.L1(0.02) if is_piecewise and penalty and penalty.l1_ratio < 1 else penalty  # HiGHS
    awkward, tame = make(rng, Data(*problem(loss, ROWS, 5, seed), rng.uniform(0.5, 2, ROWS)), loss)
    if not sparse.issparse(awkward.X) and rng.random() < 0.3:
        awkward = awkward._replace(X=[sparse.csr_array, sparse.csc_array][seed % 2](awkward.X))
    fit = fl.LinearObjective(awkward.X, awkward.y, loss, penalty, awkward.weight).minimize()
    oracle = piecewise_linear_optimum if is_piecewise else smooth_optimum
    lowest, value = oracle(tame.X, tame.y, loss, penalty, tame.weight, True), fit.value
    if make is wild_target:  # whose own cost would drown the rest
        value = fl.LinearObjective(tame.X, tame.y, loss, penalty, tame.weight)(flat(fit))
        return fit, (value - lowest) / lowest * 100, (loss, penalty)
    return fit, (value - lowest) / abs(lowest), (loss, penalty)
