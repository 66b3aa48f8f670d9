"""`minimize` reaches the optimum with its default settings, or says that it has not."""

import _thread
import signal
import threading

import numpy as np
import pytest
from scipy import optimize, sparse
from sklearn import datasets, linear_model, svm
from statsmodels import datasets as classics

import fusedloss as fl
from exact_solvers import piecewise_linear_optimum, smooth_optimum
from fusedloss.linear import _methods, _newton, _working_sets
from linear_problems import PENALTIES, PIECEWISE_LINEAR, SMOOTH, flat, problem
from published import case

pytestmark = pytest.mark.filterwarnings("error::fusedloss.ConvergenceWarning")
each_loss = pytest.mark.parametrize("loss", SMOOTH + PIECEWISE_LINEAR, ids=repr)
each_penalty = pytest.mark.parametrize("penalty", PENALTIES, ids=repr)


def fit(*arguments, **options):
    result = fl.LinearObjective(*arguments, **options).minimize()
    assert result.converged
    assert result.optimality <= 1e-6
    return result


def parameters(result):
    return np.r_[result.intercept, result.coef]


def test_longley():
    """Longley (1967), as certified by NIST."""
    data = classics.longley.load()
    result = fit(data.exog, data.endog, fl.SquaredError())
    certified = [
        -3482258.63459582,
        15.0618722713733,
        -0.035819179292591,
        -2.02022980381683,
        -1.03322686717359,
        -0.0511041056535807,
        1829.15146461355,
    ]
    np.testing.assert_allclose(parameters(result), certified, 1e-9)
    assert 16 * result.value == pytest.approx(836424.055505915, rel=1e-9)


def test_engel():
    """Koenker and Bassett (1982)."""
    data = classics.engel.load().data
    result = fit(data[["income"]], data.foodexp, fl.Quantile([0.05, 0.25, 0.5, 0.75, 0.95]))
    np.testing.assert_allclose(
        result.intercept, [124.88004, 95.48354, 81.48225, 62.39659, 64.10396], 0, 6e-6
    )
    np.testing.assert_allclose(
        result.coef[:, 0], [0.34336, 0.47410, 0.56018, 0.64401, 0.70907], 0, 6e-6
    )


def test_spector():
    """Spector and Mazzeo (1980), as Stata fits it."""
    data = classics.spector.load()
    result = fit(data.exog, data.endog, fl.Logistic())
    np.testing.assert_allclose(
        parameters(result), [-13.021348, 2.826113, 0.0951577, 2.378688], 1e-6
    )
    assert -32 * result.value == pytest.approx(-12.8896335, rel=1e-6)


def test_dobson():
    """Dobson (1990). With every dummy and an intercept, the columns are dependent."""
    data = case("dobson.csv")
    X = np.c_[np.eye(3)[data.outcome - 1], np.eye(3)[data.treatment - 1]]
    result = fit(X, data.counts, fl.PoissonLogLink())
    deviance = fl.TweedieDeviance(1)(
        data.counts, np.exp(X @ result.coef + result.intercept), reduction="sum"
    )
    assert deviance == pytest.approx(5.12914107700115, rel=1e-12)


def test_clotting():
    """McCullagh and Nelder (1989)."""
    data = case("clotting.csv")
    result = fit(X := np.log(data[["u"]]), data.lot1, fl.GammaLogLink())
    np.testing.assert_allclose(parameters(result), [5.50323, -0.60192], 0, 6e-6)
    deviance = fl.TweedieDeviance(2)(
        data.lot1, np.exp(X @ result.coef + result.intercept), reduction="sum"
    )
    assert deviance == pytest.approx(0.1626082945, rel=1e-9)


def test_li_hangs_svm():
    data = case("lihang_2_1.csv")
    np.testing.assert_allclose(
        parameters(fit(data[["x1", "x2"]], data.y, fl.Hinge(), fl.L2(1.0))), [-2, 0.5, 0.5], 1e-8
    )


@each_loss
@each_penalty
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_every_pairing_reaches_an_exact_solver(loss, penalty, fit_intercept):
    X, y = problem(loss, 60, 4)
    arguments = X, y, loss, penalty, np.arange(60) % 4 / 2, fit_intercept
    result = fit(*arguments)
    exact = (piecewise_linear_optimum if loss in PIECEWISE_LINEAR else smooth_optimum)(*arguments)
    assert result.value == pytest.approx(exact, rel=1e-8)
    assert result.value == pytest.approx(
        fl.reference.LinearObjective(*arguments)(flat(result, fit_intercept)), rel=1e-13
    )


