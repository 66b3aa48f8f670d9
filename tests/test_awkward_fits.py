"""Awkward data reaches the optimum that an outside solver finds, and `converged` is never false."""

import itertools
import warnings
from concurrent.futures import ThreadPoolExecutor

import mpmath
import numpy as np
import pytest
import threadpoolctl
from scipy import sparse

import fusedloss as fl
import hostile_problems
from exact_solvers import piecewise_linear_optimum
from fusedloss.adapters.sklearn import LinearClassifier
from linear_problems import flat, problem
from published import case

pytestmark = pytest.mark.filterwarnings("error::fusedloss.ConvergenceWarning")
each_form = pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, sparse.csc_array])


@pytest.mark.parametrize("make", hostile_problems.KINDS)
def test_hostile_problems(make):
    warnings.simplefilter("ignore", fl.ConvergenceWarning)
    outcomes = [hostile_problems.outcome(make, seed) for seed in range(40)]
    assert [(x, about) for fit, x, about in outcomes if fit.converged and not x < 1e-5] == []
    assert sum(fit.converged for fit, *_ in outcomes) >= 34


def exact_least_squares(X, y, ridge):
    with mpmath.workdps(80):
        A = mpmath.matrix(np.c_[X, np.ones(len(y))].tolist())
        penalty = mpmath.diag([mpmath.mpf(ridge) * len(y) / 2] * X.shape[1] + [0])
        w = mpmath.lu_solve(A.T * A + penalty, A.T * mpmath.matrix(list(y)))
        return np.array(w.tolist(), float).ravel()


@each_form
@pytest.mark.parametrize("ridge", [0, 1e-12])
def test_a_polynomial_is_as_accurate_as_lstsq(form, ridge):
    x = np.linspace(-9, -3, 80)
    X, y = x[:, None] ** np.arange(1, 11), np.tanh(x + 6) + np.sin(9 * x**2) / 100
    fit = fl.LinearObjective(form(X), y, "mse", fl.L2(ridge)).minimize()
    np.testing.assert_allclose(flat(fit), exact_least_squares(X, y, ridge), 2e-6)


def test_filip():
    """As certified by NIST."""
    y, x = case("nist/filip.csv").to_numpy().T[:2]
    fit = fl.LinearObjective(x[:, None] ** np.arange(1, 11), y, "mse").minimize()
    assert 82 * fit.value == pytest.approx(7.95851382173e-4, rel=1e-7)
    assert fit.intercept == pytest.approx(-1467.48961423, rel=1e-6)


@each_form
@pytest.mark.parametrize("penalty", [None, fl.L1(0.01)], ids=repr)
def test_a_column_of_timestamps_is_not_constant(form, penalty):
    X, y = problem(fl.Logistic())
    X = (X * 16).round()
    far, near = (fl.LinearObjective(form(X + x), y, "logistic", penalty) for x in (1.7e9, 0))
    np.testing.assert_allclose(far.minimize().coef, near.minimize().coef, 1e-5)


@each_form
@pytest.mark.parametrize("loss", ["poisson_log_link", "mse", "huber"])
def test_a_full_one_hot_design_gets_the_small_solution(form, loss):
    rng = np.random.default_rng(0)
    X = np.c_[np.eye(3)[rng.integers(3, size=30_000)], np.eye(40)[rng.integers(40, size=30_000)]]
    y = rng.poisson(np.exp(X[:, 0] - 1))
    fit = fl.LinearObjective(form(X), y, loss).minimize()
    standard = (X - X.mean(axis=0)) / X.std(axis=0)
    smallest = np.linalg.lstsq(standard, X @ fit.coef - (X @ fit.coef).mean(), 1e-9)[0]
    np.testing.assert_allclose(fit.coef * X.std(axis=0), smallest, 0, 1e-9)


@pytest.mark.parametrize("loss", ["logistic", "squared_hinge", "hinge", "softmax_cross_entropy"])
@pytest.mark.parametrize("penalty", [None, fl.L2(1e-3)], ids=repr)
@pytest.mark.parametrize("rows", [3000, 9000])
def test_sentinels_on_the_right_side_change_nothing(loss, penalty, rows):
    X, _ = problem(fl.Logistic(), rows)
    y = 1 * (2 * X[:, 0] + np.random.default_rng(1).logistic(size=rows) > 0)
    y[:30] = 1
    wild, tame = X.copy(), X.copy()
    wild[:30, 0], tame[:30, 0] = 999_999_999, 100
    fits = [fl.LinearObjective(each, y, loss, penalty).minimize() for each in (wild, tame)]
    assert fits[0].value == pytest.approx(fits[1].value, rel=1e-7)


