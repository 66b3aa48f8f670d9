"""The solvers for wide and sparse data, against liblinear, libsvm and HiGHS."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import linear_model, preprocessing, svm

import fusedloss as fl
from exact_solvers import piecewise_linear_optimum
from fusedloss.linear import _dual, _methods
from linear_problems import flat, problem

pytestmark = pytest.mark.filterwarnings("error::fusedloss.ConvergenceWarning")
RNG = np.random.default_rng(0)
ROWS, WORDS = 300, 4500
X = preprocessing.normalize(
    sparse.csr_matrix(
        (np.ones(ROWS * 40), (np.arange(ROWS).repeat(40), RNG.zipf(1.1, ROWS * 40) % WORDS)),
        (ROWS, WORDS),
    )
)
SCORES = X @ RNG.normal(size=WORDS) * 3 + RNG.normal(size=ROWS)
LABELS = 1 * (np.median(SCORES) < SCORES)
CLASSES = np.digitize(SCORES, np.quantile(SCORES, [0.3, 0.6]))
WEIGHT = np.arange(ROWS) % 4 / 1.5
LIBLINEAR = {"fit_intercept": False, "tol": 1e-9, "max_iter": 10**5}
C = 5


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_array, lambda X: X.toarray()])
@pytest.mark.parametrize(
    ("loss", "penalty", "y", "peer"),
    [
        ("hinge", fl.L2, LABELS, svm.SVC(C=C, kernel="linear", tol=1e-9)),
        ("hinge", fl.L2, LABELS, svm.LinearSVC(C=C, loss="hinge", **LIBLINEAR)),
        ("epsilon_insensitive", fl.L2, SCORES, svm.SVR(C=C, kernel="linear", tol=1e-9)),
        ("squared_hinge", fl.L1, LABELS, svm.LinearSVC(C=C, penalty="l1", **LIBLINEAR)),
        ("mse", fl.L1, SCORES, linear_model.Lasso(0.5 / C / ROWS, tol=1e-10, max_iter=10**5)),
    ],
    ids=["libsvm", "liblinear", "regression", "L1", "lasso"],
)
def test_the_optimum_of_a_peer(form, loss, penalty, y, peer):
    has_intercept = getattr(peer, "fit_intercept", True)
    objective = fl.LinearObjective(form(X), y, loss, penalty(1 / C / ROWS), WEIGHT, has_intercept)
    fit = objective.minimize()
    if not hasattr(peer, "coef_"):
        peer.fit(X[WEIGHT > 0], y[WEIGHT > 0], WEIGHT[WEIGHT > 0])
    coef = peer.coef_.toarray() if sparse.issparse(peer.coef_) else peer.coef_
    theirs = objective(flat(fit._replace(coef=coef, intercept=peer.intercept_), has_intercept))
    assert fit.value == pytest.approx(theirs, rel=2e-6)


def test_the_multiclass_hinge_of_liblinear():
    peer = svm.LinearSVC(multi_class="crammer_singer", **LIBLINEAR).fit(X, CLASSES)
    objective = fl.LinearObjective(X, CLASSES, "multiclass_hinge", fl.L2(1 / ROWS), None, False)
    assert objective.minimize().value == pytest.approx(objective(peer.coef_.ravel()), rel=2e-6)


@pytest.mark.parametrize("loss", [fl.Hinge(), fl.Quantile(0.8), fl.MulticlassHinge()], ids=repr)
def test_a_wide_linear_programme(loss):
    arguments = *problem(loss, 30, 400), loss, fl.L1(0.03), WEIGHT[:30], True
    fit = fl.LinearObjective(*arguments).minimize()
    assert fit.value == pytest.approx(piecewise_linear_optimum(*arguments), rel=1e-7)
    assert 0 < np.count_nonzero(fit.coef) < 70


def test_a_strong_l1_penalty_serves_past_the_limit_and_none_is_refused():
    assert fl.LinearObjective(X, LABELS, "hinge", fl.L1(0.003)).minimize().coef.any()
    with pytest.raises(ValueError, match="at most 4,000 parameters"):
        fl.LinearObjective(X, LABELS, "hinge").minimize()


@pytest.mark.parametrize("factor", [0, 1])
@pytest.mark.parametrize("loss", ["hinge", "mae"])
def test_text_beside_unscaled_columns(loss, factor, monkeypatch):
    numbers = np.c_[2000 + (SCORES + np.arange(ROWS) % 9).round(), 1e5 * WEIGHT]
    words = X[:, np.flatnonzero(X.getnnz(axis=0) > 2)]
    penalty = fl.L2(0.003, [1] * words.shape[1] + [factor] * 2)
    objective = fl.LinearObjective(sparse.hstack([words, numbers]), LABELS, loss, penalty)
    with monkeypatch.context() as patch:
        patch.setattr(_methods, "MOST_FACTORED", 0)
        fit = objective.minimize()
    monkeypatch.setattr(_dual, "solve", lambda *_: None)
    assert fit.value == pytest.approx(objective.minimize().value, rel=2e-6)


def test_too_few_passes_warn():
    with pytest.warns(fl.ConvergenceWarning, match="max_iter=1 "):
        fl.LinearObjective(X, SCORES, "mae", fl.L2(1e-7)).minimize(max_iter=1)


@pytest.mark.parametrize("loss", ["hinge", "multiclass_hinge"])
def test_a_hard_margin_keeps_its_digits_under_any_weak_penalty(loss):
    rng = np.random.default_rng(0)
    wide, labels = rng.normal(size=(60, 4100)), np.arange(60) % (2 if loss == "hinge" else 3)
    fits = [fl.LinearObjective(wide, labels, loss, fl.L2(x)).minimize() for x in (1, 1e-4, 1e-9)]
    for fit in fits:
        assert fit.converged
        np.testing.assert_allclose(fit.coef, fits[0].coef, 0, 1e-7)
    if loss == "hinge":
        theirs = svm.SVC(kernel="linear", C=1e6, tol=1e-9).fit(wide, labels)
        np.testing.assert_allclose(fits[2].coef, theirs.coef_[0], 0, 1e-7)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_unscaled_wide_data_under_a_weak_ridge(form):
    rng = np.random.default_rng(0)
    plain, labels = rng.normal(size=(60, 4100)), np.arange(60) % 2
    fit = fl.LinearObjective(form(1e3 * plain), labels, "squared_hinge", fl.L2(1e-6)).minimize()
    theirs = svm.SVC(kernel="linear", C=1e6, tol=1e-9).fit(plain, labels)
    assert fit.converged
    np.testing.assert_allclose(1e3 * fit.coef, theirs.coef_[0], 0, 1e-5)

    mixed = plain * 10 ** rng.uniform(0, 4, 4100)
    fit = fl.LinearObjective(form(mixed), plain[:, 0], "mse", fl.L2(0.01)).minimize()
    theirs = linear_model.Ridge(0.3, solver="svd").fit(mixed, plain[:, 0])
    assert fit.converged
    np.testing.assert_allclose(fit.coef, theirs.coef_, 0, 1e-4 * abs(theirs.coef_).max())