N, STRENGTH = 400, 0.02
C = 1 / (N * STRENGTH)
PEERS = [
    (fl.SquaredError(), fl.L2, linear_model.Ridge(N * STRENGTH / 2)),
    (fl.SquaredError(), fl.L1, linear_model.Lasso(STRENGTH / 2, tol=1e-12)),
    (fl.SquaredError(), fl.ElasticNet, linear_model.ElasticNet(STRENGTH / 2, tol=1e-12)),
    (
        fl.Logistic(),
        fl.L2,
        linear_model.LogisticRegression(C=C, tol=1e-12, solver="newton-cholesky"),
    ),
    (
        fl.SoftmaxCrossEntropy(),
        fl.L2,
        linear_model.LogisticRegression(C=C, tol=1e-10, solver="newton-cg"),
    ),
    (
        fl.PoissonLogLink(),
        fl.L2,
        linear_model.PoissonRegressor(alpha=STRENGTH, tol=1e-12, solver="newton-cholesky"),
    ),
    (
        fl.GammaLogLink(),
        fl.L2,
        linear_model.GammaRegressor(alpha=STRENGTH, tol=1e-12, solver="newton-cholesky"),
    ),
    (fl.Quantile(0.8), fl.L1, linear_model.QuantileRegressor(quantile=0.8, alpha=STRENGTH)),
    (fl.Hinge(), fl.L2, svm.SVC(C=C, kernel="linear", tol=1e-9)),
    (fl.EpsilonInsensitive(), fl.L2, svm.SVR(C=C, kernel="linear", tol=1e-9)),
]


@pytest.mark.parametrize(
    ("loss", "penalty", "peer"), PEERS, ids=lambda x: getattr(x, "__name__", type(x).__name__)
)
def test_scikit_learn_agrees_down_to_the_zeros(loss, penalty, peer):
    X, y = problem(loss, N, 30)
    objective, peer = fl.LinearObjective(X, y, loss, penalty(STRENGTH)), peer.fit(X, y)
    result = objective.minimize()
    theirs = flat(result._replace(coef=peer.coef_, intercept=peer.intercept_))
    assert result.value == pytest.approx(objective(theirs), rel=1e-6)
    np.testing.assert_array_equal(result.coef.ravel() == 0, peer.coef_.ravel() == 0)
    assert (result.coef == 0).any() == (penalty is not fl.L2)


@each_loss
def test_scales_offsets_and_redundant_columns_change_nothing(loss):
    X, y = problem(loss, 300)
    awkward = np.c_[
        X * [1e-8, 1, 1e9, 1e3, 1] + [0, 1e5, 0, -1e9, 0], np.full(300, 0.1), X[:, 0] - X[:, 4]
    ]
    assert fit(awkward, y, loss).value == pytest.approx(fit(X, y, loss).value, rel=1e-8)


@pytest.mark.parametrize(
    "loss", ["huber", "pseudo_huber", "log_cosh", "mae", "mse", "gamma_log_link"]
)
@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_targets_of_any_scale(loss, scale):
    """Far beyond delta, a robust loss is the absolute error, and far within it half the square."""
    X, y = problem(fl.GammaLogLink(), 500, 8)
    like = "mae" if scale > 1 else "mse"
    plain = fit(X, y, like if "_log" not in loss and loss[0] != "m" else loss)
    result = fit(X, y * scale, loss)
    np.testing.assert_allclose(result.coef, plain.coef * (1 if "_log" in loss else scale), 1e-3)


@each_loss
@each_penalty
def test_the_methods_for_large_problems_agree_with_factoring(loss, penalty, monkeypatch):
    X, y = problem(loss, 200, 6)
    X = sparse.csr_array(X * (abs(X) > 0.5) * [1, 10, 0.1, 1, 1, 1])
    expected = fit(X.toarray(), y, loss, penalty)
    monkeypatch.setattr(_newton, "MOST_FACTORED", 0)
    if penalty and penalty.l1_ratio < 1:
        monkeypatch.setattr(_methods, "MOST_FACTORED", 0)
    monkeypatch.setattr(_working_sets, "_FIRST_SIZE", 2)
    result = fit(X, y, loss, penalty)
    assert result.value == pytest.approx(expected.value, rel=1e-6)
    np.testing.assert_array_equal(result.coef == 0, expected.coef == 0)


@pytest.mark.parametrize("loss", SMOOTH, ids=repr)
def test_a_large_fit_stops_as_near_as_a_tight_one(loss):
    objective = fl.LinearObjective(*problem(loss, 20_000, 30), loss, fl.L2(1e-4))
    result = objective.minimize()
    assert result.value == pytest.approx(
        objective.minimize(flat(result), tol=1e-11).value, rel=1e-10
    )


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array, sparse.csc_array])
def test_a_wide_lasso(convert):
    X, y = problem(fl.SquaredError(), 80, 2000)
    result = fit(convert(X), y, "mse", fl.L1(0.02))
    peer = linear_model.Lasso(0.01, tol=1e-13, max_iter=10**5).fit(X, y)
    np.testing.assert_allclose(result.coef, peer.coef_, 1e-6, 0)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("weight", [None, np.arange(1111) % 3])
def test_the_layout_changes_no_fit(dtype, weight):
    X, y = problem(fl.Huber(), 1111)
    X[:, 1] = 7
    by_rows, by_columns = (fit(X.astype(dtype, x), y, "mse", None, weight) for x in "CF")
    np.testing.assert_allclose(flat(by_columns), flat(by_rows), 1e-12)


