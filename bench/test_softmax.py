"""Mean softmax cross-entropy and its gradient."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from sklearn._loss.loss import HalfMultinomialLoss

import fusedloss as fl
from fusedloss.cli.eager_formulas import softmax_cross_entropy
from memory_limit import bare_writes
from pointwise_peers import THREAD_COUNTS
from race import cell, race

SIZES = {"2e5": 200_003, "1e7": 10_000_019}


def with_torch(y, z):
    minus_one = torch.full((len(y), 1), -1, dtype=z.dtype)

    def call():
        grad = torch.log_softmax(z, 1)
        value = torch.nn.functional.nll_loss(grad, y)
        return value, grad.exp_().scatter_add_(1, y[:, None], minus_one).mul_(1 / len(y))

    return call


def with_torch_compile(y, z):
    def formula(y, z):
        shifted = z - z.amax(1, keepdim=True)
        e = shifted.exp()
        total = e.sum(1, keepdim=True)
        is_label = torch.arange(z.shape[1]) == y[:, None]
        value = (total.log() - shifted.gather(1, y[:, None])).mean()
        return value, e * (1 / len(y) / total) - is_label.to(z.dtype) * (1 / len(y))

    torch.compiler.reset()
    compiled = torch.compile(formula, dynamic=False, fullgraph=True)
    return lambda: compiled(y, z)


def with_jax(y, z):
    def value(z, y):
        return -jnp.take_along_axis(jax.nn.log_softmax(z), y[:, None], 1).mean()

    function, arrays = jax.jit(jax.value_and_grad(value)), jax.device_put((z, y))
    return lambda: jax.block_until_ready(function(*arrays))


def with_scikit_learn(y, z, threads):
    loss, labels = HalfMultinomialLoss(n_classes=z.shape[1]), y.astype(z.dtype)

    def call():
        losses, grad = loss.loss_gradient(labels, z, n_threads=threads)
        grad *= 1 / len(y)
        return losses.mean(), grad

    return call


def run(benchmark, suite, classes, order, dtype, size):
    rng = np.random.default_rng(classes)
    z = np.asarray(3 * rng.normal(size=(SIZES[size] // classes, classes)), dtype, order=order)
    y = rng.integers(classes, size=len(z))
    tensors = torch.from_numpy(y), torch.from_numpy(z)
    peers = {
        "NumPy": lambda: softmax_cross_entropy(np, y, z, 1 / len(y)),
        "PyTorch": with_torch(*tensors),
        "torch.compile": with_torch_compile(*tensors),
    }
    if order == "C":  # JAX would get a reordered copy for nothing
        peers["JAX"] = with_jax(y, z)
    peers |= {
        f"scikit-learn/{threads}": with_scikit_learn(y, z, threads) for threads in THREAD_COUNTS
    }
    flat = z.ravel(order)
    limit = {f"memory limit/{way}": call for way, call in bare_writes(flat, flat).items()}
    place = cell(suite, f"K = {classes:,}", size, dtype)
    loss = fl.SoftmaxCrossEntropy()
    race(benchmark, place, lambda: loss.value_and_grad(y, z), peers, limit)


each_size = pytest.mark.parametrize("size", SIZES)
each_float = pytest.mark.parametrize("dtype", ["float32", "float64"])


@each_size
@each_float
@pytest.mark.parametrize("classes", [3, 10, 100, 1_000, 50_000])
def test_c_order(benchmark, classes, dtype, size):
    run(benchmark, "softmax", classes, "C", dtype, size)


@each_size
@each_float
@pytest.mark.parametrize("classes", [7, 301])
def test_fortran_order(benchmark, classes, dtype, size):
    run(benchmark, "softmax, Fortran order", classes, "F", dtype, size)
