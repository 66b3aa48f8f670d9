"""The native steps of Friedman's method, against SciPy's search of each leaf."""

import numpy as np
import pytest
from scipy import optimize

import fusedloss as fl
from fusedloss import _core
from fusedloss.adapters._boosting.engines import rows_of
from layouts import fenced

LOSSES = [fl.AbsoluteError(), fl.Quantile(0.95), fl.Huber(), fl.LogCosh(), fl.Expectile(0.8)]


def lowest_cost(loss, residuals, weight):
    def cost(step):
        return loss(np.zeros(len(residuals)), residuals + step, sample_weight=weight)

    bounds = -residuals.max(), -residuals.min()
    found = optimize.minimize_scalar(cost, bounds=bounds, options={"xatol": 1e-6 * np.ptp(bounds)})
    return cost, found.fun


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
@pytest.mark.parametrize("loss", LOSSES, ids=repr)
def test_a_step_gains_nearly_all_there_is(isa, loss, scale):
    rng = np.random.default_rng(0)
    for rows in 5, 40, 513, 1500:
        residuals, weight = scale * (rng.lognormal(size=rows) - 4), rng.uniform(0, 2, rows)
        step = _core.leaf_step(rows_of(loss, residuals, weight), np.inf)
        cost, lowest = lowest_cost(loss, residuals, weight)
        assert cost(step) - lowest <= 0.02 * (cost(0) - lowest)


def test_a_long_step_needs_rows_that_agree():
    def step(far, near):
        residuals = np.r_[np.full(far, -1e4), np.linspace(-1, 1, near)]
        return _core.leaf_step(rows_of(fl.Huber(), residuals, None), 2.0)

    assert step(3, 0) == step(12, 8) == 2
    assert [step(8, 0), step(120, 80)] == pytest.approx([1e4, 1e4], rel=0.02)


@pytest.mark.parametrize("at_end", [False, True], ids=["start", "end"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("rows", [1, 511, 513, 40_001])
def test_leaves_are_told_apart_by_their_moves(rows, dtype, at_end):
    rng, loss = np.random.default_rng(0), fl.SquaredError()
    leaf = rng.integers(min(rows, 300), size=rows)
    residuals, weight = leaf + 1 + rng.normal(size=rows) / 9, rng.uniform(1, 2, rows)
    means = (np.bincount(leaf, weight * residuals) / np.bincount(leaf, weight).clip(1))[leaf]
    before = rng.normal(size=rows).astype(dtype)
    now = fenced(before - dtype(0.2 * means), at_end)  # a tenth of the mean gradient
    left, weight, seen, seen_too, scores, gradient = (
        fenced(x, at_end)
        for x in (residuals, weight, *np.float64([before, before, 0 * before]), np.float32(before))
    )
    _core.growth_gradient(rows_of(loss, left, weight), 1.0, 0.0, 1.0, gradient)
    np.testing.assert_allclose(gradient, 2 * weight * residuals, 1e-6)
    tree = _core.refit_tree(rows_of(loss, left, weight), now, seen, 1.0, 0.1, np.inf, 0.0, False)
    np.testing.assert_allclose(left - residuals, -0.1 * means, 0.02)
    _core.follow_tree(now, seen_too, *tree, scores)
    np.testing.assert_allclose(scores, left - residuals, 1e-9)
    np.testing.assert_array_equal(seen, now)