@pytest.mark.parametrize("penalty", [fl.L2, fl.L1])
def test_a_cubic_in_the_year_beside_thousands_of_levels(penalty):
    rng = np.random.default_rng(0)
    levels = sparse.csr_array((np.ones(6000), (np.arange(6000), np.arange(6000) % 2000)))
    year = rng.integers(2000, 2021, (6000, 1)) * 1.0
    y = (year[:, 0] - 2010) ** 3 / 300 + rng.normal(size=6000) + levels @ rng.normal(size=2000)
    raw, centred = (
        fl.LinearObjective(
            sparse.hstack([levels, x ** [1, 2, 3]]), y, "mse", penalty(5e-4, [1] * 2000 + [0] * 3)
        ).minimize()
        for x in (year, year - 2010)
    )
    assert raw.value == pytest.approx(centred.value, rel=1e-7)


@pytest.mark.parametrize("loss", ["mse", "huber"])
@pytest.mark.parametrize("columns", [1600, 4100])
def test_near_dependence_among_thousands_of_free_columns_is_never_missed(loss, columns):
    rng = np.random.default_rng(0)
    X = sparse.random_array((3 * columns, columns), density=8 / columns, format="csc", rng=rng)
    signal, base = rng.normal(size=(2, X.shape[0], 1)) * (np.arange(X.shape[0]) < 200)[:, None]
    y = 3 * signal[:, 0] + rng.normal(size=X.shape[0])
    lowest = fl.LinearObjective(sparse.hstack([X, base, signal]), y, loss).minimize().value
    warnings.simplefilter("ignore", fl.ConvergenceWarning)
    fit = fl.LinearObjective(sparse.hstack([X, base, base + 1e-7 * signal]), y, loss).minimize()
    assert fit.converged or columns > 4000
    assert fit.value == pytest.approx(lowest, rel=1e-6) or not fit.converged


@pytest.mark.parametrize("penalty", [fl.L2(1), fl.L1(1)], ids=repr)
def test_a_wild_target_does_not_move_the_default_strengths(penalty):
    X, y = problem(fl.Huber())
    wild, tame = (
        fl.LinearObjective(X, np.r_[x, x, y[2:]], "huber", penalty).path(3, None) for x in (1e9, 30)
    )
    np.testing.assert_allclose(wild.strengths, tame.strengths, 0.1)


@pytest.mark.parametrize("sentinel", [999_999_999, -999_999_999_999])
@pytest.mark.parametrize("penalty", [None, fl.L1(0.01, [0, 1, 1, 1, 1])], ids=repr)
def test_the_same_sentinel_in_a_column_and_the_target(sentinel, penalty):
    X, y = problem(loss := fl.AbsoluteError(), 300)
    X[:3, 0] = y[:3] = sentinel
    # The same problem, with the first coefficient as 1 + u / sentinel.
    tame = X / [sentinel, 1, 1, 1, 1], y - X[:, 0]
    lowest = piecewise_linear_optimum(*tame, loss, penalty and fl.L1(0.01), np.ones(300), True)
    fit = fl.LinearObjective(X, y, loss, penalty).minimize()
    assert fit.value <= lowest * (1 + 2e-6)


def test_a_wide_offset_is_not_taken_for_a_slide_to_infinity():
    X, y = problem(fl.GammaLogLink(), 500)
    for seed in range(5):
        offset = 7 * np.random.default_rng(seed).normal(size=500)
        fit = fl.LinearObjective(X, y, "gamma_log_link", offset=offset).minimize()
        same = fl.LinearObjective(X, y / np.exp(offset), "gamma_log_link").minimize()
        np.testing.assert_allclose(fit.coef, same.coef, 1e-5)


def test_only_the_columns_that_run_away_are_named():
    X, y = problem(fl.PoissonLogLink(), 400, 6)
    X[:, 4], y[:5] = np.arange(400) < 5, 0
    for penalty in None, fl.L2(1, [1, 1, 1, 1, 0, 1]), fl.L1(1, [1, 1, 1, 1, 0, 1]):
        with pytest.warns(fl.ConvergenceWarning, match=r"run away are \[4\] "):
            fl.LinearObjective(X, y, "poisson_log_link", penalty).minimize()


def test_fits_in_several_threads_leave_the_process_as_it_was():
    def state():
        pools = threadpoolctl.threadpool_info()
        return list(warnings.filters), warnings.showwarning, [x["num_threads"] for x in pools]

    X, y = problem(fl.Logistic(), 5000)
    LinearClassifier().fit(X, y)
    with threadpoolctl.threadpool_limits(2, "blas"), ThreadPoolExecutor(4) as pool:
        before = state()
        models = (LinearClassifier() for _ in range(24))
        list(pool.map(LinearClassifier.fit, models, itertools.repeat(X), itertools.repeat(y)))
        assert state() == before
