"""Under parameters and options drawn at random, `train` gives the built-in's model or refuses."""

import re

import lightgbm as lgb
import numpy as np
import pytest
import xgboost as xgb

import fusedloss as fl
from boosters import QUIET, signal
from fusedloss.adapters import lightgbm, xgboost

X, SIGNAL = signal(900)
NOISY = SIGNAL + np.random.default_rng(1).normal(size=900) / 2
CLASSES = np.digitize(NOISY, [-0.6, 0.5])
TRAIN, TEST, ROUNDS = np.s_[:600], np.s_[600:], 8
# The last two are the same losses in forms that no host has, so our gradients train them.
JOBS = {
    "squared": (fl.SquaredError(), 10 + NOISY, "reg:squarederror", "l2"),
    "logistic": (fl.Logistic(), 1.0 * (CLASSES > 1), "binary:logistic", "binary"),
    "softmax": (fl.SoftmaxCrossEntropy(), CLASSES, "multi:softprob", "multiclass"),
    "signs": (fl.Logistic(), np.where(CLASSES > 1, 1, -1), "binary:logistic", "binary"),
    "even classes": (fl.SoftmaxCrossEntropy(0, [1, 1, 1]), CLASSES, "multi:softprob", "multiclass"),
}
OF_XGBOOST = [
    *({"eta": 0.1}, {"learning_rate": 0.6}, {"max_depth": 2}, {"gamma": 0.5}, {"max_bin": 16}),
    *({"lambda": 10}, {"reg_alpha": 1}, {"min_child_weight": 8}, {"max_delta_step": 0.3}),
    *({"subsample": 0.7}, {"colsample_bytree": 0.5}, {"colsample_bynode": 0.5}, {"seed": 7}),
    *({"tree_method": "approx"}, {"tree_method": "exact"}, {"num_parallel_tree": 2}),
    *({"base_score": 0.3}, {"scale_pos_weight": 2}, {"monotone_constraints": "(0,1,0,0)"}),
    {"interaction_constraints": "[[0,1],[2,3]]"},
    {"grow_policy": "lossguide", "max_leaves": 5},
    {"booster": "dart", "rate_drop": 0.3},
    {"multi_strategy": "multi_output_tree"},
]
OF_LIGHTGBM = [
    *({"eta": 0.3}, {"num_leaves": 5}, {"max_depth": 3}, {"min_split_gain": 0.5}, {"max_bin": 15}),
    *({"reg_lambda": 10}, {"lambda_l1": 1}, {"min_child_samples": 40}, {"max_delta_step": 0.3}),
    *({"feature_fraction": 0.5}, {"extra_trees": True}, {"path_smooth": 5}, {"seed": 7}),
    *({"boost_from_average": False}, {"linear_tree": True}, {"n_estimators": 5}),
    *({"scale_pos_weight": 2}, {"is_unbalance": True}, {"sigmoid": 2}, {"reg_sqrt": True}),
    *({"monotone_constraints": [0, 1, 0, 0]}, {"interaction_constraints": [[0, 1], [2, 3]]}),
    *({"cegb_penalty_split": 0.002}, {"min_sum_hessian_in_leaf": 10}),
    {"bagging_fraction": 0.7, "bagging_freq": 1},
    {"pos_bagging_fraction": 0.5, "bagging_freq": 1},
    {"data_sample_strategy": "goss", "eta": 0.5},
    {"boosting": "dart", "drop_rate": 0.3},
    {"boosting": "rf", "bagging_fraction": 0.7, "bagging_freq": 1},
]
# With our gradients, a last digit moves the bins of `approx` and chooses among capped leaves. And
# LightGBM's DART also drops the start, which ours keeps.
UNREPEATABLE = [
    {"tree_method": "approx"},
    {"max_delta_step": 0.3},
    {"boosting": "dart", "drop_rate": 0.3},
]
each_job = pytest.mark.parametrize("job", JOBS)
each_seed = pytest.mark.parametrize("seed", range(30))


