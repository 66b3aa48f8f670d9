"""Multiclass values and derivatives against mpmath, the reference and PyTorch."""

import functools
import itertools
import math

import mpmath
import numpy as np
import pytest
import torch
from mpmath import mpf

import fusedloss as fl
from accuracy import BOUND_IN_EPS, assert_close, bits_needed, differentiate, long_double
from fusedloss.losses import CATALOGUE
from loss_table import each_float
from row_table import ROWS, each_row, one_hot

INF, LN2 = math.inf, math.log(2)


def test_the_table_has_every_multiclass_loss():
    classes = {name for name, loss in CATALOGUE.items() if loss()._traits.classes}
    assert classes == {"SoftmaxKL", *(row.name for row in ROWS)}  # which has a file of its own


def distributions(y, z):
    return y if y.shape == z.shape else one_hot(y, z.shape[-1])


def mpmath_terms(row, y, z):
    values, derivatives = [], []
    for t, scores in zip(distributions(y, z).tolist(), z.tolist(), strict=True):
        with mpmath.workprec(bits_needed(*scores)):
            parameters = {name: mpf(value) for name, value in row.parameters.items()}
            t, scores = [mpf(x) for x in t], [mpf(x) for x in scores]
            step = min(1, *map(abs, scores)) * mpf(2) ** -120
            for k, score in enumerate(scores):

                def value(at, k=k, t=t, scores=scores, parameters=parameters):
                    return row.exact(t, [*scores[:k], at, *scores[k + 1 :]], **parameters)

                terms = [long_double(term) for term in differentiate(value, score, step)]
                derivatives.append(terms[1:])
            values.append(terms[0])
    return np.array(values), *np.array(derivatives).T.reshape(2, *z.shape)


def long_double_terms(row, y, z):
    terms = row.build(fl.reference)._terms(
        distributions(y, z).astype(np.longdouble), z.astype(np.longdouble)
    )
    return [np.asarray(term, np.longdouble) for term in itertools.islice(terms, 3)]


def check(row, y, z, results, exact):
    """The bound of docs/losses.md, with the movement that one ulp of the scores causes."""
    limits, t = np.finfo(z.dtype), distributions(y, z)
    sizes = [abs(term) for term in exact]
    ulp = np.spacing(abs(z)).astype(np.longdouble)
    if row.name == "SoftmaxCrossEntropy":
        # Each result depends on its own gap to the top score, and on the others' by their share.
        top = z.argmax(-1, keepdims=True)
        gap_ulp = np.maximum(ulp, np.take_along_axis(ulp, top, -1))
        shares = exact[2] * (np.arange(z.shape[-1]) != top) + np.finfo(np.longdouble).tiny
        row_ulp = np.average(gap_ulp, axis=-1, weights=shares, keepdims=True)
        movements = [
            (abs(exact[1]) * gap_ulp).sum(-1),
            *[exact[2] * np.maximum(gap_ulp, row_ulp)] * 2,
        ]
        smoothing = row.parameters.get("label_smoothing", 0)
        t = (1 - smoothing) * t + smoothing / z.shape[-1]
        sizes[1] = np.maximum(sizes[1], np.minimum(t, 1 - t))
    else:
        movements = [(abs(exact[1]) * ulp).sum(-1), exact[2] * ulp, 0]
    for got, right, size, movement in zip(results, exact, sizes, movements, strict=False):
        with np.errstate(invalid="ignore"):
            excess = abs(got - right) - movement - limits.tiny
            is_sound = (excess <= BOUND_IN_EPS * limits.eps * size) | (
                (abs(right) > limits.max) & (abs(got) > limits.max)
            )
        assert is_sound.all(), f"off by {(excess / size)[~is_sound].max() / limits.eps:.3g} eps"


@functools.cache
def against_mpmath(row, dtype):
    spreads = [1e-6, 1, 15, np.finfo(dtype).maxexp / 3, np.finfo(dtype).max / 3]
    draws = [row.draw((3, 3), dtype, float(spread), seed) for seed, spread in enumerate(spreads)]
    y, z = (np.concatenate(part) for part in zip(*draws, strict=True))
    return y, z, mpmath_terms(row, y, z)


@each_float
@each_row
def test_against_mpmath(lib, row, dtype):
    y, z, exact = against_mpmath(row, dtype)
    check(row, y, z, row.build(lib).value_grad_hess(y, z, reduction="none"), exact)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    "shape", [(999, 2), (999, 3), (700, 10), (130, 100), (70, 1000), (2, 140_001)], ids=str
)
@each_float
@each_row
def test_dense_sweep(isa, row, dtype, shape, order):
    for spread in (0.5, 12):
        y, z, exact = drawn(row, dtype, shape, spread)
        y, z, loss = np.asarray(y, order=order), np.asarray(z, order=order), row.build()
        check(row, y, z, loss.value_grad_hess(y, z, reduction="none"), exact)
        check(row, y, z, [loss(y, z, reduction="none")], exact)


@functools.lru_cache(maxsize=8)
def drawn(row, dtype, shape, spread):
    y, z = row.draw(shape, dtype, spread)
    return y, z, long_double_terms(row, y, z)


TAIL = math.exp(-40) + math.exp(-41)  # 5.81123644463e-18

