"""The options of softmax and the other multiclass losses, as a mean and its gradient."""

import functools

import ml_dtypes
import numpy as np
import pytest
from torch.nn import functional

import fusedloss as fl
from fusedloss.cli.eager_formulas import formula_of
from pointwise_cases import SIZES
from race import cell, race
from rivals import as_tensor, rivals

CLASSES = 37
WEIGHTS = np.linspace(0.5, 2, CLASSES, dtype=np.float32)


def one_hot(xp, y, z):
    return y[:, None] == xp.arange(z.shape[1])


def picked(xp, y, z):
    return z[xp.arange(len(y)), y]


def softmax_parts(xp, z):
    shifted = z - xp.amax(z, 1)[:, None]
    e = xp.exp(shifted)
    total = e.sum(1)
    return shifted, e / total[:, None], xp.log(total)


def of_distributions(xp, t, z):
    shifted, p, log_total = softmax_parts(xp, z)
    return log_total.mean() - (t * shifted).sum() / len(z), (p - t) * (1 / len(z))


def of_labels(xp, y, z, share=None):
    shifted, p, log_total = softmax_parts(xp, z)
    losses, grad = log_total - picked(xp, y, shifted), xp.where(one_hot(xp, y, z), p - 1, p)
    return (
        (losses.mean(), grad * (1 / len(z)))
        if share is None
        else (losses @ share, grad * share[:, None])
    )


def smoothed(xp, y, z):
    return of_distributions(
        xp, xp.asarray(one_hot(xp, y, z), dtype=z.dtype) * 0.9 + 0.1 / CLASSES, z
    )


def class_weighted(xp, y, z, weights):
    return of_labels(xp, y, z, weights[y] / weights[y].sum())


def categorical(xp, y, p):
    own = picked(xp, y, p)
    return -xp.log(own).mean(), one_hot(xp, y, p) * (-1 / len(p) / own)[:, None]


def categorical_of_distributions(xp, t, p):
    return -(t * xp.log(p)).sum() / len(p), t / p * (-1 / len(p))


def hinge(xp, y, z):
    is_own = one_hot(xp, y, z)
    others = xp.where(is_own, -xp.inf, z)
    rival = others.argmax(1)
    excess = (1 + picked(xp, rival, z) - picked(xp, y, z)).clip(0)
    slope = (xp.sign(excess) * (1 / len(z)))[:, None]
    return excess.mean(), xp.where(is_own, -slope, one_hot(xp, rival, z) * slope)


SOFTMAX = fl.SoftmaxCrossEntropy()
# The loss, its formula, and the kinds of its targets and predictions.
JOBS = {
    "softmax, distributions": (SOFTMAX, of_distributions, "p", "z"),
    "softmax, label smoothing": (fl.SoftmaxCrossEntropy(0.1), smoothed, "y", "z"),
    "softmax, class weights": (fl.SoftmaxCrossEntropy(0, WEIGHTS), class_weighted, "y", "z", "w"),
    "softmax, scores to 300": (SOFTMAX, of_labels, "y", "large"),
    "categorical_cross_entropy": (fl.CategoricalCrossEntropy(), categorical, "y", "p"),
    "categorical_cross_entropy, distributions": (
        fl.CategoricalCrossEntropy(),
        categorical_of_distributions,
        "t",
        "p",
    ),
    "multiclass_hinge": (fl.MulticlassHinge(), hinge, "y", "z"),
}


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("row", JOBS)
def test_value_and_grad(benchmark, row, size):
    loss, formula, *kinds = JOBS[row]
    rng, rows = np.random.default_rng(0), SIZES[size] // CLASSES
    z = 3 * rng.standard_normal((rows, CLASSES), np.float32)
    p = SOFTMAX.inverse_link(z[::-1])
    given = {
        "y": rng.integers(CLASSES, size=rows),
        "z": z,
        "large": 30 * z,
        "p": p,
        "t": p[::-1].copy(),
        "w": WEIGHTS,
    }
    arrays = [given[kind] for kind in kinds]
    ours = functools.partial(loss.value_and_grad, *arrays[:2])
    peers = rivals(formula, *arrays)
    if kinds[0] == "y" and (eager := formula_of(loss)):
        peers["NumPy/in place"] = functools.partial(eager, np, *arrays, 1 / rows)
    race(benchmark, cell("multiclass", row, size, "float32"), ours, peers)


@pytest.mark.parametrize("half", [np.float16, ml_dtypes.bfloat16])
def test_perplexity(benchmark, half):
    """PyTorch's own call rounds each loss to half precision, and the formula widens as we do."""
    rng = np.random.default_rng(0)
    y, z = (
        rng.integers(50_257, size=199),
        rng.standard_normal((199, 50_257), np.float32).astype(half),
    )

    def formula(xp, y, z):
        shifted, _, log_total = softmax_parts(xp, xp.asarray(z, dtype=xp.float32))
        return (log_total - picked(xp, y, shifted)).mean()

    tensors = as_tensor(z), as_tensor(y)
    peers = rivals(formula, y, z) | {
        "PyTorch/own": lambda: functional.cross_entropy(*tensors).item()
    }
    place = cell("multiclass", f"softmax value, K = 50,257, from {half.__name__}", "1e7", "float32")
    race(benchmark, place, lambda: SOFTMAX(y, z), peers, tolerance=1e-2)
