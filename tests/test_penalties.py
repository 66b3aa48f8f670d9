"""The penalties on their own."""

import pickle

import numpy as np
import pytest

import fusedloss as fl
import layouts
from accuracy import assert_close, assert_same_bits, raises


def test_known_values(lib):
    w = [[3, -0.5], [0, -4]]
    assert_same_bits(lib.L2(2).value_and_grad(w), (25.25, [[6, -1], [0, -8]]))
    assert_same_bits(lib.L1(2).value_and_grad(w), (15, [[2, -2], [0, -2]]))
    assert lib.ElasticNet(2, 0.25)(w) == 0.25 * 15 + 0.75 * 25.25
    assert lib.L1(2).prox(w, 0.5).tolist() == [[2, 0], [0, -3]]
    assert lib.ElasticNet(2).prox(w).tolist() == [[1, 0], [0, -1.5]]
    assert lib.L2(1)([]) == 0


@pytest.mark.parametrize("layout", layouts.ALL)
def test_the_reference_agrees(isa, layout):
    w = layout(np.random.default_rng(0).normal(size=(301, 7)))
    ours, plain = (lib.ElasticNet(0.7, 0.3) for lib in (fl, fl.reference))
    for got, expected in zip(ours.value_and_grad(w), plain.value_and_grad(w), strict=True):
        assert_close(got, expected, np.float64)
    assert_same_bits([ours.prox(w, 2)], [plain.prox(w, 2)])


@pytest.mark.parametrize(
    ("strength", "w", "value"), [(2e-300, 1e200, 1e100), (2e300, 1e-200, 1e-100), (0, 1e200, 0)]
)
def test_squares_beyond_float64(lib, strength, w, value):
    assert_close(lib.L2(strength)([w]), value, np.float64)


def test_a_huge_step_gives_zero(lib):
    assert lib.ElasticNet(1e300).prox([1.0, -1e300], 1e300).tolist() == [0, 0]


@pytest.mark.parametrize("method", ["__call__", "value_and_grad", "prox"])
@pytest.mark.parametrize("strength", [0, 1])
def test_bad_coefficients(lib, method, strength):
    call = getattr(lib.ElasticNet(strength), method)
    for w, text in [
        ([0, np.nan], "NaN"),
        ([0, -np.inf], "-inf"),
        (np.ma.array([0, 0], mask=[0, 1]), "masked"),
    ]:
        with raises(f"w[1] is {text}"):
            call(w)


def test_a_penalty_is_a_value(lib):
    penalty = lib.ElasticNet(2, 0.25)
    penalty([1])
    assert pickle.loads(pickle.dumps(penalty)) == penalty != lib.ElasticNet(2)
    assert isinstance(penalty, fl.Penalty)
    assert pickle.loads(b"cfusedloss.penalties\nElasticNet\n(F2.0\nF0.25\ntR.") == fl.ElasticNet(
        2, 0.25
    )


def test_factors_weigh_each_feature(lib):
    penalty, w = lib.ElasticNet(4, 0.5, [0, 1, 0.5]), np.array([[3, -2, 4], [1, 0, -0.25]])
    value, grad = penalty.value_and_grad(w)
    assert value == penalty(w) == 20.28125
    assert grad.tolist() == [[0, -6, 5], [0, 0, -1.25]]
    assert penalty.prox(w, 0.5).tolist() == [[3, -0.5, 3.5 / 1.5], [1, 0, 0]]
    assert pickle.loads(pickle.dumps(penalty)) == penalty != lib.ElasticNet(4, 0.5)
    with pytest.raises(ValueError, match="3 factors, but w has 2 columns"):
        penalty([1, 2])
    with pytest.raises(ValueError, match=r"w\[0\] is NaN"):
        penalty([np.nan, 1, 2])
    with pytest.raises(ValueError, match=r"factors\[1\] must be"):
        lib.L1(1, [1, -1])
