"""`Regressor` and `Classifier` of XGBoost and LightGBM."""

import pickle

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from scipy import sparse
from sklearn import metrics
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

import fusedloss as fl
from boosters import QUIET, signal
from fusedloss.adapters import lightgbm, xgboost
from fusedloss.adapters.sklearn import LinearClassifier, as_loss, scorer

X, SIGNAL = signal(1500)
NOISY = SIGNAL + np.random.default_rng(1).normal(size=1500) / 2
WEIGHT = np.random.default_rng(2).uniform(0.2, 3, 1500)
NAMES = np.array(["low", "middle", "high"])[np.digitize(NOISY, [-0.6, 0.5])]
TRAIN, TEST = np.s_[:1000], np.s_[1000:]
each_host = pytest.mark.parametrize("host", [xgboost, lightgbm], ids=["xgboost", "lightgbm"])


@parametrize_with_checks(
    [
        estimator
        for host in (xgboost, lightgbm)
        for estimator in (
            host.Regressor(num_boost_round=20),
            host.Regressor("huber", num_boost_round=20),
            host.Classifier(num_boost_round=20),
            host.Classifier("focal", num_boost_round=20),
        )
    ],
)
def test_the_checks_of_scikit_learn(estimator, check):
    check(estimator)


@each_host
@pytest.mark.parametrize("y", [NAMES, NAMES == "low"], ids=["three", "two"])
def test_a_classifier_equals_the_hosts_own(host, y):
    ours = host.Classifier(num_boost_round=15).fit(X, y, WEIGHT)
    theirs = (
        xgb.XGBClassifier(n_estimators=15)
        if host is xgboost
        else lgb.LGBMClassifier(n_estimators=15, **QUIET)
    )
    classes, labels = np.unique(y, return_inverse=True)
    theirs.fit(X, labels, sample_weight=WEIGHT)
    ours = pickle.loads(pickle.dumps(ours))
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), 0, 1e-5)
    np.testing.assert_array_equal(ours.predict(X), classes[theirs.predict(X)])


@each_host
def test_a_regressor_keeps_the_start_and_the_link(host):
    far = host.Regressor(fl.LogCosh(), num_boost_round=30).fit(X[TRAIN], 1e4 + NOISY[TRAIN])
    assert np.abs(far.predict(X[TEST]) - 1e4 - SIGNAL[TEST]).mean() < 0.4
    counts = np.random.default_rng(0).poisson(50 * np.exp(SIGNAL / 2))
    means = host.Regressor("poisson_log_link").fit(X, counts).predict(X)
    assert np.median(means / np.exp(SIGNAL / 2)) == pytest.approx(50, rel=0.03)
    bands = host.Regressor(fl.Quantile([0.2, 0.8]), num_boost_round=30).fit(X, NOISY).predict(X)
    np.testing.assert_allclose((NOISY[:, None] < bands).mean(axis=0), [0.2, 0.8], 0, 0.05)


@each_host
@pytest.mark.parametrize("loss", [None, "multiclass_hinge", "huber"])
def test_early_stopping_keeps_the_best_round(host, loss):
    kind, y = (host.Regressor, NOISY) if loss == "huber" else (host.Classifier, NAMES)
    watched = [(X[TEST], y[TEST], WEIGHT[TEST])]
    model = kind(loss, num_boost_round=2000).fit(X[TRAIN], y[TRAIN], None, watched, 5)
    (costs,) = model.evals_result_["valid_0"].values()
    assert model.n_rounds_ == np.argmin(costs) + 1 == len(costs) - 5
    assert -scorer(model.loss_)(model, *watched[0]) == pytest.approx(min(costs), rel=1e-5)


