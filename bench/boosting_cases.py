"""Awkward data for boosting, and the built-in objectives that come nearest each loss."""

import functools
from typing import NamedTuple

import lightgbm as lgb
import numpy as np
import xgboost as xgb
from scipy import special
from sklearn import datasets
from statsmodels import datasets as surveys

import fusedloss as fl
from fusedloss.adapters import lightgbm, xgboost

HELD_OUT = 20_011


class Table(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    weight: np.ndarray | None = None
    offset: np.ndarray | None = None

    def part(self, rows):
        return Table(*(x if x is None else x[rows] for x in self))


def features(rng, rows):
    X = rng.normal(size=(rows, 10))
    X[:, 9] = rng.random(rows) < 0.05
    return X, np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] / 2 + X[:, 3:6].sum(axis=1) / 2


def amounts(kind, rng, rows):
    X, signal = features(rng, rows)
    y, offset = signal + rng.normal(size=rows) / 2, 30 * rng.normal(size=rows)
    return {
        "plain": Table(X, y),
        "far minority": Table(X, y + 100 * X[:, 9]),
        "heavy tails": Table(X, signal + rng.standard_t(2.5, rows) / 2),
        "outliers": Table(X, y + 1e3 * rng.normal(size=rows) * (rng.random(rows) < 0.05)),
        "skew": Table(X, np.exp(y / 1.5)),
        "ties": Table(X, np.maximum(y, 0).round()),
        "tiny": Table(X, 1e-6 * y),
        "huge": Table(X, 1e6 * (y + 50)),
        "weights": Table(X, y, rng.lognormal(size=rows) * (rng.random(rows) > 0.1)),
        "offsets": Table(X, y + offset + 3, None, offset),
    }[kind]


def positive(kind, rng, rows, power):
    X, signal = features(rng, rows)
    offset = np.log(rng.uniform(0.05, 2, rows)) if kind == "offsets" else None
    levels = {"far minority": 4 * X[:, 9], "skew": signal, "ties": -3, "offsets": offset}
    mean = np.exp(signal / 2 + levels.get(kind, 0))
    shape = 0.3 if kind == "heavy tails" else 2
    if power == 2:
        y = mean * rng.gamma(shape, 1 / shape, rows) + 1e-9
    else:
        counts = rng.poisson(mean * (rng.gamma(1, 1, rows) if kind == "heavy tails" else 1))
        y = counts if power == 1 else rng.gamma(shape * counts, 1 / shape)
    weight = rng.lognormal(size=rows) if kind == "weights" else None
    return Table(X, y * {"tiny": 1e-6, "huge": 1e6}.get(kind, 1.0), weight, offset)


def labels(kind, rng, rows, classes):
    X, signal = features(rng, rows)
    cuts = np.linspace(-2, 2, classes + 1)[1:-1] + (5 if kind == "rare class" else 0)
    noise = rng.logistic(size=rows) * (0.1 if kind == "nearly separable" else 1)
    y = np.digitize(2 * signal + noise, cuts)
    return Table(X, y, rng.lognormal(size=rows) if kind == "weights" else None)


def survey(name, target):
    frame = getattr(surveys, name).load_pandas().data
    return frame.drop(columns=target).to_numpy(float), frame[target].to_numpy(float)


# scikit-learn and statsmodels bundle these, and credit their sources.
REAL = {
    "diabetes": lambda: datasets.load_diabetes(return_X_y=True),
    "doctor visits": lambda: survey("randhie", "mdvis"),
    "breast cancer": lambda: datasets.load_breast_cancer(return_X_y=True),
    "vote": lambda: survey("anes96", "vote"),
    "digits": lambda: datasets.load_digits(return_X_y=True),
}
_SHAPES = [
    *("plain", "far minority", "heavy tails", "skew", "ties"),
    *("tiny", "huge", "weights", "offsets"),
]
_LABELS = ["plain", "rare class", "nearly separable", "weights"]


def kinds_for(loss):
    traits = loss._traits
    if traits.has_labels:
        return [*_LABELS, *(["digits"] if traits.classes else ["breast cancer", "vote"])]
    if getattr(loss, "epsilon", 0):  # it would ignore every tiny residual
        return [kind for kind in kinds_for(fl.AbsoluteError()) if kind != "tiny"]
    has_zeros = traits.is_of_residuals or loss._curvature().number < 2
    real = ["diabetes", *(["doctor visits"] if has_zeros else [])]
    return [*_SHAPES, *(["outliers"] if traits.is_of_residuals else []), *real]


def split(loss, kind, rows, seed):
    """Rows to train on, and rows held out."""
    rng, traits = np.random.default_rng(seed), loss._traits
    if kind in REAL:
        whole = Table(*REAL[kind]())
        whole, rows = whole.part(rng.permutation(len(whole.y))), len(whole.y) // 2
    elif traits.has_labels:
        whole = labels(kind, rng, rows + HELD_OUT, 4 if traits.classes else 2)
    elif traits.is_of_residuals:
        whole = amounts(kind, rng, rows + HELD_OUT)
    else:
        whole = positive(kind, rng, rows + HELD_OUT, loss._curvature().number)
    return whole.part(np.s_[:rows]), whole.part(np.s_[rows:])


