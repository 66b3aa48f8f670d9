"""What the hosts offer around a run, for losses that are trained in each of our ways."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import lightgbm as lgb
import numpy as np
import pytest
import xgboost as xgb
from sklearn import metrics

import fusedloss as fl
from boosters import QUIET, TRAINERS, signal
from fusedloss.adapters import lightgbm, xgboost

X, SIGNAL = signal(1500)
NOISY = SIGNAL + np.random.default_rng(1).normal(size=1500) / 2
WEIGHT = np.random.default_rng(2).uniform(0.2, 3, 1500)
OFFSET = np.random.default_rng(3).normal(size=1500)
AMOUNTS, LABELS, CLASSES = 100 + NOISY, NOISY > 0.7, np.digitize(NOISY, [-0.6, 0.5])
COUNTS = np.random.default_rng(4).poisson(5 * np.exp(SIGNAL))
TRAIN, TEST = np.s_[:1000], np.s_[1000:]
TARGETS = {
    fl.Huber(0.5): AMOUNTS,
    fl.Quantile([0.2, 0.9]): AMOUNTS,
    fl.Focal(): LABELS,
    fl.SoftmaxCrossEntropy(0.1): CLASSES,
    fl.Logistic(): LABELS,
    fl.PoissonLogLink(): COUNTS,
}
each_loss = pytest.mark.parametrize("loss", TARGETS, ids=repr)
each_booster = pytest.mark.parametrize("host", ["xgboost", "lightgbm"])


def run(host, loss, y, params, rounds=12, earlier=None, offset=None, **options):
    """The Booster, and the log of the held-out rows."""
    log, offsets = {}, [None if offset is None else offset[x] for x in (TRAIN, TEST)]
    parts = zip((TRAIN, TEST), offsets, strict=True)
    if host == "xgboost":
        data, test = (xgb.DMatrix(X[k], y[k], weight=WEIGHT[k], base_margin=x) for k, x in parts)
        options |= {"evals": [(test, "test")], "evals_result": log, "verbose_eval": False}
        return xgboost.train(loss, params, data, rounds, xgb_model=earlier, **options), log["test"]
    data, test = (lgb.Dataset(X[k], y[k], weight=WEIGHT[k], init_score=x) for k, x in parts)
    options["callbacks"] = [*options.get("callbacks", []), lgb.record_evaluation(log)]
    options |= {"valid_sets": [test], "init_model": earlier}
    return lightgbm.train(loss, QUIET | params, data, rounds, **options), log["valid_0"]


def scores_of(booster, features=X[TEST]):
    return booster.predict(xgb.DMatrix(features) if isinstance(booster, xgb.Booster) else features)


def cost_of(loss, y, scores):
    return loss(y[TEST], scores, sample_weight=WEIGHT[TEST])


def logged_costs(loss, log):
    return log[xgboost.objective(loss).__name__]


def after_each_round(host, call):
    class Callback(xgb.callback.TrainingCallback):
        def after_iteration(self, model, epoch, evals_log):
            call(model)

    return [Callback() if host == "xgboost" else lambda env: call(env.model)]


@each_loss
@pytest.mark.parametrize(
    ("host", "params"),
    [
        ("xgboost", {"subsample": 0.6, "lambda": 20, "alpha": 1, "gamma": 0.1}),
        ("xgboost", {"booster": "dart", "rate_drop": 0.2}),
        ("xgboost", {"one_drop": True}),
        ("xgboost", {"num_parallel_tree": 3, "colsample_bynode": 0.7}),
        ("xgboost", {"tree_method": "approx"}),
        ("xgboost", {"tree_method": "exact", "max_delta_step": 0.7}),
        ("xgboost", {"booster": "gblinear"}),
        ("lightgbm", {"bagging_fraction": 0.6, "bagging_freq": 1, "lambda_l1": 1}),
        ("lightgbm", {"boosting": "dart", "drop_rate": 0.2}),
        ("lightgbm", {"data_sample_strategy": "goss", "eta": 0.3}),
        ("lightgbm", {"linear_tree": True}),
        ("lightgbm", {"path_smooth": 10, "extra_trees": True}),
        ("lightgbm", {"max_delta_step": 0.7}),
    ],
    ids=str,
)
def test_the_model_is_the_one_that_was_logged(host, params, loss):
    y = TARGETS[loss]
    booster, log = run(host, loss, y, params)
    scores = scores_of(booster)
    assert logged_costs(loss, log)[-1] == pytest.approx(cost_of(loss, y, scores), rel=1e-4)
    constant = np.broadcast_to(loss.best_constant(y), scores.shape)
    assert cost_of(loss, y, scores) < cost_of(loss, y, constant)


@each_booster
@each_loss
def test_a_callback_sees_each_rounds_true_model_and_disturbs_nothing(host, loss):
    y, stored = TARGETS[loss], []
    params = {"colsample_bytree": 0.5, "subsample": 0.7}
    callbacks = after_each_round(host, lambda model: stored.append(pickle.dumps(model)))
    booster, log = run(host, loss, y, params, callbacks=callbacks)
    costs = [cost_of(loss, y, scores_of(pickle.loads(each))) for each in stored]
    np.testing.assert_allclose(costs, logged_costs(loss, log), 1e-4)
    np.testing.assert_array_equal(scores_of(booster), scores_of(run(host, loss, y, params)[0]))


def test_xgboost_checkpoints_are_whole_models(tmp_path):
    checkpoint = xgb.callback.TrainingCheckPoint(tmp_path, interval=5)
    _, log = run("xgboost", "huber", AMOUNTS, {}, callbacks=[checkpoint])
    scores = scores_of(xgb.Booster(model_file=max(tmp_path.iterdir(), key=lambda x: len(x.name))))
    assert cost_of(fl.Huber(), AMOUNTS, scores) == pytest.approx(log["huber"][10], rel=1e-4)


@each_booster
@each_loss
def test_training_continues_where_it_stopped(host, loss):
    y = TARGETS[loss]
    first, _ = run(host, loss, y, {}, 6)
    before = scores_of(first)
    booster, log = run(host, loss, y, {}, 6, earlier=first)
    cost = cost_of(loss, y, scores_of(booster))
    assert logged_costs(loss, log)[-1] == pytest.approx(cost, rel=1e-4)
    assert cost == pytest.approx(logged_costs(loss, run(host, loss, y, {})[1])[-1], rel=0.05)
    np.testing.assert_array_equal(scores_of(first), before)


def test_xgboost_draws_new_columns_when_it_continues():
    booster, params = None, {"colsample_bytree": 0.25, "eval_metric": "mae"}
    for _ in range(10):
        booster, _ = run("xgboost", "huber", AMOUNTS, params, 1, earlier=booster)
    assert len(booster.get_score()) > 2


@each_booster
def test_a_built_ins_model_is_continued_on_its_raw_scale(host):
    if host == "xgboost":
        first = xgb.train({"objective": "binary:logistic"}, xgb.DMatrix(X, LABELS), 3)
        expected = first.predict(xgb.DMatrix(X[TEST]), output_margin=True)
    else:
        first = lgb.train(QUIET | {"objective": "binary"}, lgb.Dataset(X, LABELS), 3)
        expected = first.predict(X[TEST], raw_score=True)
    for loss in "logistic", "focal":
        booster, _ = run(host, loss, LABELS, {"learning_rate": 1e-6}, 1, earlier=first)
        np.testing.assert_allclose(scores_of(booster), expected, 0, 1e-4)


@each_booster
@pytest.mark.parametrize("loss", [fl.Huber(), fl.Quantile(0.9), fl.PoissonLogLink()], ids=repr)
def test_an_offset_stays_out_of_the_model(host, loss):
    offset = OFFSET if loss._traits.link.is_asymptotic else 30 * OFFSET
    y = COUNTS * np.exp(offset) if loss == fl.PoissonLogLink() else AMOUNTS + offset
    booster, log = run(host, loss, y, {}, 40, offset=offset)
    scores = scores_of(booster)
    cost = cost_of(loss, y, scores + offset[TEST])
    assert logged_costs(loss, log)[-1] == pytest.approx(cost, rel=1e-4)
    assert np.corrcoef(scores, SIGNAL[TEST])[0, 1] > 0.8


@pytest.mark.parametrize("loss", [fl.Huber(), fl.Quantile(0.9), fl.Cauchy()], ids=repr)
@pytest.mark.parametrize("host", TRAINERS)
def test_monotone_constraints_hold(host, loss):
    name = "monotonic_cst" if host == "sklearn" else "monotone_constraints"
    predict = TRAINERS[host](loss, X, AMOUNTS, rounds=30, **{name: (1, 1, 0, 0)})
    sweep = np.repeat(X[:50], 40, axis=0)
    sweep[:, 0] = np.tile(np.linspace(-1, 1, 40), 50)
    scores = predict(sweep).reshape(50, 40)
    assert np.diff(scores).min() >= 0
    assert np.ptp(scores, axis=1).mean() > 0.5


@each_booster
def test_regularisers_and_schedules_bear_on_the_leaves(host):
    def spread(params, **options):
        return scores_of(run(host, "huber", 1e3 * AMOUNTS, params, 3, **options)[0]).std()

    rates = [0.1, 1e-9, 1e-9]
    schedule = (
        xgb.callback.LearningRateScheduler(rates[1:] + rates[-1:])
        if host == "xgboost"
        else lgb.reset_parameter(learning_rate=rates)
    )
    plain = spread({"learning_rate": 0.1})
    assert spread({"learning_rate": 0.1}, callbacks=[schedule]) < 0.5 * plain
    assert spread({"learning_rate": 0.1, "reg_lambda": 3000}) < 0.5 * plain
    assert spread({"learning_rate": 0.1, "reg_alpha": 3000}) < 1e-3 * plain


@pytest.mark.parametrize(
    ("host", "loss", "metric", "judge"),
    [
        ("xgboost", fl.Focal(), "logloss", metrics.log_loss),
        ("xgboost", fl.Hinge(), "auc", metrics.roc_auc_score),
        ("xgboost", fl.SoftmaxCrossEntropy(0.1), "mlogloss", metrics.log_loss),
        ("xgboost", fl.Huber(0.5), "mae", metrics.mean_absolute_error),
        ("lightgbm", fl.Focal(), "binary_logloss", metrics.log_loss),
        ("lightgbm", fl.Hinge(), "auc", metrics.roc_auc_score),
        ("lightgbm", fl.SoftmaxCrossEntropy(0.1), "multi_logloss", metrics.log_loss),
        ("lightgbm", fl.Huber(0.5), "l1", metrics.mean_absolute_error),
    ],
)
def test_a_named_metric_sees_its_own_scale_and_stops_the_training(host, loss, metric, judge):
    y = TARGETS.get(loss, LABELS)
    if host == "xgboost":
        booster, log = run(host, loss, y, {"eval_metric": metric}, 300, early_stopping_rounds=3)
        booster = booster[: booster.best_iteration + 1]
    else:
        booster, log = run(host, loss, y, {"metric": metric, "early_stopping_round": 3}, 300)
    scores = scores_of(booster)
    found = judge(
        y[TEST],
        scores if metric == "auc" else loss.inverse_link(scores),
        sample_weight=WEIGHT[TEST],
    )
    assert (max if metric == "auc" else min)(log[metric]) == pytest.approx(found, rel=1e-4)
    assert len(logged_costs(loss, log)) == len(log[metric]) < 300


@pytest.mark.parametrize("loss", ["mse", "huber"])
def test_xgboost_takes_several_targets(loss):
    y = np.column_stack([AMOUNTS, -5 * NOISY])
    booster = xgboost.train(loss, {}, xgb.DMatrix(X, y), 30)
    assert (np.abs(scores_of(booster, X) - y).mean(axis=0) < [0.5, 2.5]).all()


def test_xgboost_loses_no_small_step_beside_a_large_start():
    y = np.float32(5e5 + 10 * NOISY)
    booster, log = run("xgboost", "mae", y, {"eta": 0.003, "max_depth": 3}, 200)
    cost = cost_of(fl.AbsoluteError(), y, scores_of(booster))
    assert cost == pytest.approx(log["absolute_error"][-1], rel=1e-4)
    assert cost < 0.8 * log["absolute_error"][0]


@pytest.mark.parametrize("loss", ["mse", "huber"])
def test_lightgbm_continues_without_changing_a_dataset(loss):
    data = lgb.Dataset(X[TRAIN], AMOUNTS[TRAIN], free_raw_data=False)
    test = lgb.Dataset(X[TEST], AMOUNTS[TEST], data, free_raw_data=False)

    def train(**options):
        return lightgbm.train(loss, QUIET, data, 5, valid_sets=[data, test], **options)

    first = train()
    assert train(init_model=first).best_score["training"] != first.best_score["training"]
    assert data.get_field("init_score") is test.get_field("init_score") is None
    lgb.train(QUIET, data, 1, init_model=first)  # which does leave its scores there
    np.testing.assert_allclose(scores_of(train()), scores_of(first))


def test_what_cannot_be_continued_is_refused():
    first = {host: run(host, "huber", AMOUNTS, {})[0] for host in ("xgboost", "lightgbm")}
    with pytest.raises(ValueError, match="xgb_model has 1 scores for each row"):
        run("xgboost", fl.Quantile([0.1, 0.9]), AMOUNTS, {}, earlier=first["xgboost"])
    with pytest.raises(ValueError, match="cannot have an init_score"):
        run("lightgbm", "huber", AMOUNTS, {}, earlier=first["lightgbm"], offset=OFFSET)
    with pytest.raises(ValueError, match="every target lies to one side"):
        run("lightgbm", "huber", AMOUNTS + 50, {}, earlier=first["lightgbm"])


def test_an_old_xgboost_is_refused(monkeypatch):
    monkeypatch.setattr(xgb, "__version__", "3.1.3")
    with pytest.raises(RuntimeError, match=r"3\.2 or later, not 3\.1\.3"):
        run("xgboost", "mse", AMOUNTS, {})


def test_threads_share_a_dataset_that_never_changes():
    data, seen = lgb.Dataset(X, AMOUNTS, params=QUIET).construct(), []
    peek = after_each_round("lightgbm", lambda _: seen.append(data.get_field("init_score")))

    def train(loss):
        return lightgbm.train(loss, QUIET | {"num_threads": 1}, data, 5, callbacks=peek).predict(X)

    losses = ["huber", "log_cosh", "mse"]
    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(train, losses))
    np.testing.assert_array_equal(together, list(map(train, losses)))
    assert seen == [None] * 30


def test_lightgbm_takes_subsets_and_files(tmp_path):
    y, log = AMOUNTS.astype(np.float32), {}
    whole = lgb.Dataset(X, y)
    data, test = whole.subset(range(1000)), whole.subset(range(1000, 1500))
    options = {"valid_sets": [test], "callbacks": [lgb.record_evaluation(log)]}
    booster = lightgbm.train("huber", QUIET, data, 10, **options)
    assert log["valid_0"]["huber"][-1] == pytest.approx(fl.Huber()(y[TEST], scores_of(booster)))

    np.savetxt(tmp_path / "rows.csv", np.column_stack([y, X]), delimiter=",")
    lgb.Dataset(X, y, params=QUIET).save_binary(tmp_path / "rows.bin")
    expected = lightgbm.train("huber", QUIET, lgb.Dataset(X, y), 10).predict(X)
    for name in "rows.csv", "rows.bin":
        booster = lightgbm.train("huber", QUIET, lgb.Dataset(tmp_path / name), 10)
        np.testing.assert_allclose(booster.predict(X), expected)


@pytest.mark.parametrize(
    ("host", "loss", "params", "options", "reason"),
    [
        ("xgboost", "huber", {}, {"maximize": True}, "would maximise the loss"),
        ("xgboost", "huber", {"huber_slope": 3}, {}, "cannot set huber_slope"),
        ("xgboost", "focal", {"base_score": 2}, {}, "a probability or a mean"),
        ("xgboost", "hinge", {"eval_metric": "logloss"}, {}, "needs probabilities"),
        ("lightgbm", "huber", {"boosting": "rf"}, {}, "boosting to rf"),
        ("lightgbm", "poisson_log_link", {"poisson_max_delta_step": 1}, {}, "max_delta_step"),
        ("lightgbm", "huber", {"reg_sqrt": True}, {}, "cannot set reg_sqrt"),
        ("lightgbm", "focal", {"unbalance": "true"}, {}, "cannot set is_unbalance"),
        ("lightgbm", "focal", {"pos_bagging": 0.5}, {}, "cannot set pos_bagging_fraction"),
        ("lightgbm", "quantile", {"alpha": 0.3}, {}, "cannot set alpha"),
        ("lightgbm", "huber", {}, {"keep_training_booster": True}, "keep_training_booster"),
    ],
    ids=str,
)
def test_what_cannot_be_had_is_refused_by_name(host, loss, params, options, reason):
    given = copy.deepcopy(params)
    with pytest.raises(ValueError, match=reason):
        run(host, loss, LABELS, given, **options)
    assert given == params
