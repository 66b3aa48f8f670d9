"""The adapters beside each host's own way of doing the job."""

import contextlib
import functools

import jax
import lightgbm as lgb
import numpy as np
import pytest
import torch
import xgboost as xgb
from sklearn import ensemble, linear_model
from torch.nn import functional

from fusedloss.adapters import jax as jax_adapter
from fusedloss.adapters import lightgbm, sklearn, xgboost
from fusedloss.adapters import torch as torch_adapter
from race import cell, race

SIZES = {"1e3": 1_013, "1e6": 1_000_003}


def table(rows, classes=0):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 20))
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + X[:, 3:].sum(axis=1) / 4 + rng.normal(size=rows)
    return X, np.digitize(y, np.linspace(-2, 2, classes + 1)[1:-1]) if classes else y


def logistic_callback(scores, data):
    p = np.exp(-scores)
    p += 1
    np.reciprocal(p, out=p)
    return (p - data.get_label()).astype(np.float32, copy=False), (p * (1 - p)).astype(
        np.float32, copy=False
    )


def softmax_callback(scores, data, factor):
    p = np.exp(scores - scores.max(axis=1, keepdims=True))
    p /= p.sum(axis=1, keepdims=True)
    hess = factor * p * (1 - p)
    p[np.arange(len(p)), data.get_label().astype(int)] -= 1
    return p.astype(np.float32, copy=False), hess.astype(np.float32, copy=False)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("loss", ["logistic", "softmax_cross_entropy"])
@pytest.mark.parametrize("host", ["XGBoost", "LightGBM"])
def test_callback(benchmark, host, loss, size):
    rng, classes = np.random.default_rng(0), 2 if loss == "logistic" else 5
    rows = SIZES[size] // (1 if classes == 2 else 5)
    X = rng.random((rows, 1))
    y = rng.integers(classes, size=rows)
    scores = rng.normal(size=rows if classes == 2 else (rows, 5))
    if host == "XGBoost":
        data = xgb.DMatrix(X, y)
        scores = np.float32(scores)
        ours = xgboost.objective(loss)
        factor = 2
    else:
        data = lgb.Dataset(X, y, params={"verbose": -1}).construct()
        scores, ours, factor = np.asfortranarray(scores), lightgbm.objective(loss), 5 / 4
    theirs = (
        logistic_callback if classes == 2 else functools.partial(softmax_callback, factor=factor)
    )
    race(
        benchmark,
        cell("adapters", f"{host} callback, {loss}", size, "float32"),
        lambda: ours(scores, data),
        {"NumPy": lambda: theirs(scores, data)},
    )


BUILT_INS = {
    "mse": (0, "reg:squarederror", "l2"),
    "logistic": (2, "binary:logistic", "binary"),
    "softmax_cross_entropy": (4, "multi:softprob", "multiclass"),
}


@pytest.mark.parametrize("loss", BUILT_INS)
@pytest.mark.parametrize("host", ["XGBoost", "LightGBM"])
def test_training(benchmark, host, loss):
    classes, of_xgboost, of_lightgbm = BUILT_INS[loss]
    X, y = table(200_003, classes)
    params = {"num_class": classes} if classes > 2 else {}
    if host == "XGBoost":
        data, ours, theirs, name = xgb.QuantileDMatrix(X, y), xgboost.train, xgb.train, of_xgboost
    else:
        params |= {"verbose": -1, "force_row_wise": True}
        data, ours, theirs, name = lgb.Dataset(X, y), lightgbm.train, lgb.train, of_lightgbm

    def rounds(booster):
        return booster.num_boosted_rounds() if host == "XGBoost" else booster.current_iteration()

    peers = {"built-in": lambda: rounds(theirs(params | {"objective": name}, data, 50))}
    race(
        benchmark,
        cell("adapters", f"{host} training, {loss}", "2e5", "float32", 1 / 1.25),
        lambda: rounds(ours(loss, params, data, 50)),
        peers,
    )


TORCH = {
    "mse": functional.mse_loss,
    "huber": functional.huber_loss,
    "logistic": functional.binary_cross_entropy_with_logits,
    "softmax_cross_entropy": functional.cross_entropy,
}


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("loss", TORCH)
def test_torch(benchmark, loss, size):
    torch.manual_seed(0)
    n = SIZES[size]
    if loss == "softmax_cross_entropy":
        z, y = torch.randn(n // 37, 37), torch.randint(37, (n // 37,))
    else:
        z, y = torch.randn(n), torch.randint(2, (n,)).float()
    z.requires_grad_()

    def step(f):
        z.grad = None
        f(z, y).backward()
        return z.grad.numpy()

    ours, theirs = (functools.partial(step, f) for f in (torch_adapter.wrap(loss), TORCH[loss]))
    place = cell("adapters", f"PyTorch forward and backward, {loss}", size, "float32")
    race(benchmark, place, ours, {"PyTorch": theirs})


@pytest.mark.parametrize("size", SIZES)
def test_jax(benchmark, size):
    z, y = map(jax.numpy.float32, np.random.default_rng(0).random((2, SIZES[size])))
    traced = jax.jit(jax.value_and_grad(jax_adapter.wrap("logistic")))
    by_hand = jax.jit(
        lambda z, y: ((jax.nn.softplus(z) - y * z).mean(), (jax.nn.sigmoid(z) - y) / len(z))
    )
    derived = jax.jit(
        jax.value_and_grad(lambda z, y: (jax.numpy.log1p(jax.numpy.exp(z)) - y * z).mean())
    )
    ours, *theirs = (lambda f=f: jax.block_until_ready(f(z, y)) for f in (traced, by_hand, derived))
    peers = {f"JAX/{k}": call for k, call in enumerate(theirs)}
    race(
        benchmark,
        cell("adapters", "JAX value and gradient, logistic", size, "float32"),
        ours,
        peers,
    )


ESTIMATORS = {
    "LogisticRegression": (linear_model.LogisticRegression(), 2),
    "LogisticRegression, 4 classes": (linear_model.LogisticRegression(), 4),
    "PoissonRegressor": (linear_model.PoissonRegressor(), 9),
    "HistGradientBoostingRegressor": (
        ensemble.HistGradientBoostingRegressor(max_iter=20, random_state=0),
        0,
    ),
    "HistGradientBoostingClassifier": (
        ensemble.HistGradientBoostingClassifier(max_iter=20, random_state=0),
        4,
    ),
}


@pytest.mark.parametrize(("size", "rows"), [("1e3", 1_013), ("2e5", 200_003)])
@pytest.mark.parametrize("row", ESTIMATORS)
def test_accelerate(benchmark, row, size, rows):
    estimator, classes = ESTIMATORS[row]
    X, y = table(rows, classes)

    def fit(context):
        with context():
            return estimator.fit(X, y).n_iter_

    ours, theirs = (functools.partial(fit, x) for x in (sklearn.accelerate, contextlib.nullcontext))
    race(
        benchmark,
        cell("adapters", f"{row} under accelerate()", size, "float32", 1),
        ours,
        {"scikit-learn": theirs},
        pause=0.12,
    )