def test_unscaled_real_data():
    X, y = datasets.load_breast_cancer(return_X_y=True)
    peer = linear_model.LogisticRegression(C=100, solver="newton-cholesky", tol=1e-12).fit(X, y)
    np.testing.assert_allclose(
        fit(X, y, "logistic", fl.L2(0.01 / len(y))).coef, peer.coef_[0], 1e-6
    )


@pytest.mark.parametrize(
    "loss", ["mse", "rmse", "huber", "mae", "epsilon_insensitive", "squared_hinge", "hinge"]
)
@pytest.mark.parametrize("is_constant", [False, True])
def test_a_perfect_fit(loss, is_constant):
    X = np.random.default_rng(0).normal(size=(50, 3))
    y = np.full(50, 0.1) if is_constant else X @ [1, 2, 3] + 4
    assert fit(X, y > 0 if "hinge" in loss else y, loss).value < 1e-9


@pytest.mark.parametrize("rows", [40, 50_000])
@pytest.mark.parametrize(
    "loss", ["logistic", "exponential", "focal", "softmax_cross_entropy", "poisson_log_link"]
)
@pytest.mark.parametrize("cause", ["separable", "one feature separates a few", "one class"])
def test_no_optimum_is_not_called_converged(cause, loss, rows):
    X, y = problem(fl.Logistic(), rows)
    penalty = fl.L2(0.1) if cause == "one class" else None
    if cause == "separable" and "poisson" not in loss:
        y = X[:, 0] > 0
    else:
        X[:, 0] = np.arange(rows) < 3
        y[: rows if penalty else 3] = 0
    named = "The intercept runs" if penalty else r"run away are \[0"
    with pytest.warns(fl.ConvergenceWarning, match=f"no optimum.*{named}"):
        result = fl.LinearObjective(X, y, loss, penalty).minimize()
    assert not result.converged
    assert np.isfinite(flat(result)).all()


@pytest.mark.parametrize("loss", ["logistic", "hinge"])
def test_too_few_iterations_warn(loss):
    with pytest.warns(fl.ConvergenceWarning, match="max_iter=2"):
        result = fl.LinearObjective(*problem(fl.Hinge()), loss).minimize(max_iter=2)
    assert (result.converged, result.n_iter) == (False, 2)
    assert result.optimality > 1e-6


@pytest.mark.parametrize(
    ("loss", "reason"), [("zero_one", "gradient is 0"), ("perceptron", "0 are always an optimum")]
)
def test_what_cannot_be_minimised_is_refused(loss, reason):
    with pytest.raises(ValueError, match=reason):
        fl.LinearObjective(*problem(fl.Hinge()), loss, fl.L2(1)).minimize()


def test_ctrl_c_interrupts_a_long_fit(request):
    # A process that was started in the background ignores the signal.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    objective = fl.LinearObjective(*problem(fl.Hinge(), 20_000, 50), "hinge")
    threading.Timer(0.3, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        objective.path(100)  # which would take a minute


@pytest.mark.parametrize("loss", [fl.Quantile(0.995), fl.Hinge()], ids=repr)
def test_weights_of_very_different_sizes(loss):
    X, y = problem(loss, 600, 60)
    arguments = X, y, loss, None, np.exp(3 * np.random.default_rng(0).normal(size=600)), False
    assert fit(*arguments).value == pytest.approx(piecewise_linear_optimum(*arguments), rel=1e-6)


def test_nearly_equal_features_without_an_intercept():
    X, y = problem(fl.Logistic(), 3000, 60)
    X = 300 + X[:, :1] + 1e-3 * X
    whitened = np.linalg.qr(X)[0]
    expected = fit(whitened, y, "logistic", fit_intercept=False).value
    assert fit(X, y, "logistic", fl.L2(1e-16), fit_intercept=False).value == pytest.approx(
        expected, rel=1e-6
    )


def test_a_very_sparse_hessian():
    X = sparse.csr_array((np.random.default_rng(0).random((400, 60)) - 0.98).clip(0) * 50)
    y = X @ np.arange(60) + np.sin(np.arange(400))
    np.testing.assert_allclose(fit(X, y, "mse").coef, fit(X.toarray(), y, "mse").coef, 1e-9)


@pytest.mark.parametrize("size", [1, 1e4])
@pytest.mark.parametrize("outlier", [50, 1e9])
def test_cauchy_finds_the_line_that_scipy_finds_from_the_truth(size, outlier):
    rng = np.random.default_rng(0)
    A, truth = np.c_[rng.normal(size=(300, 4)), np.ones(300)], size * rng.normal(size=5)
    y = A @ truth + rng.normal(size=300) + outlier * (rng.random(300) < 0.25)
    peer = optimize.least_squares(
        lambda w: A @ w - y, truth, lambda w: A, loss="cauchy", xtol=1e-15, ftol=1e-15, gtol=1e-15
    )
    np.testing.assert_allclose(flat(fit(A[:, :-1], y, fl.Cauchy())), peer.x, 0, 1e-5)
