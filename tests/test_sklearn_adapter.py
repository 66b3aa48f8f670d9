"""`scorer` and `accelerate`."""

import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn import config_context, ensemble, linear_model, metrics, svm
from sklearn._loss import loss as private
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from threadpoolctl import threadpool_limits

import fusedloss as fl
from boosters import signal
from fusedloss.adapters.sklearn import accelerate, as_loss, scorer

X, SIGNAL = signal(600)
Y = np.exp(SIGNAL + np.random.default_rng(1).normal(size=600) / 2)
NAMES = np.array(["low", "mid", "high"])[np.digitize(Y, [0.5, 2])]
TWO = np.where(Y > 1, "yes", "no")
WEIGHT = 1 + np.arange(600) % 3
HINGE = metrics.make_scorer(
    metrics.hinge_loss, response_method="decision_function", greater_is_better=False
)


@pytest.mark.parametrize(
    ("loss", "theirs", "estimator", "y"),
    [
        ("rmse", "neg_root_mean_squared_error", linear_model.Ridge(), Y),
        (
            "tweedie_deviance:power=1",
            "neg_mean_poisson_deviance",
            linear_model.PoissonRegressor(),
            Y,
        ),
        ("logistic", "neg_log_loss", linear_model.LogisticRegression(), TWO),
        ("binary_cross_entropy", "neg_log_loss", linear_model.LogisticRegression(), TWO),
        (
            "softmax_cross_entropy",
            "neg_log_loss",
            ensemble.ExtraTreesClassifier(5, random_state=0),
            NAMES,
        ),
        ("hinge", HINGE, svm.LinearSVC(), TWO),
        ("multiclass_hinge", HINGE, svm.LinearSVC(), TWO),
        ("multiclass_hinge", HINGE, svm.LinearSVC(), NAMES),
    ],
    ids=range(8),
)
def test_scorers_equal_those_of_scikit_learn(loss, theirs, estimator, y):
    ours = pickle.loads(pickle.dumps(scorer(loss)))
    np.testing.assert_allclose(
        *(cross_val_score(estimator, X, y, scoring=x, cv=2) for x in (ours, theirs)), 1e-12
    )


def test_scorers_in_a_weighted_search():
    scoring = {"ours": scorer("zero_one"), "theirs": "accuracy"}
    search = GridSearchCV(
        linear_model.LogisticRegression(), {"C": [0.01, 1]}, scoring=scoring, refit="ours"
    )
    results = search.fit(X, NAMES, sample_weight=WEIGHT).cv_results_
    np.testing.assert_allclose(results["mean_test_ours"], results["mean_test_theirs"] - 1)


def test_weights_are_routed_to_a_scorer_that_asks_for_them():
    with config_context(enable_metadata_routing=True):
        model = linear_model.Ridge().set_fit_request(sample_weight=False)

        def scores(scoring):
            return cross_val_score(model, X, Y, scoring=scoring, params={"sample_weight": WEIGHT})

        ours, theirs = scorer("mae"), metrics.get_scorer("neg_mean_absolute_error")
        with pytest.raises(ValueError, match="not explicitly set as requested"):
            scores(ours)
        ours, theirs = (x.set_score_request(sample_weight=True) for x in (ours, theirs))
        np.testing.assert_allclose(scores(pickle.loads(pickle.dumps(ours))), scores(theirs))


@pytest.mark.parametrize(
    ("loss", "y"),
    [("logistic", TWO), ("binary_cross_entropy", TWO), ("categorical_cross_entropy", NAMES)],
    ids=range(3),
)
def test_a_scorer_clips_a_certain_mistake(loss, y):
    model = ensemble.ExtraTreesClassifier(1, random_state=0).fit(X[:300], y[:300])
    expected = -metrics.log_loss(y, model.predict_proba(X))
    assert scorer(loss)(model, X, y) == pytest.approx(expected, rel=1e-9)


def test_a_scorer_converts_or_refuses():
    model = linear_model.PoissonRegressor().fit(X, Y)
    assert scorer("poisson_log_link")(model, X, Y) == pytest.approx(
        -fl.PoissonLogLink()(Y, X @ model.coef_ + model.intercept_)
    )
    machine = svm.LinearSVC().fit(X, NAMES)
    for loss, estimator, y, message in [
        ("softmax_cross_entropy", machine, NAMES, "needs predict_proba"),
        ("hinge", machine, NAMES, "has 3 classes"),
        ("multiclass_hinge", machine, TWO, "classes are"),
        ("mse", machine, Y, "scores a regressor"),
        ("poisson_log_link", linear_model.Ridge().fit(X, SIGNAL), Y, "must be > 0"),
    ]:
        with pytest.raises(ValueError, match=message):
            scorer(loss)(estimator, X, y)


@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        (linear_model.LogisticRegression(), TWO),
        (linear_model.LogisticRegression(solver="newton-cg"), NAMES),
        (linear_model.TweedieRegressor(power=1.3, solver="newton-cholesky"), Y),
        (ensemble.HistGradientBoostingClassifier(max_iter=5), NAMES),
        (ensemble.HistGradientBoostingRegressor(loss="gamma", max_iter=5), Y),
        (ensemble.GradientBoostingRegressor(loss="huber", n_estimators=5, random_state=0), Y),
    ],
    ids=range(6),
)
def test_accelerated_fits_are_the_same_and_keep_nothing_of_ours(estimator, y):
    before = dict(vars(private.BaseLoss))
    with threadpool_limits(2), accelerate() as usage:
        with accelerate():
            pass
        fast = clone(estimator).fit(X, y, sample_weight=WEIGHT)
        assert b"fusedloss" not in pickle.dumps(fast)
    assert usage.calls > 0 == usage.passed_on
    assert dict(vars(private.BaseLoss)) == before
    method = "predict" if y is Y else "predict_proba"
    np.testing.assert_allclose(
        getattr(fast, method)(X),
        getattr(estimator.fit(X, y, sample_weight=WEIGHT), method)(X),
        1e-6,
    )


def test_accelerate_keeps_nan_and_restores_after_an_error():
    with pytest.raises(KeyError), accelerate() as usage:  # noqa: PT012
        assert np.isnan(private.HalfBinomialLoss().loss(np.ones(1), np.full(1, np.nan)))
        raise KeyError
    assert usage.passed_on == 1
    assert "closs" not in vars(private.BaseLoss)


def test_another_private_api_is_refused(monkeypatch):
    monkeypatch.setattr(private.BaseLoss, "gradient", lambda self, y, raw: None)
    with (
        pytest.raises(RuntimeError, match=r"BaseLoss\.gradient takes other arguments"),
        accelerate(),
    ):
        pass
    with pytest.raises(RuntimeError, match="private losses of scikit-learn"):
        as_loss("huber")


def test_the_loss_tests_of_scikit_learn_pass_on_our_kernels(tmp_path):
    """None is excluded. Those that it skips are of array libraries other than NumPy."""
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "accelerated_suite",
        "-p",
        "no:cacheprovider",
        "--pyargs",
        "sklearn._loss.tests.test_loss",
    ]
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join([str(Path(__file__).parent), os.getenv("PYTHONPATH", "")]),
        "SKLEARN_RUN_FLOAT32_TESTS": "1",
    }
    run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-3000:]
    calls, passed_on = map(int, re.search(r"kernels: (\d+), passed on: (\d+)", run.stdout).groups())
    assert calls > max(2000, 10 * passed_on)
