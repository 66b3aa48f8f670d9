"""XGBoost, LightGBM and HistGradientBoosting train on our losses."""

import json
import pickle
import subprocess
import sys

import lightgbm as lgb
import numpy as np
import pytest
import xgboost as xgb
from scipy import special
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

import fusedloss as fl
from boosters import CLASSES, NOISE, QUIET, SIGNAL, TEST, TRAIN, TRAINERS, WEIGHT, X
from fusedloss.adapters import lightgbm, sklearn, xgboost

each_host = pytest.mark.parametrize("host", TRAINERS)
each_booster = pytest.mark.parametrize("host", ["xgboost", "lightgbm"])


@pytest.mark.parametrize(
    ("host", "loss", "built_in"),
    [
        ("xgboost", "mse", {"objective": "reg:squarederror"}),
        ("xgboost", "logistic", {"objective": "binary:logistic"}),
        ("xgboost", "softmax_cross_entropy", {"objective": "multi:softprob", "num_class": 3}),
        ("lightgbm", "mse", {"objective": "l2"}),
        ("lightgbm", "logistic", {"objective": "binary"}),
        ("lightgbm", "softmax_cross_entropy", {"objective": "multiclass", "num_class": 3}),
    ],
)
def test_predictions_equal_the_built_in_objectives(host, loss, built_in):
    y = {"mse": SIGNAL + 10 + NOISE, "logistic": CLASSES == 0}.get(loss, CLASSES)
    ours, theirs = (TRAINERS[host](x, X, y, WEIGHT, 20)(X) for x in (loss, built_in))
    if ours.ndim > 1:
        ours, theirs = special.softmax(ours, 1), special.softmax(theirs, 1)
    np.testing.assert_allclose(ours, theirs, 0, 1e-4)


FOUR = np.array([[0.0], [0], [1], [1]])
PLAIN = {
    "xgboost": {"eta": 0.1, "lambda": 0, "min_child_weight": 0},
    "lightgbm": {"learning_rate": 0.1, "min_data_in_leaf": 1, "min_data_in_bin": 1},
}


@each_booster
@pytest.mark.parametrize("params", ["default", "plain"])
def test_one_leaf_predicts_the_weighted_mean(host, params):
    predict = TRAINERS[host](
        "mse", FOUR[:2], [0, 4], [3, 1], 5, **(PLAIN[host] if params == "plain" else {})
    )
    np.testing.assert_allclose(predict(FOUR), 1, 1e-6)


@each_booster
def test_the_start_and_the_curvature(host):
    first_round = TRAINERS[host]("mse", FOUR, [100, 100, 110, 110], None, 1, **PLAIN[host])
    np.testing.assert_allclose(first_round(FOUR), [104.5, 104.5, 105.5, 105.5], 1e-6)
    np.testing.assert_allclose(
        TRAINERS[host]("mae", FOUR, [1, 1, 9, 9], **PLAIN[host])(FOUR), [1, 1, 9, 9], 0, 0.01
    )


LOADER = """
import json, sys
sys.modules["fusedloss"] = None
import lightgbm, numpy, xgboost
X = numpy.load("X.npy")
data = xgboost.DMatrix(X)
predictions = [xgboost.Booster(model_file=f"{k}.json").predict(data) for k in range(3)]
predictions += [lightgbm.Booster(model_file=f"{k}.txt").predict(X) for k in range(3)]
print(json.dumps([p.tolist() for p in predictions]))
"""


def test_saved_boosters_need_nothing_of_ours(tmp_path):
    jobs = [
        ("log_cosh", SIGNAL + 100),
        ("softmax_cross_entropy", CLASSES),
        (fl.Quantile([0.1, 0.9]), SIGNAL + 100),
    ]
    of_xgboost = [xgboost.train(loss, {}, xgb.DMatrix(X, y), 3) for loss, y in jobs]
    of_lightgbm = [lightgbm.train(loss, QUIET, lgb.Dataset(X, y), 3) for loss, y in jobs]
    for k in range(3):
        of_xgboost[k].save_model(tmp_path / f"{k}.json")
        of_lightgbm[k].save_model(tmp_path / f"{k}.txt")
    np.save(tmp_path / "X.npy", X[:9])
    expected = [x.predict(xgb.DMatrix(X[:9])).tolist() for x in of_xgboost] + [
        x.predict(X[:9]).tolist() for x in of_lightgbm
    ]
    assert (
        json.loads(subprocess.check_output([sys.executable, "-c", LOADER], cwd=tmp_path))
        == expected
    )
    assert b"fusedloss" not in pickle.dumps([of_xgboost, of_lightgbm])


