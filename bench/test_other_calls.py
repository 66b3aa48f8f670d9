"""Inverse links, best constants and penalties, beside NumPy, SciPy and PyTorch."""

import numpy as np
import pytest
import torch
from scipy import optimize, special

import fusedloss as fl
from pointwise_cases import SIZES
from race import cell, race


def jobs(n):
    """For each row of the report: our call, and those of the peers."""
    rng = np.random.default_rng(0)
    z, weight, labels = rng.normal(size=n), rng.random(n), rng.integers(5, size=n)
    binary, table = (labels > 2).astype(float), z[: n - n % 7].reshape(-1, 7)
    tensor, rows = torch.from_numpy(z), torch.from_numpy(table)
    logistic, poisson, softmax = fl.Logistic(), fl.PoissonLogLink(), fl.SoftmaxCrossEntropy()
    absolute, huber, net = fl.AbsoluteError(), fl.Huber(), fl.ElasticNet(0.2)

    def log_shares():
        logs = np.log(np.bincount(labels))
        return logs - logs.mean()

    def elastic_net(xp, w):
        signs = xp.sign(w)
        return 0.1 * (signs @ w) + 0.05 * (w @ w), 0.1 * (signs + w)

    return {
        "inverse_link, sigmoid": (
            lambda: logistic.inverse_link(z),
            {
                "NumPy": lambda: 1 / (1 + np.exp(-z)),
                "SciPy": lambda: special.expit(z),
                "PyTorch": tensor.sigmoid,
            },
        ),
        "inverse_link, exp": (
            lambda: poisson.inverse_link(z),
            {"NumPy": lambda: np.exp(z), "PyTorch": tensor.exp},
        ),
        "inverse_link, softmax": (
            lambda: softmax.inverse_link(table),
            {"SciPy": lambda: special.softmax(table, 1), "PyTorch": lambda: rows.softmax(1)},
        ),
        "best_constant, logistic": (
            lambda: logistic.best_constant(binary),
            {"NumPy": lambda: special.logit(binary.mean())},
        ),
        "best_constant, softmax": (lambda: softmax.best_constant(labels), {"NumPy": log_shares}),
        "best_constant, mae": (lambda: absolute.best_constant(z), {"NumPy": lambda: np.median(z)}),
        "best_constant, mae, weighted": (
            lambda: absolute.best_constant(z, sample_weight=weight),
            {"NumPy": lambda: np.quantile(z, 0.5, weights=weight, method="inverted_cdf")},
        ),
        "best_constant, huber": (
            lambda: huber.best_constant(z),
            {
                "SciPy": lambda: optimize.brentq(
                    lambda c: (c - z).clip(-1, 1).sum(), z.min(), z.max()
                )
            },
        ),
        "ElasticNet, value and gradient": (
            lambda: net.value_and_grad(z),
            {"NumPy": lambda: elastic_net(np, z), "PyTorch": lambda: elastic_net(torch, tensor)},
        ),
        "ElasticNet, prox": (
            lambda: net.prox(z),
            {
                "NumPy": lambda: (z - z.clip(-0.1, 0.1)) / 1.1,
                "PyTorch": lambda: torch.nn.functional.softshrink(tensor, 0.1).div_(1.1),
            },
        ),
    }


@pytest.fixture(scope="module", params=["1e3", "1e7"])
def sized_jobs(request):
    return request.param, jobs(SIZES[request.param])


@pytest.mark.parametrize("row", jobs(10))
def test_call(benchmark, sized_jobs, row):
    size, calls = sized_jobs
    race(benchmark, cell("other", row, size), *calls[row], tolerance=1e-6, pause=0.12)
