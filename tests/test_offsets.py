"""Offsets and penalty factors, against statsmodels and against problems that equal them."""

import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn import linear_model, metrics
from statsmodels.genmod import families
from statsmodels.genmod.generalized_linear_model import GLM

import fusedloss as fl
from fusedloss.adapters.sklearn import LinearClassifier, LinearRegressor, LinearRegressorCV
from fusedloss.linear import _methods, _newton
from linear_problems import PENALTIES, PIECEWISE_LINEAR, SMOOTH, flat, problem

pytestmark = pytest.mark.filterwarnings("error::fusedloss.ConvergenceWarning")
each_loss = pytest.mark.parametrize("loss", SMOOTH + PIECEWISE_LINEAR, ids=repr)
OFFSET = np.random.default_rng(5).normal(size=120) + 3


@each_loss
def test_an_offset_is_a_column_whose_coefficient_is_known(loss):
    X, y = problem(loss)
    plain = fl.LinearObjective(X, y, loss)
    known = np.cos(np.arange(plain.n_params)).reshape(-1, 6)
    offset, known = (np.c_[X, np.ones(120)] @ known.T).squeeze(), known.ravel()
    w = np.sin(np.arange(plain.n_params)) / 3
    for library in fl, fl.reference:
        objective = pickle.loads(pickle.dumps(library.LinearObjective(X, y, loss, offset=offset)))
        for call in (
            lambda f, w: np.append(*f.value_and_grad(w)),
            lambda f, w: f.hessp(w, known),
            lambda f, w: f.hessian(w),
        ):
            np.testing.assert_allclose(call(objective, w), call(plain, w + known), 1e-10, 1e-13)
    fit = fl.LinearObjective(X, y, loss, offset=offset).minimize()
    assert fit.value == pytest.approx(plain.minimize().value, rel=1e-8)


@pytest.mark.parametrize("loss", PIECEWISE_LINEAR, ids=repr)
def test_the_dual_takes_offsets_and_factors(loss, monkeypatch):
    X, y = problem(loss)
    offset = np.c_[OFFSET, -OFFSET / 3, 0 * OFFSET] if loss._traits.classes else OFFSET
    objective = fl.LinearObjective(X, y, loss, fl.L2(0.05, [1, 2, 0.5, 9, 1]), offset=offset)
    expected = objective.minimize().value
    monkeypatch.setattr(_methods, "MOST_FACTORED", 0)
    assert objective.minimize().value == pytest.approx(expected, rel=2e-6)


@pytest.mark.parametrize(
    ("loss", "family"),
    [(fl.PoissonLogLink(), families.Poisson()), (fl.Logistic(), families.Binomial())],
    ids=["Poisson", "binomial"],
)
def test_statsmodels_agrees(loss, family):
    X, y = problem(loss)
    model = GLM(y, np.c_[X, np.ones(120)], family, offset=OFFSET)
    theirs = model.fit(tol=1e-13)
    fit = fl.LinearObjective(X, y, loss, offset=OFFSET).minimize()
    np.testing.assert_allclose(flat(fit), theirs.params, 1e-7)
    if loss._traits.has_labels:
        for own in loss, "softmax_cross_entropy":
            chances = LinearClassifier(own).fit(X, y, offset=OFFSET).predict_proba(X, OFFSET)
            np.testing.assert_allclose(chances[:, 1], theirs.mu, 1e-6)
    else:
        for ours in LinearRegressor(loss), LinearRegressorCV(loss, strengths=[1e-12], cv=2):
            np.testing.assert_allclose(ours.fit(X, y, offset=OFFSET).predict(X, OFFSET), theirs.mu)
            explained = 1 - theirs.deviance / theirs.null_deviance
            assert ours.score(X, y, offset=OFFSET) == pytest.approx(explained)


def test_the_score_of_a_glm_is_that_of_scikit_learn():
    X, y = problem(fl.GammaLogLink())
    ours = LinearRegressor("gamma_log_link", fl.L2(0.1)).fit(X, y)
    theirs = linear_model.GammaRegressor(alpha=0.1, solver="newton-cholesky", tol=1e-12).fit(X, y)
    assert ours.score(X, y, OFFSET**2) == pytest.approx(theirs.score(X, y, OFFSET**2))
    assert ours.score(X, y) != pytest.approx(metrics.r2_score(y, ours.predict(X)))


@each_loss
@pytest.mark.parametrize("penalty", PENALTIES[1:3], ids=repr)
@pytest.mark.parametrize("most_factored", [0, 1500])
def test_a_factor_is_a_unit_of_its_column(loss, penalty, most_factored, monkeypatch):
    X, y = problem(loss)
    factors = np.array([0, 0.25, 1, 4, 9])
    units = np.maximum(factors, 1e-20) ** (1 if penalty.l1_ratio else 0.5)
    expected = fl.LinearObjective(X / units, y, loss, penalty).minimize()
    monkeypatch.setattr(_newton, "MOST_FACTORED", most_factored)
    weighted = type(penalty)(penalty.strength, factors)
    fit = fl.LinearObjective(sparse.csr_array(X), y, loss, weighted).minimize()
    assert fit.value == pytest.approx(expected.value, rel=1e-7)
    objective, reference = (x.LinearObjective(X, y, loss, weighted) for x in (fl, fl.reference))
    w = np.sin(1 + np.arange(objective.n_params))
    np.testing.assert_allclose(objective.value_and_grad(w)[1], reference.value_and_grad(w)[1])
    np.testing.assert_allclose(objective.hessian(w) @ w, objective.hessp(w, w), 1e-10, 1e-14)


@pytest.mark.parametrize(
    ("loss", "options", "message"),
    [
        ("mse", {"offset": OFFSET[:9]}, r"offset has shape \(9,\) but X has 120"),
        ("mse", {"offset": np.r_[OFFSET[1:], -np.inf]}, r"offset\[119\] is -inf"),
        ("softmax_cross_entropy", {"offset": OFFSET}, r"the scores', \(120, 2\)"),
        ("poisson_log_link", {"offset": 365 * OFFSET}, "give its logarithm"),
        ("mse", {"penalty": fl.L2(1, [1, 2])}, "2 factors, but X has 5 columns"),
    ],
)
def test_bad_input(loss, options, message):
    with pytest.raises(ValueError, match=message):
        fl.LinearObjective(*problem(fl.Logistic()), loss, **options).minimize()