class Draw:
    def __init__(self, job, seed, pool):
        rng = np.random.default_rng([seed, list(JOBS).index(job)])
        self.loss, self.y, *self.objectives = JOBS[job]
        self.has_classes = self.y is CLASSES
        self.params = {"num_class": 3} if self.has_classes else {}
        is_driven = job in list(JOBS)[3:]
        pool = [x for x in pool if not (is_driven and x in UNREPEATABLE)]
        for k in rng.choice(len(pool), 3, replace=False):
            self.params |= pool[k]
        has_weights, has_offsets, self.continues, self.watches = rng.random(4) < [
            0.5,
            0.2,
            0.3,
            0.5,
        ]
        # Without weights, splits tie in gain, and the last digit of our gradient would choose.
        self.weight = rng.uniform(0.2, 3, 900) if has_weights or is_driven else None
        # Beside offsets we fit a start, where the hosts fit none, unless their objective trains.
        has_offsets = has_offsets and not is_driven
        shape = (900, 3) if self.has_classes else 900
        self.offset = rng.normal(size=shape) / 3 if has_offsets else None

    def __str__(self):
        options = {"weights": self.weight is not None, "offsets": self.offset is not None}
        return f"{self.params} {options} continues={self.continues} watches={self.watches}"

    def fields(self, rows, is_ours):
        y = self.y if is_ours else np.maximum(self.y, 0)
        return (None if x is None else x[rows] for x in (X, y, self.weight, self.offset))

    def compare(self, ours, theirs, host_error):
        try:
            expected, expected_log = theirs()
        except host_error:
            with pytest.raises((host_error, ValueError)):
                ours()
            return
        try:
            scores, log = ours()
        except ValueError as error:
            (name,) = re.findall(r"^(?:params cannot set|with) (\w+)", str(error))
            continues_offsets = self.continues and self.offset is not None
            assert continues_offsets if name == "init_model" else name in self.params
            return
        means = self.loss.inverse_link(scores)
        np.testing.assert_allclose(means, expected, 0, 2e-5, err_msg=str(self))
        np.testing.assert_allclose(log, expected_log, 1e-4)


@each_job
@each_seed
def test_xgboost(job, seed):
    draw = Draw(job, seed, OF_XGBOOST)
    metric = "mlogloss" if draw.has_classes else "mae" if job == "squared" else "logloss"
    params = draw.params | ({"eval_metric": metric} if draw.watches else {}) | {"nthread": 1}

    def run(is_ours):
        data, test = (
            xgb.DMatrix(X, y, weight=weight, base_margin=offset)
            for X, y, weight, offset in (draw.fields(x, is_ours) for x in (TRAIN, TEST))
        )
        log, booster = {}, None
        options = {"evals": [(test, "test")] * int(draw.watches), "verbose_eval": False}
        for _ in range(1 + draw.continues):
            options |= {"xgb_model": booster, "evals_result": log}
            booster = (
                xgboost.train(draw.loss, params, data, ROUNDS, **options)
                if is_ours
                else xgb.train(params | {"objective": draw.objectives[0]}, data, ROUNDS, **options)
            )
        scores = booster.predict(xgb.DMatrix(X, base_margin=draw.offset))
        return scores, log["test"][metric] if draw.watches else []

    draw.compare(lambda: run(True), lambda: run(False), xgb.core.XGBoostError)


@each_job
@each_seed
def test_lightgbm(job, seed):
    draw = Draw(job, seed, OF_LIGHTGBM)
    metric = "multi_logloss" if draw.has_classes else "l1" if job == "squared" else "binary_logloss"
    params = draw.params | QUIET | {"metric": metric, "num_threads": 1, "force_col_wise": True}

    def run(is_ours):
        log, booster = {}, None
        for _ in range(1 + draw.continues):
            data, test = (
                lgb.Dataset(X, y, weight=weight, init_score=offset)
                for X, y, weight, offset in (draw.fields(x, is_ours) for x in (TRAIN, TEST))
            )
            options = {
                "valid_sets": [test] * int(draw.watches),
                "init_model": booster,
                "callbacks": [lgb.record_evaluation(log)],
            }
            booster = (
                lightgbm.train(draw.loss, params, data, ROUNDS, **options)
                if is_ours
                else lgb.train(params | {"objective": draw.objectives[1]}, data, ROUNDS, **options)
            )
        scores = booster.predict(X)
        return scores, log["valid_0"][metric] if draw.watches else []

    draw.compare(lambda: run(True), lambda: run(False), lgb.basic.LightGBMError)
