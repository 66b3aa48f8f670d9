"""`Quantile` with a list of levels is the single-level loss on each column."""

import pickle

import numpy as np
import pytest

import fusedloss as fl
from loss_table import each_float

LEVELS = (1e-7, 0.1, 0.5, 0.9, 1 - 1e-7)


@each_float
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("rows", [(1,), (1237,), (7, 61)])
def test_each_column_has_its_own_level(lib, dtype, order, rows):
    rng = np.random.default_rng(0)
    y = rng.normal(size=rows).astype(dtype)
    z = rng.normal(size=(*rows, 5)).astype(dtype, order=order)
    z[..., 3].flat[0] = np.inf
    weight = rng.integers(3, size=rows) + np.eye(1, y.size).reshape(rows)
    values, grad = lib.Quantile(LEVELS).value_and_grad(y, z, sample_weight=weight, reduction="none")
    for k, level in enumerate(LEVELS):
        expected = fl.reference.Quantile(level).value_and_grad(
            y, z[..., k], sample_weight=weight, reduction="none"
        )
        np.testing.assert_allclose(values[..., k], expected[0], rtol=4 * np.finfo(dtype).eps)
        np.testing.assert_allclose(grad[..., k], expected[1], rtol=4 * np.finfo(dtype).eps)


def test_the_mean_is_over_rows_and_levels(lib):
    loss, z = lib.Quantile([0.25, 0.75]), [[0, 0], [9, 9], [4, 4]]
    assert loss([4, 9, 0], z) == pytest.approx((1 + 3 + 3 + 1) / 6)
    assert loss([[4], [9], [0]], z, sample_weight=[1, 0, 0]) == 2
    assert loss(np.ma.masked_invalid([4, np.nan, np.nan]), z) == 2
    assert loss([4, np.nan, 0], z, sample_weight=[[0, 1], [0, 0], [0, 0]]) == 3


def test_bad_input(lib):
    loss = lib.Quantile([0.25, 0.75])
    with pytest.raises(ValueError, match="a column for each of 2 levels"):
        loss([1, 2], [[1, 2, 3], [1, 2, 3]])
    with pytest.raises(ValueError, match="share one target"):
        loss(np.ones((3, 2)), np.ones((3, 2)))
    with pytest.raises(ValueError, match=r"y_true\[1\] is NaN"):
        loss([1, np.nan], np.ones((2, 2)), sample_weight=[[1, 1], [0, 1]])
    with pytest.raises(ValueError, match=r"y_pred\[1, 0\] is NaN"):
        loss([1, 2], [[1, 1], [np.nan, 1]])
    with pytest.raises(ValueError, match=r"quantile\[1\] must be in \(0, 1\)"):
        lib.Quantile([0.5, 1])
    with pytest.raises(ValueError, match="at least one level"):
        lib.Quantile([])


def test_it_is_a_value():
    loss = fl.get_loss("quantile:quantile=0.1/0.9")
    assert loss == fl.Quantile(np.array([0.1, 0.9])) == pickle.loads(pickle.dumps(loss))
    assert repr(loss) == "Quantile(quantile=(0.1, 0.9))"
    assert fl.Quantile([0.3]) == fl.Quantile(0.3)
