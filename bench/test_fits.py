"""Whole fits, to the same value, beside scikit-learn, liblinear, skglm and glum."""

import functools
import time

import glum
import numpy as np
import pytest
import skglm
from sklearn import linear_model, model_selection, svm

import fusedloss as fl
from linear_cases import documents, features, labels, policies, signal
from race import cell

pytestmark = pytest.mark.filterwarnings("ignore")
STRENGTH = 1e-4
# scikit-learn's Huber also fits a scale, and its quantile regression is a general linear program.
WITH_SLOW_PEERS = ("Huber", "Quantile")


def timed(call):
    began = time.perf_counter()
    return call(), time.perf_counter() - began


def parameters_of(estimator, fit_intercept=True):
    coef = np.atleast_2d(estimator.coef_)
    return (np.c_[coef, np.atleast_1d(estimator.intercept_)] if fit_intercept else coef).ravel()


def race_fits(benchmark, row, X, y, loss, penalty, peers, fit_intercept=True):
    def objective():
        return fl.LinearObjective(X, y, loss, penalty, fit_intercept=fit_intercept)

    best, value_at = objective().minimize(), objective()
    assert best.converged

    def excess_of(estimator):
        return value_at(parameters_of(estimator, fit_intercept)) / best.value - 1

    race_to_the_optimum(benchmark, row, X, y, lambda: objective().minimize(), peers, excess_of)


def race_to_the_optimum(benchmark, row, X, y, ours, peers, excess_of):
    """Each peer maps a tolerance to an estimator, and runs at the loosest one that gets within 1e-6
    of our objective. One that has not got there after 10 s is timed at the last one that it tried.
    """
    calls, excess = {}, {}
    for name, build in peers.items():
        if name == "skglm":
            build(0.1).fit(X, y)  # which compiles it
        for tol in 10.0 ** -np.arange(2, 11):
            calls[name] = functools.partial(build(tol).fit, X, y)
            estimator, seconds = timed(calls[name])
            excess[name] = excess_of(estimator)
            if excess[name] < 1e-6 or seconds > 10:
                break
    assert min(excess.values()) > -1e-6
    arrived = {name: call for name, call in calls.items() if excess[name] < 1e-6} or calls
    calls = {"fusedloss": ours, **arrived}
    seconds = {name: [] for name in calls}

    def one_round():
        for name, call in calls.items():
            time.sleep(0.2)  # for the last one's threads to stop spinning
            while sum(seconds[name]) < 0.1 * (1 + len(rounds)) or (
                len(seconds[name]) <= len(rounds) and sum(seconds[name]) < 3
            ):
                seconds[name].append(timed(call)[1])
        rounds.append(True)

    rounds = []
    benchmark.pedantic(one_round, rounds=3)
    if (short := min(excess.values())) >= 1e-6:
        row += f" (the peer stops {short:.0e} above the optimum)"
    place = cell("fits", row, "", "float64", 1, has_fast_peer=not row.startswith(WITH_SLOW_PEERS))
    benchmark.extra_info.update(
        place, seconds={name: min(times) for name, times in seconds.items()}, info=fl.info()
    )


LOGISTIC = {
    "small": (1_013, 19, "C", 2, 0.5),
    "tall": (500_009, 23, "C", 2, 0),
    "uncorrelated": (100_003, 101, "C", 2, 0),
    "correlated": (100_003, 101, "C", 2, 0.9),
    "CSR": (100_003, 20_011, "csr", 2, 0),
    "5 classes": (50_021, 53, "C", 5, 0.5),
}


@pytest.mark.parametrize("row", LOGISTIC)
def test_logistic_fit(benchmark, row):
    rows, columns, layout, classes, correlation = LOGISTIC[row]
    X = features(rows, columns, layout, correlation=correlation)
    solvers = (
        ["lbfgs", "newton-cg", "sag"]
        + ["newton-cholesky"] * (layout == "C")
        + ["liblinear"] * (classes == 2)
    )
    peers = {
        solver: lambda tol, solver=solver: linear_model.LogisticRegression(
            C=1 / (rows * STRENGTH), solver=solver, tol=tol, max_iter=1000, intercept_scaling=10
        )
        for solver in solvers
    }
    loss = "logistic" if classes == 2 else "softmax_cross_entropy"
    race_fits(
        benchmark,
        f"Logistic, {row}, {rows:,} x {columns:,}",
        X,
        labels(X, classes),
        loss,
        fl.L2(STRENGTH),
        peers,
    )


@pytest.mark.parametrize("row", ["Huber", "Quantile", "Hinge", "Lasso", "L1 logistic"])
def test_other_fits(benchmark, row):
    rows, columns = (5_003, 23) if row == "Quantile" else (100_003, 101)
    X = features(rows, columns, "C", correlation=0.5)
    y = (
        labels(X, 2)
        if row in ("Hinge", "L1 logistic")
        else signal(X)[:, 0] + np.random.default_rng(2).standard_t(3, rows)
    )
    if row == "Huber":
        # scikit-learn also fits a scale. Its optimum is ours at the delta that this implies.
        huber = linear_model.HuberRegressor(alpha=0, tol=1e-9).fit(X, y)
        problem = (
            fl.Huber(huber.epsilon * huber.scale_),
            None,
            {"HuberRegressor": lambda tol: linear_model.HuberRegressor(alpha=0, tol=tol * rows)},
        )
    elif row == "Quantile":
        problem = (
            fl.Quantile(0.9),
            None,
            {
                method: lambda _, method=method: linear_model.QuantileRegressor(
                    quantile=0.9, alpha=0, solver=method
                )
                for method in ("highs", "highs-ipm")
            },
        )
    elif row == "Hinge":
        problem = (
            "hinge",
            fl.L2(STRENGTH),
            {
                "LinearSVC": lambda tol: svm.LinearSVC(
                    loss="hinge", C=1 / (rows * STRENGTH), tol=10 * tol, max_iter=10**5
                )
            },
        )
    elif row == "Lasso":
        problem = (
            "mse",
            fl.L1(0.02),
            {
                f"Lasso{' on a Gram matrix' * gram}": lambda tol, gram=gram: linear_model.Lasso(
                    0.01, tol=tol, precompute=gram
                )
                for gram in (False, True)
            }
            | {"skglm": lambda tol: skglm.Lasso(0.01, tol=tol)},
        )
    else:
        problem = (
            "logistic",
            fl.L1(0.003),
            {
                solver: lambda tol, solver=solver: linear_model.LogisticRegression(
                    C=1 / (rows * 0.003),
                    l1_ratio=1,
                    solver=solver,
                    tol=tol,
                    intercept_scaling=10 if solver == "liblinear" else 1,
                )
                for solver in ("liblinear", "saga")
            },
        )
    race_fits(benchmark, f"{row}, {rows:,} x {columns:,}", X, y, *problem)