def _both(of_xgboost, of_lightgbm, xgboost_params=None, **lightgbm_params):
    return {
        "XGBoost": {"objective": of_xgboost, **(xgboost_params or {})},
        "LightGBM": {"objective": of_lightgbm, **lightgbm_params},
    }


def _quantile(level):
    return _both("reg:quantileerror", "quantile", {"quantile_alpha": level}, alpha=level)


_SQUARED, _ABSOLUTE = _both("reg:squarederror", "l2"), _both("reg:absoluteerror", "l1")
_ROBUST = [_ABSOLUTE, _both("reg:pseudohubererror", "huber", alpha=1.0)]
_BINARY, _SOFTMAX = _both("binary:logistic", "binary"), _both("multi:softprob", "multiclass")
# Where several come near, the one with the lowest held-out cost is the peer.
NEAREST = {
    fl.SquaredError(): [_SQUARED],
    fl.AbsoluteError(): [_ABSOLUTE],
    **{fl.Quantile(q): [_quantile(q)] for q in (0.01, 0.1, 0.9, 0.99)},
    fl.Quantile([0.05, 0.95]): [_quantile([0.05, 0.95])],
    **dict.fromkeys([fl.Huber(), fl.PseudoHuber(), fl.LogCosh(), fl.Cauchy()], _ROBUST),
    fl.EpsilonInsensitive(): [_ABSOLUTE],
    fl.SquaredEpsilonInsensitive(): [_SQUARED],
    fl.Expectile(0.9): [_SQUARED, _quantile(0.8)],  # which that expectile is, for normal noise
    fl.PoissonLogLink(): [_both("count:poisson", "poisson")],
    fl.GammaLogLink(): [_both("reg:gamma", "gamma")],
    fl.TweedieLogLink(): [_both("reg:tweedie", "tweedie")],
    **{
        loss(): [_BINARY]
        for loss in (fl.Logistic, fl.Focal, fl.Exponential, fl.SquaredHinge, fl.ModifiedHuber)
    },
    fl.Hinge(): [_BINARY],
    fl.SoftmaxCrossEntropy(): [_SOFTMAX],
    fl.MulticlassHinge(): [_SOFTMAX],
}


def trained(host, objective, table, rounds=100):
    """A loss, or a built-in objective's parameters, gives a function from features to raw scores.

    The time includes binning, which each host does once for a data set.
    """
    X, y, weight, offset = table
    is_built_in = isinstance(objective, dict)
    levels = objective.get("alpha", objective.get("quantile_alpha")) if is_built_in else None
    columns = len(levels) if isinstance(levels, list) else 1
    columns = columns if is_built_in else len(objective._traits.levels) or 1
    if is_built_in and host == "LightGBM" and columns > 1:
        each = [trained(host, objective | {"alpha": level}, table, rounds) for level in levels]
        return lambda X: np.column_stack([predict(X) for predict in each])
    offset = offset if offset is None or columns == 1 else np.outer(offset, np.ones(columns))
    params = {"verbose": -1} if host == "LightGBM" else {}
    if is_built_in:
        params |= objective
        params |= {"num_class": int(y.max()) + 1} if "multi" in objective["objective"] else {}
    if host == "LightGBM":
        train = lgb.train if is_built_in else functools.partial(lightgbm.train, objective)
        booster = train(params, lgb.Dataset(X, y, weight=weight, init_score=offset), rounds)
        return lambda X: booster.predict(X, raw_score=True)
    train = xgb.train if is_built_in else functools.partial(xgboost.train, objective)
    booster = train(params, xgb.DMatrix(X, y, weight=weight, base_margin=offset), rounds)
    return lambda X: booster.inplace_predict(
        X,
        predict_type="margin",
        base_margin=None if offset is None else np.zeros((len(X), columns)),
    )


def best_response(loss, logits):
    """The scores that have the lowest expected loss, given a built-in's probabilities."""
    traits = loss._traits
    if not traits.has_labels or traits.classes or traits.pieces or loss == fl.Logistic():
        return logits
    grid, scores = np.linspace(-20, 20, 801), np.linspace(-10, 10, 2001)
    losses = [loss(np.full(2001, label), scores, reduction="none") for label in (0, 1)]
    expected = np.outer(special.expit(-grid), losses[0]) + np.outer(special.expit(grid), losses[1])
    return np.interp(logits, grid, scores[expected.argmin(axis=1)])


def held_out_cost(loss, table, scores):
    """For a log link it is the deviance, since the loss itself has no natural zero.

    A hinge is lowest for scores that are made -1 or 1, and then counts errors, so both sides are.
    """
    scores = np.asarray(scores, float)
    scores = scores if table.offset is None else (scores.T + table.offset).T
    if loss._traits.family.kind == "log mean":
        loss, scores = fl.TweedieDeviance(loss._curvature().number), np.exp(scores)
    elif loss._traits.has_labels and loss._traits.pieces:
        scores = scores == scores.max(axis=1, keepdims=True) if scores.ndim > 1 else np.sign(scores)
    return loss(table.y, 1.0 * scores, sample_weight=table.weight)