@each_host
def test_categories_go_by_their_names(host):
    shops = np.array(list("abcdef"))[np.arange(1500) % 6]
    y = 5.0 * np.isin(shops, ["a", "d"]) + NOISY
    frame = pd.DataFrame({"shop": pd.Categorical(shops), "x": X[:, 1]})
    recoded = frame.assign(shop=frame.shop.cat.reorder_categories(list("fedcba")))
    model = host.Regressor("huber", num_boost_round=40).fit(frame, y, eval_set=[(recoded, y)])
    assert metrics.r2_score(y, model.predict(frame)) > 0.8
    np.testing.assert_array_equal(model.predict(recoded), model.predict(frame))
    cost = model.evals_result_["valid_0"]["huber"][-1]
    assert cost == pytest.approx(fl.Huber()(y, model.predict(frame)), rel=1e-5)


@each_host
@pytest.mark.parametrize("form", [sparse.csc_array, np.array])
def test_sparse_features_are_their_dense_twin(host, form):
    dense = np.where(X > 0.3, X, 0) - np.where(X < -0.3, 1, 0)
    model = host.Regressor("huber", num_boost_round=20).fit(form(dense), NOISY)
    np.testing.assert_allclose(model.predict(sparse.csr_matrix(dense)), model.predict(dense))
    assert metrics.r2_score(NOISY, model.predict(dense)) > 0.5


@each_host
def test_a_search_over_losses_and_parameters(host):
    y = NOISY + 1e3 * (np.arange(1500) % 20 == 0)
    grid = {"loss": ["mse", fl.Huber()], "params__max_depth": [1, 4]}
    search = GridSearchCV(host.Regressor(num_boost_round=30), grid, scoring=scorer("mae"), cv=2)
    assert search.fit(X, y).best_params_ == {"loss": fl.Huber(), "params__max_depth": 4}


@each_host
def test_importances_single_out_the_features_that_matter(host):
    model = host.Regressor("huber", num_boost_round=20).fit(X, X[:, 1] - 2 * X[:, 3])
    np.testing.assert_allclose(model.feature_importances_, [0, 0.2, 0, 0.8], 0, 0.07)


@each_host
def test_a_class_of_no_weight_keeps_its_column(host):
    model = host.Classifier(num_boost_round=5).fit(X, NAMES, NAMES != "middle", [(X, NAMES)])
    assert model.classes_.tolist() == ["high", "low", "middle"]
    assert model.predict_proba(X)[:, 2].max() < 1e-3


@pytest.mark.parametrize("ignored", [0, -1])
def test_no_estimator_ignores_a_class_by_its_place(ignored):
    loss = fl.SoftmaxCrossEntropy(ignore_index=ignored)
    for estimator in (
        xgboost.Classifier(loss),
        LinearClassifier(loss),
        HistGradientBoostingClassifier(loss=as_loss(loss)),
    ):
        with pytest.raises(ValueError, match=f"cannot take ignore_index={ignored}"):
            estimator.fit(X, np.array([-1, 1, 2])[np.arange(1500) % 3])


@each_host
def test_parameters_that_would_mislead_are_refused(host):
    name, dart = (
        ("n_estimators", {"booster": "dart"})
        if host is xgboost
        else ("class_weight", {"boosting": "dart"})
    )
    with pytest.raises(ValueError, match=f"cannot set {name}"):
        host.Regressor(params={name: 5}).fit(X, NOISY)
    with pytest.raises(ValueError, match="early_stopping_rounds cannot be had"):
        host.Regressor(params=dart).fit(X, NOISY, None, [(X, NOISY)], 3)


@each_host
def test_what_is_refused(host):
    for kind, loss, y, options, reason in [
        (host.Regressor, "logistic", NOISY, {}, "use Classifier"),
        (host.Classifier, "huber", NAMES, {}, "use Regressor"),
        (host.Classifier, "focal", NAMES, {}, "y has 3 classes"),
        (host.Regressor, "mse", NOISY, {"early_stopping_rounds": 3}, "needs an eval_set"),
        (host.Classifier, None, NAMES, {"eval_set": [(X[:1], ["odd"])]}, r"\[0\] is odd"),
    ]:
        with pytest.raises(ValueError, match=reason):
            kind(loss).fit(X, y, **options)
    assert not hasattr(host.Classifier("hinge"), "predict_proba")
