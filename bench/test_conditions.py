"""Pointwise losses in other call forms, from other containers, and with fewer cores to use."""

import subprocess
import sys

import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch

import fusedloss as fl
from fusedloss import _core
from pointwise_cases import CASES, SIZES, each_float, each_size
from pointwise_peers import peers, yardsticks
from race import cell, mean_of_turn, race
from rivals import rivals

BY_NAME = {case.spec: case for case in CASES}
LOGISTIC = BY_NAME["logistic"]


def logistic_terms(xp, y, z):
    """By the plain formulas, which overflow for large scores."""
    e = xp.exp(z)
    return xp.log1p(e) - y * z, e / (1 + e)


def value(xp, y, z):
    return (xp.log1p(xp.exp(z)) - y * z).mean()


def unreduced(xp, y, z):
    losses, p = logistic_terms(xp, y, z)
    return losses, p - y


def with_hessian(xp, y, z):
    losses, p = logistic_terms(xp, y, z)
    return losses.mean(), (p - y) * (1 / len(z)), p * (1 - p) * (1 / len(z))


def widened(xp, y, z):
    y, z = (xp.asarray(x, dtype=xp.float32) for x in (y, z))
    losses, p = logistic_terms(xp, y, z)
    return losses.mean(), (p - y) * (1 / len(z))


FORMS = {
    "value alone": (value, "__call__", "mean"),
    'reduction="none"': (unreduced, "value_and_grad", "none"),
    "with the Hessian": (with_hessian, "value_grad_hess", "mean"),
}


@each_size
@each_float
@pytest.mark.parametrize("form", FORMS)
def test_call_form(benchmark, form, dtype, size):
    formula, method, reduction = FORMS[form]
    call, (y, z) = getattr(fl.Logistic(), method), LOGISTIC.arrays(SIZES[size], dtype)
    place = cell("conditions", f"logistic, {form}", size, dtype)
    race(benchmark, place, lambda: call(y, z, reduction=reduction), rivals(formula, y, z))


@each_size
@pytest.mark.parametrize("half", [np.float16, ml_dtypes.bfloat16])
def test_half_precision(benchmark, half, size):
    loss, (y, z) = fl.Logistic(), LOGISTIC.arrays(SIZES[size], half)
    place = cell("conditions", f"logistic, from {half.__name__}", size, "float32")
    race(benchmark, place, lambda: loss.value_and_grad(y, z), rivals(widened, y, z))


@each_size
def test_mixed_floats(benchmark, size):
    """Our arithmetic is float64 here, and that of the peers float32 where they choose."""
    loss, (y, z) = fl.Logistic(), LOGISTIC.arrays(SIZES[size], "float64")
    z = z.astype(np.float32)
    place = cell("conditions", "logistic, float64 labels", size, "float32")
    race(
        benchmark,
        place,
        lambda: loss.value_and_grad(y, z),
        peers(LOGISTIC, y, z),
        yardsticks(LOGISTIC, y, z),
    )


@each_size
@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
def test_columns(benchmark, library, size):
    loss, arrays = fl.Logistic(), LOGISTIC.arrays(SIZES[size], "float64")
    y, z = map(library.Series, arrays)
    # The peers pay for the views that they would need, and then read the same numbers.
    others = {
        name: lambda call=call: (y.to_numpy(), z.to_numpy(), call())[-1]
        for name, call in peers(LOGISTIC, *arrays).items()
    }
    place = cell("conditions", f"logistic, {library.__name__} columns", size)
    race(benchmark, place, lambda: loss.value_and_grad(y, z), others)


@each_size
@each_float
@pytest.mark.parametrize("what", ["results", "weights"])
def test_subnormal(benchmark, what, dtype, size):
    """JAX flushes every subnormal number to 0, so only gradients are compared."""
    case, tiny = BY_NAME["squared_error"], float(np.finfo(dtype).tiny)
    loss, (y, z), w = fl.SquaredError(), case.arrays(SIZES[size], dtype), None
    if what == "results":
        y, z = y * tiny**0.5 / 10, z * tiny**0.5 / 10
    else:
        w = ((tiny / 100) ** np.random.default_rng(0).random(len(y))).astype(dtype)
    others = {name: lambda call=call: call()[1] for name, call in peers(case, y, z, w).items()}
    place = cell("conditions", f"squared_error, subnormal {what}", size, dtype)
    race(benchmark, place, lambda: loss.value_and_grad(y, z, sample_weight=w)[1], others)


def on_one_thread(call):
    def limited():
        before = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            return call()
        finally:
            torch.set_num_threads(before)

    return limited


def serial_peers(case, y, z):
    """JAX has no setting for its threads."""
    calls = peers(case, y, z)
    serial = {f"{name}/1": on_one_thread(calls[name]) for name in ("PyTorch", "torch.compile")}
    return serial | {name: calls[name] for name in ("NumPy", "scikit-learn/1")}


@pytest.mark.parametrize("size", ["1e5", "1e7"])
@each_float
@pytest.mark.parametrize("spec", ["huber", "logistic"])
def test_one_thread(benchmark, request, spec, dtype, size):
    case = BY_NAME[spec]
    loss, (y, z) = fl.get_loss(spec), case.arrays(SIZES[size], dtype)
    request.addfinalizer(lambda: _core.request_threads(0))
    fl.set_num_threads(1)
    limit = {name: x for name, x in yardsticks(case, y, z).items() if "limit/False" in name}
    place = cell("conditions", f"{spec}, one thread", size, dtype)
    race(benchmark, place, lambda: loss.value_and_grad(y, z), serial_peers(case, y, z), limit)


@pytest.fixture
def busy_neighbour():
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        yield
        process.kill()


@pytest.mark.parametrize("size", ["1e5", "1e7"])
@each_float
def test_busy_neighbour(benchmark, busy_neighbour, dtype, size):
    loss, (y, z) = fl.Logistic(), LOGISTIC.arrays(SIZES[size], dtype)
    others = peers(LOGISTIC, y, z) | serial_peers(LOGISTIC, y, z)
    place = cell("conditions", "logistic, beside a busy process", size, dtype)
    race(benchmark, place, lambda: loss.value_and_grad(y, z), others, timer=mean_of_turn)


@pytest.mark.parametrize(("size", "rows"), [("1e4", 10_007), ("1e5", 100_003)])
def test_between_products(benchmark, request, size, rows):
    """A solver's loop, in which our threads and those of BLAS take turns."""
    (y, _), loss = LOGISTIC.arrays(rows, "float64"), fl.Logistic()
    X, w = np.random.default_rng(0).normal(size=(rows, 50)), np.full(50, 0.1)
    request.addfinalizer(lambda: _core.request_threads(0))

    def step(threads):
        _core.request_threads(threads)
        return X.T @ loss.value_and_grad(y, X @ w)[1]

    place = cell("threads", "logistic, between two products", size, target=1 / 1.1)
    race(benchmark, place, lambda: step(0), {"one thread": lambda: step(1)}, timer=mean_of_turn)