def test_xgboost_stops_early_on_an_exact_metric():
    y, log = (SIGNAL + 5 * NOISE) * 1e-4, {}
    train, test = (xgb.DMatrix(X[k], y[k], weight=WEIGHT[k]) for k in (TRAIN, TEST))
    options = {
        "evals": [(train, "train"), (test, "test")],
        "evals_result": log,
        "verbose_eval": False,
    }
    booster = xgboost.train("huber", {}, train, 300, early_stopping_rounds=5, **options)
    assert 3 < booster.best_iteration < 100
    best = booster.predict(test, iteration_range=(0, booster.best_iteration + 1))
    assert (
        booster.best_score
        == min(log["test"]["huber"])
        == pytest.approx(fl.Huber()(y[TEST], best, sample_weight=WEIGHT[TEST]), rel=1e-5, abs=0)
    )
    more = xgboost.train("huber", {}, train, 1, xgb_model=booster)
    np.testing.assert_allclose(
        more.predict(test, iteration_range=(0, booster.best_iteration + 1)), best
    )


@pytest.mark.parametrize("own_start", [None, SIGNAL / 2])
def test_lightgbm_stops_early_and_gives_its_datasets_back(own_start):
    y, offset = SIGNAL + 5 * NOISE + 100, np.zeros(4000) if own_start is None else own_start
    train = lgb.Dataset(X[TRAIN], y[TRAIN], init_score=None if own_start is None else offset[TRAIN])
    test = lgb.Dataset(
        X[TEST],
        y[TEST],
        train,
        WEIGHT[TEST],
        init_score=None if own_start is None else offset[TEST],
    )
    for _ in range(2):
        booster = lightgbm.train(
            "log_cosh",
            QUIET,
            train,
            500,
            valid_sets=[train, test],
            callbacks=[lgb.early_stopping(5, verbose=False)],
        )
        assert 3 < booster.best_iteration < 200
        cost = fl.LogCosh()(
            y[TEST], booster.predict(X[TEST]) + offset[TEST], sample_weight=WEIGHT[TEST]
        )
        assert booster.best_score["valid_1"]["log_cosh"] == pytest.approx(cost, rel=1e-6)
        np.testing.assert_array_equal(
            train.get_init_score(), None if own_start is None else offset[TRAIN]
        )
    more = lightgbm.train("log_cosh", QUIET, lgb.Dataset(X, y - offset), 1, init_model=booster)
    assert abs(more.predict(X).mean() - 100) < 1


@each_booster
@pytest.mark.parametrize("loss", [fl.Huber(), fl.Logistic(), fl.SoftmaxCrossEntropy()], ids=repr)
def test_the_callbacks_serve_the_estimators(host, loss):
    y = {fl.Huber(): SIGNAL + NOISE, fl.Logistic(): CLASSES > 0}.get(loss, CLASSES)
    kind = "Regressor" if loss == fl.Huber() else "Classifier"
    if host == "xgboost":
        model = getattr(xgb, f"XGB{kind}")(
            objective=xgboost.objective(loss),
            eval_metric=xgboost.metric(loss, raw=True),
            n_estimators=20,
        )
        model = clone(model).fit(
            X,
            y,
            sample_weight=WEIGHT,
            eval_set=[(X, y)],
            sample_weight_eval_set=[WEIGHT],
            verbose=False,
        )
        scores = pickle.loads(pickle.dumps(model)).predict(X, output_margin=True)
        log = model.evals_result()["validation_0"]
    else:
        model = getattr(lgb, f"LGBM{kind}")(
            objective=lightgbm.objective(loss), n_estimators=20, **QUIET
        )
        model = clone(model).fit(
            X,
            y,
            WEIGHT,
            eval_X=X,
            eval_y=y,
            eval_sample_weight=[WEIGHT],
            eval_metric=lightgbm.metric(loss, raw=True),
        )
        scores = pickle.loads(pickle.dumps(model)).predict(X, raw_score=True)
        (log,) = model.evals_result_.values()
    costs = log[xgboost.objective(loss).__name__]
    assert costs[-1] == pytest.approx(loss(y, scores, sample_weight=WEIGHT), abs=1e-5)
    assert costs[-1] < 0.6 * costs[0]


