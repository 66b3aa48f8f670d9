"""Relations that hold for every loss: weights, reductions, call forms and lengths."""

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fusedloss as fl
from accuracy import assert_agree, assert_close, assert_same_bits, differentiate
from loss_table import ONE_ROW_PER_CLASS, RMSE, each_class, each_float, each_row

FLOATS = st.sampled_from([np.float32, np.float64])
SEEDS = st.integers(0, 2**32 - 1)


def edge_lengths(dtype):
    block = 8192 // np.dtype(dtype).itemsize
    edges = [block, 2 * block, 2048, 8192, 32768]
    return [*range(200), *(edge + step for edge in edges for step in (-1, 0, 1, 63, 65))]


@each_float
@each_class
def test_every_length(isa, row, dtype):
    loss, twin = row.build(), row.build(fl.reference)
    y, z = row.draw(max(edge_lengths(dtype)), dtype)
    if row is RMSE:
        for n in edge_lengths(dtype)[2:]:
            assert_agree(
                loss.value_and_grad(y[:n], z[:n]), twin.value_and_grad(y[:n], z[:n]), dtype
            )
        return
    whole = loss.value_grad_hess(y, z, reduction="none")
    assert_agree(whole, twin.value_grad_hess(y, z, reduction="none"), dtype)
    totals = np.cumsum([[0, *whole[0]], [0, *abs(whole[0])]], axis=1, dtype=np.longdouble)
    for n in edge_lengths(dtype):
        fence = np.full((2, n + 2), 7, dtype)
        total, *_ = loss.value_grad_hess(
            y[:n], z[:n], reduction="sum", out=(fence[0, 1:-1], fence[1, 1:-1])
        )
        assert abs(total - totals[0, n]) <= 2 * np.finfo(dtype).eps * totals[1, n]
        assert_agree(fence[:, 1:-1], [whole[1][:n], whole[2][:n]], dtype)
        assert (fence[:, [0, -1]] == 7).all()


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@each_float
@each_row
def test_weighted_results_match_the_reference(isa, row, dtype, reduction):
    y, z = row.draw((41, 3), dtype)
    for shape in [(), (41,), (41, 3)]:
        options = {"reduction": reduction, "sample_weight": np.random.default_rng(1).random(shape)}
        got = row.build().value_grad_hess(y, z, **options)
        expected = row.build(fl.reference).value_grad_hess(y, z, **options)
        assert_agree(got, expected, dtype)
        assert [type(a) for a in got] == [type(b) for b in expected]
        assert [a.dtype for a in got[1:]] == [dtype, dtype]


@each_class
@given(dtype=FLOATS, seed=SEEDS, counts=st.lists(st.integers(0, 4), min_size=2, max_size=90))
def test_an_integer_weight_repeats_the_row(isa, row, dtype, seed, counts):
    counts = np.array([1, 1, *counts])
    y, z = row.draw(len(counts), dtype, seed=seed)
    value, grad = row.build().value_and_grad(y, z, sample_weight=counts)
    y_long, z_long = np.repeat(y, counts), np.repeat(z, counts)
    long_value, long_grad = row.build().value_and_grad(y_long, z_long)
    size = long_value if row is RMSE else abs(row.build()(y_long, z_long, reduction="none")).mean()
    assert abs(value - long_value) <= 4 * np.finfo(dtype).eps * size
    gathered = np.bincount(np.repeat(np.arange(len(counts)), counts), long_grad, len(counts))
    assert_close(grad, gathered, dtype, eps=8)


@each_class
@given(dtype=FLOATS, seed=SEEDS, n=st.integers(1, 5000), weighted=st.booleans())
def test_the_call_forms_agree(isa, row, dtype, seed, n, weighted):
    loss, (y, z) = row.build(), row.draw(n, dtype, seed=seed)
    weight = np.random.default_rng(seed).random(n) if weighted else None
    full = loss.value_grad_hess(y, z, sample_weight=weight)
    assert loss(y, z, sample_weight=weight) == full[0]
    assert_same_bits(loss.value_and_grad(y, z, sample_weight=weight), full[:2])


@each_float
@each_class
def test_a_weight_of_zero_leaves_anything_out(lib, row, dtype):
    loss, (y, z) = row.build(lib), row.draw(100, dtype)
    weight = np.arange(100) % 3
    kept = weight > 0
    clean = loss.value_grad_hess(y, z, sample_weight=weight)
    for junk in (np.nan, np.inf, -7.5):
        dirty = loss.value_grad_hess(
            np.where(kept, y, dtype(junk)), np.where(kept, z, dtype(junk)), sample_weight=weight
        )
        assert_same_bits(dirty, clean)
    assert not clean[1][~kept].any()
    assert not clean[2][~kept].any()


@pytest.mark.parametrize("scale", [5e-324, 1e-300, 1e-44, 1e-20, 1e30, 1e39, 1e300, 1e307])
@each_float
@pytest.mark.parametrize(
    "row", [RMSE, *(r for r in ONE_ROW_PER_CLASS if r.name in ("Logistic", "Huber"))], ids=repr
)
def test_a_mean_ignores_the_scale_of_its_weights(lib, row, dtype, scale):
    loss, (y, z) = row.build(lib), row.draw(300, dtype)
    weight = np.arange(300) % 4.0
    expected = loss.value_grad_hess(y, z, sample_weight=weight)
    assert_agree(loss.value_grad_hess(y, z, sample_weight=weight * scale), expected, dtype)
    assert_close(loss(y, z, sample_weight=weight * scale), expected[0], dtype)


@each_float
def test_small_weights_do_not_underflow_small_losses(lib, dtype):
    tiny = float(np.finfo(dtype).tiny)
    z, weight = np.full(99, 2**10 * tiny / 3, dtype), np.full(99, 2.0**-30, dtype)
    assert_close(lib.AbsoluteError()(0 * z, z, sample_weight=weight), float(z[0]), dtype)


@each_float
def test_rmse_derivatives_are_those_of_its_value(lib, dtype):
    y, z = RMSE.draw(5, dtype)
    weight = [1, 2, 3, 4, 5]
    got = lib.RootMeanSquaredError().value_grad_hess(y, z, sample_weight=weight)
    with mpmath.workprec(400):
        for i in range(5):

            def cost(at, i=i):
                moved = [at if j == i else mpmath.mpf(float(z[j])) for j in range(5)]
                return mpmath.sqrt(
                    sum(w * (a - float(b)) ** 2 for w, a, b in zip(weight, moved, y, strict=True))
                    / 15
                )

            exact = differentiate(cost, mpmath.mpf(float(z[i])), mpmath.mpf(2) ** -100)
            assert_close([got[0], got[1][i]], [float(term) for term in exact[:2]], dtype)
            largest_term = weight[i] / 15 / got[0]
            assert abs(got[2][i] - float(exact[2])) <= 4 * np.finfo(dtype).eps * largest_term
