"""Data for boosting, and one way to train each host."""

import lightgbm as lgb
import numpy as np
import xgboost as xgb
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from fusedloss.adapters import lightgbm, sklearn, xgboost

QUIET = {"verbose": -1}


def signal(rows=3000, seed=0):
    """Features, and a nonlinear function of them with a standard deviation of about 1."""
    X = np.random.default_rng(seed).uniform(-1, 1, (rows, 4))
    return X, np.sin(3 * X[:, 0]) + X[:, 1] + 1.5 * X[:, 2] * X[:, 3]


X, SIGNAL = signal(4000)
NOISE = np.random.default_rng(1).standard_t(3, 4000) / 5
WEIGHT = np.random.default_rng(2).uniform(0.2, 3, 4000)
TRAIN, TEST = np.s_[:2000], np.s_[2000:]
CLASSES = np.digitize(SIGNAL + NOISE, [-0.8, 0.3])


def with_xgboost(loss, X, y, weight=None, rounds=100, **params):
    """Each trainer gives a function for raw scores. A dict in place of a loss is a built-in."""
    data = xgb.DMatrix(X, y, weight=weight)
    booster = (
        xgb.train(loss | params, data, rounds)
        if isinstance(loss, dict)
        else xgboost.train(loss, params, data, rounds)
    )
    return lambda X: booster.predict(xgb.DMatrix(X), output_margin=isinstance(loss, dict))


def with_lightgbm(loss, X, y, weight=None, rounds=100, **params):
    data, params = lgb.Dataset(X, y, weight=weight), QUIET | params
    booster = (
        lgb.train(loss | params, data, rounds)
        if isinstance(loss, dict)
        else lightgbm.train(loss, params, data, rounds)
    )
    return lambda X: booster.predict(X, raw_score=isinstance(loss, dict))


def with_sklearn(loss, X, y, weight=None, rounds=100, **params):
    if isinstance(loss, dict):
        return HistGradientBoostingRegressor(max_iter=rounds, **loss).fit(X, y, weight).predict
    kind = (
        HistGradientBoostingClassifier if loss._traits.has_labels else HistGradientBoostingRegressor
    )
    model = kind(loss=sklearn.as_loss(loss), max_iter=rounds, **params).fit(X, y, weight)
    return lambda X: model._raw_predict(X).squeeze()


TRAINERS = {"xgboost": with_xgboost, "lightgbm": with_lightgbm, "sklearn": with_sklearn}
# The nearest built-in to the absolute error, and to the 0.9 quantile.
BUILT_IN = {
    "xgboost": (
        {"objective": "reg:absoluteerror"},
        {"objective": "reg:quantileerror", "quantile_alpha": 0.9},
    ),
    "lightgbm": ({"objective": "l1"}, {"objective": "quantile", "alpha": 0.9}),
    "sklearn": ({"loss": "absolute_error"}, {"loss": "quantile", "quantile": 0.9}),
}