@pytest.mark.parametrize("adapter", [xgboost, lightgbm])
def test_a_metric_converts_what_it_is_given(adapter):
    def cost(loss, raw, y, z):
        result = adapter.metric(loss, raw=raw)(y, z)
        return result[1] if adapter is lightgbm else result

    y, p = CLASSES > 0, special.expit(SIGNAL)
    for loss in "logistic", "binary_cross_entropy":
        assert [cost(loss, True, y, SIGNAL), cost(loss, False, y, p)] == pytest.approx(
            [fl.Logistic()(y, SIGNAL)] * 2
        )
    assert cost("poisson_log_link", False, CLASSES, p) == pytest.approx(
        fl.PoissonLogLink()(CLASSES, np.log(p))
    )
    assert cost("zero_one", False, y, p) == cost("zero_one", True, y, SIGNAL)
    with pytest.raises(ValueError, match="needs raw scores"):
        cost("hinge", False, y, p)
    with pytest.raises(ValueError, match="any link"):
        cost("tweedie_deviance", True, y, p)


@each_host
@pytest.mark.parametrize(
    ("loss", "reason"),
    [
        ("zero_one", "gradient is 0"),
        ("perceptron", "scores of 0"),
        ("binary_cross_entropy", "takes probabilities"),
    ],
)
def test_what_cannot_be_boosted_is_refused(host, loss, reason):
    with pytest.raises(ValueError, match=reason):
        TRAINERS[host](fl.get_loss(loss), X, CLASSES > 0)


@each_booster
def test_bad_training_input(host):
    for name in "objective", "scale_pos_weight":
        with pytest.raises(ValueError, match=f"cannot set {name}"):
            TRAINERS[host]("logistic", X, CLASSES > 0, **{name: 3})
    with pytest.raises(ValueError, match="must be a binary label"):
        TRAINERS[host]("logistic", X, CLASSES)
    with pytest.raises(ValueError, match="labels go up to 2"):
        TRAINERS[host]("softmax_cross_entropy", X, CLASSES, num_class=2)


@pytest.mark.parametrize(
    ("loss", "built_in", "y"),
    [
        ("mse", "squared_error", SIGNAL),
        ("logistic", "log_loss", CLASSES > 0),
        ("softmax_cross_entropy", "log_loss", CLASSES.astype(str)),
    ],
    ids=["squared", "logistic", "softmax"],
)
def test_hist_gradient_boosting_equals_its_built_ins(loss, built_in, y):
    kind, method = (
        (HistGradientBoostingRegressor, "predict")
        if loss == "mse"
        else (HistGradientBoostingClassifier, "predict_proba")
    )
    options = {"max_iter": 10, "early_stopping": True, "random_state": 0}
    ours, theirs = (
        clone(kind(loss=x, **options)).fit(X, y, WEIGHT) for x in (sklearn.as_loss(loss), built_in)
    )
    np.testing.assert_allclose(
        getattr(pickle.loads(pickle.dumps(ours)), method)(X), getattr(theirs, method)(X), 0, 1e-4
    )


def test_hist_gradient_boosting_applies_the_link():
    model = HistGradientBoostingRegressor(loss=sklearn.as_loss("tweedie_log_link")).fit(
        X, 100 * np.exp(SIGNAL)
    )
    assert np.median(model.predict(X) / np.exp(SIGNAL)) == pytest.approx(100, rel=0.02)
    with pytest.raises(ValueError, match="two classes take a binary loss"):
        HistGradientBoostingClassifier(loss=sklearn.as_loss("softmax_cross_entropy")).fit(
            X, CLASSES > 0
        )
