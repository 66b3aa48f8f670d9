"""Linear objectives, beside NumPy, SciPy, scikit-learn, PyTorch and JAX."""

import functools
import itertools

import jax
import numpy as np
import pytest
import torch
from jax.experimental import sparse as jax_sparse
from scipy import sparse, special
from sklearn import _loss
from sklearn.linear_model._linear_loss import LinearModelLoss

import fusedloss as fl
from linear_cases import features, labels
from race import cell, race

jax.config.update("jax_enable_x64", True)
STRENGTH = 1e-4
# Rows, columns, layout and classes. A sparse row has 30 entries.
PROBLEMS = {
    "tall": (1_000_003, 37, "C", 2),
    "tall, Fortran": (1_000_003, 37, "F", 2),
    "medium": (100_003, 301, "C", 2),
    "medium, Fortran": (100_003, 301, "F", 2),
    "wide": (1_009, 30_011, "C", 2),
    "small": (1_013, 19, "C", 2),
    "CSR": (300_007, 20_011, "csr", 2),
    "CSC": (300_007, 20_011, "csc", 2),
    "10 classes": (100_003, 61, "C", 10),
    "10 classes, CSR": (100_003, 5_003, "csr", 10),
}


def with_numpy(X, y, W):
    """The peers take coefficients as (columns + 1, outputs), and return the gradient so."""
    z = X @ W[:-1] + W[-1]
    if W.ndim == 1:
        e = np.exp(z)
        value = np.log1p(e).sum() - y @ z
        slope = np.divide(e, 1 + e, out=e) - y
    else:
        z -= z.max(axis=1, keepdims=True)
        slope, own = np.exp(z), (np.arange(len(y)), y)
        totals = slope @ np.ones(W.shape[1], W.dtype)
        value = np.log(totals).sum() - z[own].sum()
        slope /= totals[:, None]
        slope[own] -= 1
    grad = np.concatenate(
        [X.T @ slope / len(y) + STRENGTH * W[:-1], slope.mean(axis=0, keepdims=True)]
    )
    return value / len(y) + STRENGTH / 2 * np.vdot(W[:-1], W[:-1]), grad


def with_torch(X, transposed, y, W):
    z = X @ W[:-1] + W[-1]
    if W.ndim == 1:
        value, slope = torch.nn.functional.binary_cross_entropy_with_logits(z, y), z.sigmoid() - y
    else:
        logs = z.log_softmax(1)
        value = torch.nn.functional.nll_loss(logs, y)
        slope = logs.exp() - (y[:, None] == torch.arange(W.shape[1])).to(z.dtype)
    grad = torch.cat([transposed @ slope / len(y) + STRENGTH * W[:-1], slope.mean(0, keepdim=True)])
    return value + STRENGTH / 2 * W[:-1].square().sum(), grad


@jax.jit
@functools.partial(jax.value_and_grad, argnums=2)
def with_jax(X, y, W):
    z = X @ W[:-1] + W[-1]
    losses = (
        jax.nn.softplus(z) - y * z
        if W.ndim == 1
        else -(jax.nn.log_softmax(z) * jax.nn.one_hot(y, W.shape[1], dtype=z.dtype)).sum(axis=1)
    )
    return losses.mean() + STRENGTH / 2 * (W[:-1] ** 2).sum()


def as_tensor(X):
    if not sparse.issparse(X):
        return torch.from_numpy(X)
    X = X.tocsr()
    return torch.sparse_csr_tensor(X.indptr, X.indices, X.data, X.shape, check_invariants=False)


@pytest.mark.filterwarnings("ignore:Sparse CSR")
@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("row", PROBLEMS)
def test_value_and_grad(benchmark, row, dtype):
    """The peers compute in the type of X, and ours always in float64."""
    rows, columns, layout, classes = PROBLEMS[row]
    X, is_binary = features(rows, columns, layout, dtype), classes == 2
    y = labels(X, classes).astype(dtype if is_binary else int)
    objective = fl.LinearObjective(
        X, y, "logistic" if is_binary else "softmax_cross_entropy", fl.L2(STRENGTH)
    )
    w = (
        np.random.default_rng(3).normal(size=objective.n_params)
        / min(columns, 30 if sparse.issparse(X) else columns) ** 0.5
    )
    W = np.ascontiguousarray(w if is_binary else w.reshape(classes, -1).T, dtype)

    theirs = LinearModelLoss(
        _loss.HalfBinomialLoss() if is_binary else _loss.HalfMultinomialLoss(n_classes=classes),
        True,
    )
    tensors = as_tensor(X), as_tensor(X.T), torch.from_numpy(y), torch.from_numpy(W)
    arrays = (
        jax_sparse.BCOO.from_scipy_sparse(X) if sparse.issparse(X) else jax.numpy.array(X),
        *map(jax.numpy.array, (y, W)),
    )
    floats = y.astype(dtype)

    def ours():
        value, grad = objective.value_and_grad(w)
        return value, grad if is_binary else grad.reshape(classes, -1).T

    def with_sklearn(threads):
        value, grad = theirs.loss_gradient(W.ravel(), X, floats, None, STRENGTH, threads)
        return value, grad.reshape(W.shape)

    peers = {
        "NumPy": lambda: with_numpy(X, y, W),
        "PyTorch": lambda: with_torch(*tensors),
        "JAX": lambda: jax.block_until_ready(with_jax(*arrays)),
        **{
            f"scikit-learn/{n}": functools.partial(with_sklearn, n)
            for n in {1, fl.get_num_threads()}
        },
    }
    yardsticks = {}
    if not sparse.issparse(X):
        torch.compiler.reset()
        peers["torch.compile"] = functools.partial(
            torch.compile(with_torch, dynamic=False), *tensors
        )
        if is_binary and X.nbytes > 1e8:
            yardsticks["the products alone"] = lambda: X @ W[:-1]
    place = cell("linear", f"{row}, {rows:,} x {columns:,}", "", dtype)
    race(benchmark, place, ours, peers, yardsticks, pause=0.12)


def test_hessian(benchmark):
    X = features(100_003, 101, "C")
    objective = fl.LinearObjective(X, labels(X, 2), "logistic", fit_intercept=False)
    points = itertools.cycle([w := np.full(101, 0.1), w + 1e-12])  # so that nothing is cached

    def with_blas():
        p = special.expit(X @ w)
        scaled = X * np.sqrt(p * (1 - p) / len(X))[:, None]
        return scaled.T @ scaled

    place = cell("linear", "Hessian, 100,003 x 101")
    race(
        benchmark, place, lambda: objective.hessian(next(points)), {"NumPy": with_blas}, pause=0.12
    )


def test_hessp(benchmark):
    """At one point, as a solver asks for it."""
    X = features(300_007, 101, "C")
    objective = fl.LinearObjective(X, labels(X, 2), "logistic", fit_intercept=False)
    w, v = np.random.default_rng(0).normal(size=(2, 101)) / 10
    bends = (p := special.expit(X @ w)) * (1 - p) / len(X)
    place, peers = cell("linear", "hessp, 300,007 x 101"), {"NumPy": lambda: (bends * (X @ v)) @ X}
    race(benchmark, place, lambda: objective.hessp(w, v), peers, pause=0.12)