# loss, parameters, y, z, then the mean and as many of its derivatives as are given
CASES = {
    "a confident row": (
        "SoftmaxCrossEntropy",
        (),
        [0],
        [[40, 0, -1]],
        TAIL,
        [[-TAIL, math.exp(-40), math.exp(-41)]],
        [[TAIL, math.exp(-40), math.exp(-41)]],
    ),
    "a masked class": (
        "SoftmaxCrossEntropy",
        (),
        [[1, 0, 0]],
        [[0, 0, -INF]],
        LN2,
        [[-0.5, 0.5, 0]],
        [[0.25, 0.25, 0]],
    ),
    "a masked true class": ("SoftmaxCrossEntropy", (), [2], [[0, 0, -INF]], INF, [[0.5, 0.5, -1]]),
    "smoothing onto a masked class": (
        "SoftmaxCrossEntropy",
        (0.5,),
        [0],
        [[0, -INF]],
        INF,
        [[0.25, -0.25]],
    ),
    "a certain true class": ("SoftmaxCrossEntropy", (), [0], [[INF, 3]], 0, [[0, 0]], [[0, 0]]),
    "a certain wrong class": ("SoftmaxCrossEntropy", (), [1], [[INF, 3]], INF, [[1, -1]], [[0, 0]]),
    "a gap past float32": (
        "SoftmaxCrossEntropy",
        (),
        [1],
        [[2.0**127, -(2.0**127)]],
        2.0**128,
        [[1, -1]],
    ),
    "one class": ("SoftmaxCrossEntropy", (), [0, 0], [[3], [4]], 0, [[0], [0]]),
    "class weights on indices": (
        "SoftmaxCrossEntropy",
        (0, [3, 1]),
        [0, 1],
        [[0, 0], [0, 0]],
        LN2,
        [[-0.375, 0.375], [0.125, -0.125]],
    ),
    "class weights on one-hot rows": (
        "SoftmaxCrossEntropy",
        (0, [3, 1]),
        [[1, 0], [0, 1]],
        [[0, 0], [0, 0]],
        LN2,
        [[-0.375, 0.375], [0.125, -0.125]],
    ),
    "a class of no weight": (
        "SoftmaxCrossEntropy",
        (0, [1, 0]),
        [0, 1],
        [[0, 0], [np.nan, 0]],
        LN2,
        [[-0.5, 0.5], [0, 0]],
    ),
    "an impossible wrong class": (
        "CategoricalCrossEntropy",
        (),
        [[0.5, 0.5, 0]],
        [[0.5, 0.5, 0]],
        LN2,
        [[-1, -1, 0]],
        [[2, 2, 0]],
    ),
    "an impossible true class": ("CategoricalCrossEntropy", (), [1], [[1, 0]], INF, [[0, -INF]]),
    "clipping below float32's eps": (
        "CategoricalCrossEntropy",
        (1e-15,),
        [0],
        [[1, 0]],
        1.0000000000000005e-15,
        [[0, 0]],
    ),
    "tied rivals": (
        "MulticlassHinge",
        (),
        [0, 1],
        [[0, 0, 0]] * 2,
        1,
        [[-0.5, 0.5, 0], [0.5, -0.5, 0]],
    ),
    "the hinge's kink": ("MulticlassHinge", (), [0], [[1, 0]], 0, [[0, 0]]),
    "no rival": ("MulticlassHinge", (), [0], [[1, -INF]], 0, [[0, 0]]),
    "a certain rival": ("MulticlassHinge", (), [0], [[1, INF]], INF, [[-1, 1]]),
}


@each_float
@pytest.mark.parametrize("case", CASES)
def test_known_value(lib, case, dtype):
    name, parameters, y, z, *expected = CASES[case]
    got = getattr(lib, name)(*parameters).value_grad_hess(dtype(y), dtype(z))
    for result, right in zip(got, expected, strict=False):
        assert_close(result, right, dtype)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("classes", [200, 70_000])
def test_the_first_of_far_apart_rivals(lib, classes, order):
    z = np.zeros((20, classes), order=order)
    z[:, [77, 130, classes - 1]] = 1
    grad = lib.MulticlassHinge().value_and_grad([0, 77] * 10, z, reduction="sum")[1]
    assert grad.argmax(axis=1).tolist() == [77, 130] * 10


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize("classes", [5, 300])
@pytest.mark.parametrize(
    ("targets", "smoothing", "weighted", "ignore_index"),
    [
        *itertools.product(["indices"], [0], [False, True], [None, -100, 2]),
        *itertools.product(["indices"], [0.2], [False], [None, -100]),
        *itertools.product(["soft"], [0, 0.2], [False], [None]),
    ],
)
def test_against_torch(lib, targets, smoothing, weighted, ignore_index, classes, reduction):
    row = next(row for row in ROWS if row.targets == targets)
    y, z = row.draw((40, classes))
    if ignore_index is not None:
        y[::3] = ignore_index
    weight = np.linspace(0.5, 2, classes) if weighted else None
    logits = torch.tensor(z, requires_grad=True)
    expected = torch.nn.functional.cross_entropy(
        logits,
        torch.tensor(y),
        None if weight is None else torch.tensor(weight),
        ignore_index=ignore_index or -100,
        reduction=reduction,
        label_smoothing=smoothing,
    )
    expected.sum().backward()
    value, grad = lib.SoftmaxCrossEntropy(smoothing, weight, ignore_index).value_and_grad(
        y, z, reduction=reduction
    )
    np.testing.assert_allclose(value, expected.detach(), rtol=1e-11)
    np.testing.assert_allclose(grad, logits.grad, rtol=1e-10)
