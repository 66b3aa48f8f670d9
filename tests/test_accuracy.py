"""Value, gradient and Hessian against exact arithmetic, over the whole range of each float type."""

import functools

import numpy as np
import pytest

import fusedloss as fl
from accuracy import Expected, assert_close, long_double_terms, mpmath_terms
from fusedloss.losses import CATALOGUE
from loss_table import ONE_ROW_PER_CLASS, each_float, each_row
from samples import SPREADS


def test_the_table_has_every_pointwise_loss():
    classes = {name for name, loss in CATALOGUE.items() if not loss()._traits.classes}
    assert classes == {row.name for row in ONE_ROW_PER_CLASS}


@functools.cache
def against_mpmath(row, dtype):
    draws = [row.draw(12, dtype, spread, seed) for seed, spread in enumerate(SPREADS)]
    y, z = np.concatenate(draws, axis=1)
    return Expected(row, y, z, mpmath_terms)


@functools.cache
def against_long_double(row, dtype, spread):
    return Expected(
        row, *row.draw(1500 if spread == "extreme" else 6000, dtype, spread), long_double_terms
    )


def one_at_a_time(loss, y, z):
    """Alone, so that an extreme neighbour cannot move an element to wider arithmetic."""
    each = [
        loss.value_grad_hess(y[i : i + 1], z[i : i + 1], reduction="none") for i in range(len(y))
    ]
    return np.concatenate(each, axis=1)


@each_float
@each_row
def test_against_mpmath(lib, row, dtype):
    expected = against_mpmath(row, dtype)
    expected.check(one_at_a_time(row.build(lib), expected.y, expected.z))
    expected.check(row.build(lib).value_grad_hess(expected.y, expected.z, reduction="none"))


@pytest.mark.parametrize("spread", SPREADS)
@each_float
@each_row
def test_dense_sweep(lib, row, dtype, spread):
    loss, expected = row.build(lib), against_long_double(row, dtype, spread)
    y, z = expected.y, expected.z
    expected.check([loss(y, z, reduction="none")])
    expected.check(loss.value_and_grad(y, z, reduction="none"))
    expected.check(loss.value_grad_hess(y, z, reduction="none"))
    if lib is fl and spread in ("wide", "extreme"):
        expected.check(one_at_a_time(loss, y, z))


@each_float
@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize("name", ["SquaredError", "Huber", "PseudoHuber", "SquaredLogError"])
def test_a_mean_of_subnormal_residuals_is_within_the_smallest_normal_number(
    isa, name, count, dtype
):
    tiny = np.finfo(dtype).tiny
    y, z = np.zeros(count, dtype), np.full(count, 0.9 * tiny, dtype)
    got, exact = (getattr(lib, name)().value_and_grad(y, z)[1] for lib in (fl, fl.reference))
    assert np.abs(got - exact).max() <= tiny


@each_float
@pytest.mark.parametrize("reduction", ["mean", "sum"])
def test_weights_down_to_the_smallest_subnormal_number(isa, reduction, dtype):
    weight = np.geomspace(1, np.finfo(dtype).smallest_subnormal, 3001).astype(dtype)
    y, z = np.zeros_like(weight), np.full_like(weight, 2**62)
    got, exact = (
        lib.SquaredError().value_and_grad(y, z, sample_weight=weight, reduction=reduction)[1]
        for lib in (fl, fl.reference)
    )
    assert_close(got, exact, dtype)
