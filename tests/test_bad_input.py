"""Bad input raises an error that names the argument, the index and the value."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import fusedloss as fl
from accuracy import assert_same_bits, raises
from loss_table import each_float, each_row_and_rmse


def call_forms(loss):
    return loss, loss.value_and_grad, loss.value_grad_hess


def just_outside(domain, dtype):
    """The nearest numbers on either side of a domain, and some far ones."""
    candidates = dtype([-np.inf, -2, -1, 0, 1, 2, np.inf])
    with np.errstate(all="ignore"):
        near = [np.nextafter(candidates, dtype(side)) for side in (-np.inf, np.inf)]
    numbers = np.concatenate([candidates, *near]).tolist()
    return [np.nan, *(x for x in numbers if not domain.lowest <= x <= domain.highest)]


@each_float
@each_row_and_rmse
def test_every_value_outside_a_domain_is_found(lib, row, dtype):
    loss = row.build(lib)
    bad_labels = [-0.5, -np.finfo(dtype).smallest_subnormal] if row.has_labels else []
    bad = {
        "y_true": just_outside(loss._traits.family.targets, dtype) + bad_labels,
        "y_pred": just_outside(loss._traits.family.predictions, dtype),
        "sample_weight": [np.nan, np.inf, -1, -np.finfo(dtype).smallest_subnormal],
    }
    for name, values in bad.items():
        for count, value in enumerate(values):
            y, z = row.draw(150, dtype, seed=count)
            arrays = {"y_true": y, "y_pred": z}
            if name == "sample_weight" or count % 2:
                arrays["sample_weight"] = np.ones(150, dtype)
            index = 149 - 17 * count % 150
            arrays[name][index] = value
            before = [array.copy() for array in arrays.values()]
            for call in call_forms(loss):
                with raises(f"{name}[{index}] is "):
                    call(**arrays)
            assert_same_bits(arrays.values(), before)


@pytest.mark.parametrize(
    ("name", "y", "z", "weight", "message"),
    [
        ("Huber", [0, 0], [1, np.nan], None, "y_pred[1] is NaN, but must be a number"),
        ("Huber", [0, np.inf], [1, np.inf], None, "y_true[1] is inf, but must be finite"),
        ("Huber", [0, 0], [1, 1], [-1, 3], "sample_weight[0] is -1, but must be finite and >= 0"),
        ("Huber", [[0, 0]], [[1, 1]], [-0.5], "sample_weight[0] is -0.5"),
        ("Huber", [0], [1], -2, "sample_weight is -2"),
        ("Huber", np.float32([0]), np.float32([1]), [-1e-60], "sample_weight[0] is -1e-60"),
        ("Huber", [np.nan, np.nan], [1, 1], [0, 1], "y_true[1] is NaN"),
        ("Huber", [0, 0], [[1], [np.nan]], [1, 1], "y_pred[1, 0] is NaN"),
        ("Huber", [0, np.nan], [[1], [1]], [[1], [1]], "y_true[1] is NaN"),
        ("Huber", [0, 0], np.ma.array([1, 2], mask=[0, 1]), None, "y_pred[1] is masked"),
        ("Huber", [0, None], [1, 2], None, "y_true[1] is NaN"),
        ("Huber", [0, 0], pd.Series([1, None], dtype="Float64"), None, "y_pred[1] is NaN"),
        ("Huber", pd.Series([1, None], dtype="Int64"), [0, 0], None, "y_true[1] is NaN"),
        ("Hinge", pd.Series([True, None], dtype="boolean"), [0, 0], None, "y_true[1] is NaN"),
        ("Hinge", pl.Series([True, None]), [0, 0], None, "y_true[1] is NaN"),
        ("Huber", [0, 0], pl.Series([1, None]), None, "y_pred[1] is NaN"),
        ("Logistic", [1, 2], [0, 0], None, "y_true[1] is 2, but must be a binary label"),
        ("Hinge", [1, 0.5], [0, 0], None, "y_true[1] is 0.5"),
        ("Hinge", [2**32 + 1], np.float32([0]), None, "y_true[0] is 4294967297"),
        ("Hinge", [0, 1, -1], [0, 0, 0], None, "y_true[2] is -1 while y_true[0] is 0"),
        ("Logistic", [-1, 0.5], [0, 0], None, "y_true[1] is 0.5 while y_true[0] is -1"),
        ("BinaryCrossEntropy", [1], [1.5], None, "y_pred[0] is 1.5, but must be in [0, 1]"),
        ("PoissonLogLink", [-1], [0], None, "y_true[0] is -1, but must be finite and >= 0"),
        ("GammaLogLink", [0], [0], None, "y_true[0] is 0, but must be finite and > 0"),
        ("TweedieDeviance", [1], [0], None, "y_pred[0] is 0, but must be > 0"),
        ("SquaredLogError", [1], [-1], None, "y_pred[0] is -1, but must be > -1"),
        ("Huber", [1, 2], [1, 2, 3], None, "y_true has shape (2,) but y_pred has shape (3,)"),
        ("Huber", [1, 2], [[1, 2]], None, "y_true has shape (2,) but y_pred has shape (1, 2)"),
        ("Huber", 1, [1, 2], None, "y_true has shape () but y_pred has shape (2,)"),
        ("Huber", [[1, 2]], [[1, 2]], [1, 1], "sample_weight has shape (2,)"),
        ("Huber", [[1], [1, 2]], [1, 2], None, "y_true is not an array of numbers"),
        ("Huber", [10**400], [1], None, "y_true[0] is too large"),
    ],
)
def test_messages(lib, name, y, z, weight, message):
    for call in call_forms(getattr(lib, name)()):
        with raises(message):
            call(y, z, sample_weight=weight)


@pytest.mark.parametrize(
    "bad",
    [
        ["1"],
        [b"1"],
        [1j],
        np.array([1], "M8[s]"),
        np.array([1], "m8[s]"),
        np.zeros(1, "V2"),
        np.array(["1"], object),
        [{}],
    ],
    ids=repr,
)
def test_only_real_numbers_are_taken(lib, bad):
    with raises("y_true", TypeError):
        lib.Huber()(bad, np.ones(1))
    with raises("y_pred", TypeError):
        lib.Huber()(np.ones(1), bad)
    with raises("sample_weight", TypeError):
        lib.Huber()(np.ones(1), np.ones(1), sample_weight=bad)


def test_codings_that_meet_only_across_threads(isa):
    y = np.ones(300_000)
    y[5], y[-5] = -1, 0
    with raises("y_true[299995] is 0.0 while y_true[5] is -1.0"):
        fl.Hinge()(y, y)


@pytest.mark.parametrize("order", "CF")
def test_the_first_bad_prediction_is_named_even_when_overwritten(lib, order):
    z = np.ones((3000, 70), order=order)
    z[2000, 0] = z[1500, 69] = z[2999, 3] = np.nan
    with raises("y_pred[1500, 69] is NaN"):
        lib.Huber().value_and_grad(np.zeros_like(z), z, out=z)


def test_bad_reductions(lib):
    y = np.ones(2)
    for reduction in ("average", None, ["mean"]):
        with raises("reduction must be 'mean' or 'sum' or 'none'"):
            lib.Huber()(y, y, reduction=reduction)
    with raises("reduction must be 'mean' for RootMeanSquaredError(), not 'sum'"):
        lib.RootMeanSquaredError()(y, y, reduction="sum")


def test_bad_outputs(lib):
    loss, store = lib.Huber(), np.arange(8.0)
    y, z, weight, fresh = np.zeros(4), store[:4], np.ones(4), np.empty(4)
    refused = [
        (y, "out overlaps y_true", ValueError),
        (weight, "out overlaps sample_weight", ValueError),
        (store[1:5], "out overlaps y_pred", ValueError),
        (z[::-1], "out overlaps y_pred", ValueError),
        (z.view(np.float32)[:4], "out overlaps y_pred", ValueError),
        (np.empty(5), "out has shape (5,)", ValueError),
        (np.frombuffer(bytes(32)), "out is read-only", ValueError),
        (
            np.lib.stride_tricks.as_strided(fresh, (4,), (0,)),
            "out has elements that share memory",
            ValueError,
        ),
        (np.empty(4, int), "out must be float32 or float64", TypeError),
        ([0.0] * 4, "out must be a NumPy array", TypeError),
    ]
    for out, message, kind in refused:
        with raises(message, kind):
            loss.value_and_grad(y, z, sample_weight=weight, out=out)
    with raises("out[1] overlaps out[0]"):
        loss.value_grad_hess(y, z, out=(fresh, fresh))
    with raises("out[1] overlaps out[0]"):
        loss.value_grad_hess(y, z, out=(z, z))
    with raises("out must be a pair", TypeError):
        loss.value_grad_hess(y, z, out=fresh)
    with raises("reduction='mean' gives a number"):
        loss(y, z, out=fresh)
    assert_same_bits([y, store, weight], [np.zeros(4), np.arange(8.0), np.ones(4)])


@pytest.mark.parametrize(
    ("name", "parameter", "values"),
    [
        ("Huber", "delta", [0, -1, np.inf]),
        ("PseudoHuber", "delta", [0, -1, np.inf]),
        ("Quantile", "quantile", [0, 1, 50]),
        ("Expectile", "expectile", [0, 1]),
        ("EpsilonInsensitive", "epsilon", [-1, np.inf]),
        ("SquaredEpsilonInsensitive", "epsilon", [-1]),
        ("Focal", "gamma", [-1, np.inf]),
        ("Focal", "alpha", [-0.1, 1.1]),
        ("BinaryCrossEntropy", "eps", [-0.1, 0.5]),
        ("TweedieLogLink", "power", [0.5, np.inf]),
        ("TweedieDeviance", "power", [0.5]),
    ],
)
def test_bad_parameters(name, parameter, values):
    for lib in (fl, fl.reference):
        for value in [*values, np.nan]:
            with raises(f"{parameter} must be"):
                getattr(lib, name)(**{parameter: value})
        with raises(f"{parameter} is too large"):
            getattr(lib, name)(**{parameter: 10**400})
        with raises(f"{parameter} must be a real number", TypeError):
            getattr(lib, name)(**{parameter: "1"})


@pytest.mark.parametrize("name", ["Huber", "SoftmaxCrossEntropy"])
def test_a_bad_weight_is_refused_even_where_it_weighs_nothing(lib, name):
    loss, weight = getattr(lib, name)(), np.array([1, np.nan])
    masked = np.ma.array(np.eye(2), mask=[[0, 0], [1, 1]])
    for y, z in [(masked, np.eye(2)), (np.ones((2, 0, 2)), np.ones((2, 0, 2)))]:
        with raises("sample_weight[1] is NaN"):
            loss(y, z, sample_weight=weight, reduction="sum")
