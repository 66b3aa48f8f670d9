"""SoftmaxKL against mpmath and PyTorch, above all where the two models nearly agree."""

import functools

import ml_dtypes
import mpmath
import numpy as np
import pytest
import torch

import fusedloss as fl
from loss_table import each_float

INF = np.inf
each_lib = pytest.mark.parametrize("lib", [fl, fl.reference], ids=["kernel", "reference"])


def exact(y, z, temperature):
    """For each row its value, gradient, Hessian's diagonal and target distribution."""
    rows = []
    with mpmath.workdps(80):
        for pair in zip(y.tolist(), z.tolist(), strict=True):
            p, q = ([mpmath.exp(mpmath.mpf(x) / temperature) for x in row] for row in pair)
            p, q = (np.array(e) / mpmath.fsum(e) for e in (p, q))
            value = mpmath.fsum(a * mpmath.log(a / b) for a, b in zip(p, q, strict=True) if a)
            rows.append([value, (q - p) / temperature, q * (1 - q) / temperature**2, p])
    return [np.array(part, float) for part in zip(*rows, strict=True)]


def pair(shape, gap, dtype, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.normal(size=shape) * rng.uniform(0.1, 6, (*shape[:-1], 1))
    return y.astype(dtype), (y + 3 + gap * rng.normal(size=shape)).astype(dtype)


@functools.cache
def exact_case(classes, gap, dtype, temperature):
    return exact(*pair((6, classes), gap, dtype), temperature)


@each_float
@each_lib
@pytest.mark.parametrize("gap", [1e-5, 1e-2, 0.5, 8])
@pytest.mark.parametrize(("classes", "temperature"), [(2, 1), (7, 0.7), (301, 2)])
def test_against_mpmath(isa, lib, dtype, gap, classes, temperature):
    y, z = pair((6, classes), gap, dtype)
    value, grad, hess, p = exact_case(classes, gap, dtype, temperature)
    got = lib.SoftmaxKL(temperature).value_grad_hess(y, z, reduction="none")
    bound = 64 * np.finfo(dtype).eps
    np.testing.assert_allclose(got[0], value, bound)
    np.testing.assert_allclose(got[2], hess, bound, np.finfo(dtype).tiny)
    # A gradient changes sign, so its error is judged by the usual size of its class's.
    sizes = np.abs(grad) + p / temperature * np.abs(grad * temperature).sum(1, keepdims=True)
    assert (np.abs(got[1] - grad) <= bound * sizes + np.finfo(dtype).tiny).all()


@each_float
def test_a_flat_row_that_differs_at_the_top_alone(isa, dtype):
    y = np.linspace(0, 1, 3000, dtype=dtype)[None]
    z = y + dtype(0.01) * (y == 1)
    bound = 1e-6 if dtype is np.float32 else 1e-11
    assert fl.SoftmaxKL()(y, z) == pytest.approx(exact(y, z, 1)[0][0], rel=bound)


@each_float
@pytest.mark.parametrize("shape", [(700, 3), (3, 9, 50), (5, 1500), (40, 1100), (2, 140_001)])
@pytest.mark.parametrize("order", "CF")
def test_every_tiling_equals_the_reference(isa, dtype, shape, order):
    y, z = (np.asarray(x, order=order) for x in pair(shape, 0.1, dtype))
    y[..., 1], z[0, ..., 1] = -INF, -INF
    weight = np.arange(shape[0]) % 4 + 0.5 * (shape[0] == 2)
    z[weight == 0] = np.nan
    got, expected = (
        lib.SoftmaxKL(1.5).value_grad_hess(y, z, sample_weight=weight, reduction="none")
        for lib in (fl, fl.reference)
    )
    bound = 64 * np.finfo(dtype).eps
    for ours, theirs in zip(got, expected, strict=True):
        np.testing.assert_allclose(
            ours, theirs, bound, bound * theirs.max() * (ours.shape == shape)
        )
    in_place = fl.SoftmaxKL(1.5).value_and_grad(y, z, sample_weight=weight, reduction="none", out=z)
    np.testing.assert_array_equal(in_place[1], got[1])


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.int8, np.int64, np.float32])
def test_any_type_agrees_with_pytorch(dtype):
    y, z = pair((9, 333), 1, dtype)
    p, q = (torch.tensor(x.astype(float) / 2).log_softmax(1) for x in (y, z))
    expected = torch.nn.functional.kl_div(q, p, reduction="batchmean", log_target=True)
    assert fl.get_loss("softmax_kl:temperature=2")(y, z) == pytest.approx(expected.item(), rel=1e-6)


@each_float
@each_lib
@pytest.mark.parametrize("more", [0, 200])
def test_masks_and_limits(isa, lib, dtype, more):
    low = np.finfo(dtype).min
    y = [[0, 0, -INF], [0, 0, -INF], [0, 0, 0], [1, 1, low], [INF, 0, 0], [INF, 0, 0], [1, 2, 3]]
    z = [[5, 5, -INF], [0, 0, 0], [0, 0, -INF], [2, 2, low], [0, 0, 0], [INF, 1, 2], [2, 3, 4]]
    y, z = (np.c_[x, np.full((7, more), -INF)].astype(dtype) for x in (y, z))
    values, grad = lib.SoftmaxKL().value_and_grad(y, z, reduction="none")
    np.testing.assert_allclose(values, [0, np.log(1.5), INF, 0, np.log(3), 0, 0], 1e-6)
    expected = np.zeros(y.shape)
    expected[[1, 2, 4], :3] = np.array([[-1, -1, 2], [1, 1, -2], [-4, 2, 2]]) / 6
    np.testing.assert_allclose(grad, expected, 1e-6)


@each_lib
@pytest.mark.parametrize(
    ("y", "z", "message"),
    [
        ([0, 1], [[0.0, 1], [1, 0]], "both hold logits"),
        ([[0, np.nan]], [[0.0, 1]], r"y_true\[0, 1\] is NaN"),
        ([[0.0, 1]], [[np.nan, 1]], r"y_pred\[0, 0\] is NaN"),
        ([[-INF, -INF]], [[0.0, 1]], r"y_true\[0\] is all -inf"),
        ([[0.0, 1]], [[-INF, -INF]], r"y_pred\[0\] is all -inf"),
    ],
)
def test_bad_input(lib, y, z, message):
    with pytest.raises(ValueError, match=message):
        lib.SoftmaxKL()(np.array(y), np.array(z))


def test_it_evaluates_by_group_and_trains_no_classical_model():
    y, z = pair((40, 9), 0.1, np.float64)
    report = fl.evaluate(y, {"small": z}, "softmax_kl", by=np.arange(40) // 20)
    expected = fl.SoftmaxKL()(y, z, reduction="none").reshape(2, 20).mean(axis=1)
    np.testing.assert_allclose(report.mean.ravel(), expected)
    with pytest.raises(ValueError, match="two sets of logits"):
        fl.LinearObjective(z, y, "softmax_kl")
    with pytest.raises(ValueError, match="two sets of logits"):
        fl.SoftmaxKL().grad_and_curvature(y, z)
    with pytest.raises(ValueError, match="SoftmaxCrossEntropy finds it"):
        fl.SoftmaxKL().best_constant(y)
