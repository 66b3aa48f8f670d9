"""The scikit-learn estimators."""

import base64
import pickle
import zlib

import numpy as np
import pytest
from sklearn import datasets, exceptions, linear_model
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

import fusedloss as fl
from fusedloss.adapters.sklearn import (
    LinearClassifier,
    LinearClassifierCV,
    LinearRegressor,
    LinearRegressorCV,
)
from linear_problems import problem

IRIS, NAMES = datasets.load_iris(return_X_y=True), np.array(["setosa", "versicolor", "virginica"])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks(
    [
        LinearRegressor(),
        LinearRegressor(fl.Huber(), fl.ElasticNet(0.01)),
        LinearRegressor("mae", fl.L2(0.01)),
        LinearRegressorCV(),
        LinearRegressorCV(penalty=fl.L1(1), strengths=4, cv=3),
        LinearClassifier(),
        LinearClassifier("hinge", fl.L2(0.01)),
        LinearClassifier("softmax_cross_entropy", fl.L1(0.01)),
        LinearClassifierCV(),
    ]
)
def test_the_checks_of_scikit_learn(estimator, check):
    check(estimator)


@pytest.mark.parametrize("class_weight", [None, "balanced"])
@pytest.mark.parametrize("rows", [np.s_[30:], np.s_[60:]], ids=["three classes", "two classes"])
def test_it_predicts_as_logistic_regression(rows, class_weight):
    X, y = IRIS[0][rows], NAMES[IRIS[1][rows]]
    ours = LinearClassifier(penalty=fl.L2(1 / len(y)), class_weight=class_weight).fit(X, y)
    theirs = linear_model.LogisticRegression(
        solver="newton-cg", tol=1e-12, class_weight=class_weight
    ).fit(X, y)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), 1e-6)
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))


def test_a_binary_loss_fits_each_class_against_the_rest():
    estimator = LinearClassifier("squared_hinge", fl.L2(0.01))
    expected = OneVsRestClassifier(estimator).fit(*IRIS).decision_function(IRIS[0])
    np.testing.assert_allclose(estimator.fit(*IRIS).decision_function(IRIS[0]), expected)
    assert not hasattr(LinearClassifier("hinge"), "predict_proba")


def test_predictions_are_on_the_scale_of_the_targets():
    X, y = problem(fl.PoissonLogLink())
    expected = (
        linear_model.PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-12)
        .fit(X, y)
        .predict(X)
    )
    np.testing.assert_allclose(
        LinearRegressor("poisson_log_link").fit(X, y).predict(X), expected, 1e-8
    )
    quantiles = LinearRegressor(fl.Quantile([0.1, 0.9])).fit(X, y).predict(X)
    np.testing.assert_allclose((y[:, None] < quantiles).mean(axis=0), [0.1, 0.9], atol=0.05)


def test_cross_validation_picks_what_a_grid_search_does():
    X, y = problem(fl.SquaredError(), 60, 20)
    strengths, cv, groups = np.geomspace(3, 0.003, 7), GroupKFold(3), np.arange(60) % 6
    ours = LinearRegressorCV(penalty=fl.L1(1), strengths=strengths, cv=cv).fit(X, y, groups=groups)
    search = GridSearchCV(
        linear_model.Lasso(tol=1e-12),
        {"alpha": strengths / 2},
        scoring="neg_mean_squared_error",
        cv=cv,
        return_train_score=True,
    ).fit(X, y, groups=groups)
    np.testing.assert_allclose(ours.validation_cost_, -search.cv_results_["mean_test_score"], 1e-8)
    np.testing.assert_allclose(ours.train_cost_, -search.cv_results_["mean_train_score"], 1e-8)
    np.testing.assert_allclose(ours.coef_, search.best_estimator_.coef_, 1e-8)


def test_warnings_and_errors():
    with pytest.warns(exceptions.ConvergenceWarning, match="no optimum"):
        assert not LinearClassifier().fit(*IRIS).converged_
    with pytest.raises(ValueError, match="use LinearClassifier"):
        LinearRegressor("hinge").fit(*IRIS)
    with pytest.raises(ValueError, match="use LinearRegressor"):
        LinearClassifier("mse").fit(*IRIS)


def example():
    return LinearClassifierCV(fl.Focal(), fl.ElasticNet(1), strengths=[0.1, 0.01]).fit(*IRIS)


# example(), as the first release that had estimators stored it.
STORED = """
eNqFU11IFFEUnv1D2zSkJCQSi1AsaJ8qisQxthpociGxKMHG6+zdnanZmW3m7uauhIU/KdweyiOo9BD1JJUYtII+tP6ASPQQ
RA9CD9lLLxWCUm/VnRldI4zOw71zzz3n+75zzp3b/qE5H+cYrY6lLBzVDMsKoShKEmxaIeu6hpGph7BF1AQihmkB3Xle1Zkz
rCHLUmMqNsOXYBAO3oFbUEtLZNst3cRqXCEQoV45DWKAlsZUIqk6w5RxkkA/9ds8QMs2Oe0FM1fgrCEjjSEKDa4wLtIHTUCL
E6hDUhkCNK55aFES60gjGaC7NiFcn2qjBM8wHUSVI5jYUPyKCyXwH90PB3KbRUysx4liQSvUCvzUiG2jAt+TXRbGyzsx9RFD
A6F+YuHHo9zXe3SHLsUwIikTW6waCUQ/LXYKZmegu/VUIpkJSbJh4lAixZQg00RMYolkYtnQGVtKtuXQgBMJtEiPuiGDIHK9
EPa0w10mrFb0iL5eUCppIEoySWyneNXjMNDv3vqopw4ikci5X8ycReQItA+EK9Y7xnnWd+/6DuyaBuwmSaCU0mChcHbcq1TZ
5Mr+DWovO9RQb+wPQuXQVnRlo07DpvjO8nFhOdvDOzTbiYlYc2TDIv9CP8ZyF5eOTL4Yy/GHpap9F7qfurllaaSpUURU4/8A
g0/mszXzOf7i8I0rn9AzF6AwUgkKY2Rtdh4Om1cRDbJBpLEZx1GJPcOAbODYViQ+0d/n0LRttLSlerEjPjPMa10j9MPCap77
y17mT7zac+pLvu3d88uz3XP82FLr59fTb/P1uaGqN7MPC/Fd76+GafMqfz88kH7c8s2VHSz8G1uKcSuumD69VtfcGGxoOnqt
/8FPrmFlQjrw/WTljA2Rag/9Bp7Gei8=
"""


def test_a_stored_estimator_opens():
    stored = pickle.loads(zlib.decompress(base64.b64decode(STORED)))
    assert stored.get_params() == example().get_params()
    np.testing.assert_allclose(
        stored.predict_proba(IRIS[0]), example().predict_proba(IRIS[0]), 1e-4
    )
