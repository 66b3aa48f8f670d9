"""Metrics with a value for each output, and labels that come as columns of a data frame."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn.metrics

from accuracy import assert_close, assert_same_bits, raises
from fusedloss import metrics

each_order = pytest.mark.parametrize("order", "CF")


def raw(metric, y, z, **options):
    return getattr(metrics, metric)(y, z, multioutput="raw_values", **options)


@each_order
@pytest.mark.parametrize("shape", [(200_003, 2), (3001, 70), (5, 4099), (300, 300)])
def test_each_output_equals_its_own_call(isa, shape, order, set_threads):
    rng = np.random.default_rng(0)
    y, z = (np.asarray(rng.random(shape), order=order) for _ in "yz")
    weight = rng.random(len(y))
    set_threads(1)
    got = raw("mean_squared_error", y, z, sample_weight=weight)
    assert_close(
        got, np.average((y.astype(np.longdouble) - z) ** 2, 0, weight).astype(float), float
    )
    set_threads(3)
    assert_same_bits([raw("mean_squared_error", y, z, sample_weight=weight)], [got])


@each_order
@pytest.mark.parametrize("weight", [None, 1e-310, 1e305])
def test_outputs_of_any_scale(isa, order, weight):
    scales = np.array([1e-300, 1e-160, 0, 1, 1e160, 1e307])
    y = np.asarray(np.resize([1.0, -1.0], 600)[:, None] * scales, order=order)
    weights = None if weight is None else np.full(600, weight)
    assert_close(raw("root_mean_squared_error", y, 0 * y, sample_weight=weights), scales, float)
    assert_close(raw("mean_absolute_error", y, 0 * y, sample_weight=weights), scales, float)
    assert_close(
        raw("r2_score", y, y / 2, sample_weight=weights), [0.75, 0.75, 1, 0.75, 0.75, 0.75], float
    )


@each_order
def test_a_bad_value_is_named_by_row_and_output(order):
    z = np.zeros((300, 3), order=order)
    z[7, 2] = np.inf
    with raises("y_pred[7, 2] is inf"):
        raw("r2_score", np.zeros((300, 3)), z)


def test_r2_of_float32_targets_is_float64_beside_float64_predictions():
    y, z = np.random.default_rng(0).random((2, 1001))
    y = y.astype(np.float32)
    assert metrics.r2_score(y, z) == pytest.approx(
        sklearn.metrics.r2_score(y.astype(float), z), rel=1e-14
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_r2_of_targets_one_ulp_apart(dtype):
    """Their mean is not a number of their type."""
    low, high = dtype(1), np.nextafter(dtype(1), dtype(2))
    y = np.array([low, low, low, high])
    assert metrics.r2_score(y, np.full(4, low)) == pytest.approx(
        -1 / 3, rel=32 * float(np.finfo(dtype).eps)
    )


COLUMNS = {
    "pandas": pd.Series,
    "objects": lambda x: pd.Series(x, dtype=object),
    "categories": lambda x: pd.Series(x, dtype=pd.CategoricalDtype(["unused", "c", "b", "a"])),
    "polars": pl.Series,
    "polars categories": lambda x: pl.Series(x, dtype=pl.Categorical),
}


@pytest.mark.parametrize("column", COLUMNS)
def test_columns_of_text(column):
    labels, proba = ["b", "c", "a", "b"], np.random.default_rng(0).dirichlet(np.ones(3), 4)
    build = COLUMNS[column]
    assert metrics.log_loss(build(labels), proba) == metrics.log_loss([1, 2, 0, 1], proba)
    assert metrics.zero_one_loss(build(labels), build(sorted(labels))) == 1
    with raises("y_true[2] is"):
        metrics.log_loss(build(["b", "c", None, "a"]), proba)


def test_zero_one_loss_of_numbers_that_float64_rounds(isa):
    y = np.array([2**53, 2**53 + 1, 3])
    assert metrics.zero_one_loss(y, y[[1, 0, 2]], sample_weight=[1, 1, 2]) == 0.5
    with raises("y_pred[1] is 0.5"):
        metrics.zero_one_loss([0.0, 1.0], [0.0, 0.5])