@pytest.mark.parametrize("has_intercept", [True, False], ids=["intercept", "no intercept"])
@pytest.mark.parametrize("row", ["Hinge", "Squared hinge", "L1 logistic"])
def test_text(benchmark, row, has_intercept):
    """liblinear penalises the intercept, so beside one it needs a larger column for it."""
    X, scores = documents(rows := 25_013, 40_009)
    options = {"fit_intercept": has_intercept, "max_iter": 10**5}
    scalings = (1, 10) if has_intercept else (1,)
    if row == "L1 logistic":
        loss, penalty = "logistic", fl.L1(1 / rows)
        peers = {
            f"liblinear, scaling {x}": lambda tol, x=x: linear_model.LogisticRegression(
                l1_ratio=1, solver="liblinear", tol=tol, intercept_scaling=x, **options
            )
            for x in scalings
        }
        peers["skglm"] = lambda tol: skglm.SparseLogisticRegression(
            1 / rows, tol=tol / 100, fit_intercept=has_intercept
        )
    else:
        loss, penalty = row.lower().replace(" ", "_"), fl.L2(1 / rows)
        peers = {
            f"liblinear, dual={dual}, scaling {x}": lambda tol, x=x, dual=dual: svm.LinearSVC(
                loss=loss, dual=dual, tol=10 * tol, intercept_scaling=x, **options
            )
            for x in scalings
            for dual in {True, loss == "hinge"}
        }
    name = f"{row}, text, {'an' if has_intercept else 'no'} intercept, 25,013 x 40,009"
    race_fits(benchmark, name, X, 1 * (scores > 0), loss, penalty, peers, has_intercept)


def wide_regression():
    X, rng = features(503, 10_007, "F", correlation=0.5), np.random.default_rng(7)
    y = X[:, ::200] @ rng.normal(size=51) + 2 * rng.normal(size=503)
    return X, y, np.abs((y - y.mean()) @ X).max() / len(y)


@pytest.mark.parametrize("depth", [5, 20])
def test_wide_lasso(benchmark, depth):
    X, y, vanishing = wide_regression()
    peers = {
        name: lambda tol, kind=kind: kind(vanishing / depth, tol=tol)
        for name, kind in {"Lasso": linear_model.Lasso, "skglm": skglm.Lasso}.items()
    }
    name = f"Lasso at 1/{depth} of the strongest, 503 x 10,007"
    race_fits(benchmark, name, X, y, "mse", fl.L1(2 * vanishing / depth), peers)


@pytest.mark.parametrize("shape", ["wide", "tall"])
def test_lasso_path(benchmark, shape):
    if shape == "wide":
        X, y, vanishing = wide_regression()
    else:
        X, vanishing = features(50_021, 101, "C", correlation=0.5), 0.3
        y = signal(X)[:, 0] + np.random.default_rng(2).normal(size=len(X))
    alphas, folds = np.geomspace(vanishing, vanishing / 30, 20), model_selection.KFold(5)

    def ours():
        return fl.LinearObjective(X, y, "mse", fl.L1(1)).path(2 * alphas, folds)

    path = ours()

    def excess_of(estimator):
        objective = fl.LinearObjective(X, y, "mse", fl.L1(2 * estimator.alpha_))
        fit = path.fits[np.abs(alphas - estimator.alpha_).argmin()]
        return objective(parameters_of(estimator)) / fit.value - 1

    peers = {"LassoCV": lambda tol: linear_model.LassoCV(alphas=alphas, cv=folds, tol=tol)}
    name = f"Lasso path with 5 folds, {X.shape[0]:,} x {X.shape[1]:,}"
    race_to_the_optimum(benchmark, name, X, y, ours, peers, excess_of)


@pytest.mark.parametrize("penalty", [fl.L1(3e-5), fl.L2(1e-4)], ids=repr)
def test_poisson_on_dummies(benchmark, penalty):
    X, y = policies(163_211, [2, 3, 5, 8, 12, 20, 45, 500])
    peers = {
        "glum": lambda tol: glum.GeneralizedLinearRegressor(
            family="poisson", alpha=penalty.strength, l1_ratio=penalty.l1_ratio, gradient_tol=tol
        )
    }
    for solver in ("lbfgs", "newton-cholesky") * (not penalty.l1_ratio):
        peers[solver] = lambda tol, solver=solver: linear_model.PoissonRegressor(
            alpha=penalty.strength, solver=solver, tol=tol, max_iter=1000
        )
    name = f"Poisson, {type(penalty).__name__}, 163,211 x 595 dummies"
    race_fits(benchmark, name, X, y, "poisson_log_link", penalty, peers)
