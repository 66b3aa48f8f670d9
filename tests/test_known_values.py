"""Inputs that plain formulas get wrong, each with its right answer."""

import math

import numpy as np
import pytest

from accuracy import assert_close
from loss_table import each_float

INF, LN2 = math.inf, math.log(2)
F4, F8 = np.float32, np.float64
TAIL = 4.248354255291589e-18

# loss, parameters, type, y, z, then the mean and as many of its derivatives as are given
CASES = {
    "log cosh does not overflow": ("LogCosh", (), F4, [0], [250], 249.306852819, [1]),
    "log cosh does not cancel": ("LogCosh", (), F4, [0], [1e-4], 5e-9),
    "logistic does not overflow": ("Logistic", (), F4, [1], [-100], 100),
    "logistic does not cancel": ("Logistic", (), F8, [1], [40], TAIL, [-TAIL], [TAIL]),
    "logistic at 0": ("Logistic", (), F8, [0], [0], LN2, [0.5], [0.25]),
    "exponential underflows to 0": ("Exponential", (), F8, [1], [800], 0),
    "rmse past float32's squares": (
        "RootMeanSquaredError",
        (),
        F4,
        [0] * 4,
        [1e20] * 4,
        1e20,
        [0.25] * 4,
    ),
    "rmse past float64's squares": (
        "RootMeanSquaredError",
        (),
        F8,
        [0] * 4,
        [1e200] * 4,
        1e200,
        [0.25] * 4,
    ),
    "rmse below float32's squares": (
        "RootMeanSquaredError",
        (),
        F4,
        [0] * 4,
        [1e-30] * 4,
        1e-30,
        [0.25] * 4,
    ),
    "rmse below float64's squares": (
        "RootMeanSquaredError",
        (),
        F8,
        [0] * 4,
        [1e-200] * 4,
        1e-200,
        [0.25] * 4,
    ),
    "rmse at a perfect fit": ("RootMeanSquaredError", (), F8, [1, 2], [1, 2], 0, [0, 0], [0, 0]),
    "a mean whose sum overflows": ("AbsoluteError", (), F8, [0] * 99, [1e308] * 99, 1e308),
    "a residual that overflows": ("AbsoluteError", (), F8, [-1.5e308, 0], [1.5e308, 0], 1.5e308),
    "a float32 mean past float32": ("SquaredError", (), F4, [0], [2.0**100], 2.0**200),
    "deviance does not cancel": (
        "TweedieDeviance",
        (1,),
        F8,
        [1e8],
        [1e8 + 1],
        9.999999933333334e-9,
    ),
    "a sure and right probability": (
        "BinaryCrossEntropy",
        (),
        F4,
        [1, 0],
        [1, 0.5],
        LN2 / 2,
        [-0.5, 1],
    ),
    "a sure and wrong probability": ("BinaryCrossEntropy", (), F8, [1], [0], INF, [-INF], [INF]),
    "clipping below float32's eps": (
        "BinaryCrossEntropy",
        (1e-15,),
        F4,
        [0],
        [1],
        -math.log(1e-15),
        [0],
    ),
    "tweedie at power 1": ("TweedieLogLink", (1,), F8, [2], [0], 1),
    "half precision widens": ("SquaredError", (), np.float16, [0], [300], 90_000),
    "all labels positive": ("Hinge", (), F8, [1, 1], [2, 2], 0),
    "all labels negative": ("Hinge", (), F8, [0], [-3], 0),
    "kink of absolute error": ("AbsoluteError", (), F8, [1], [1], 0, [0], [0]),
    "kink of the pinball": ("Quantile", (0.9,), F8, [1], [1], 0, [0], [0]),
    "kink of the tube": ("EpsilonInsensitive", (0.5,), F8, [1, 1], [1.5, 0.5], 0, [0, 0]),
    "kink of the hinge": ("Hinge", (), F8, [1, 0], [1, -1], 0, [0, 0]),
    "kink of percentage error": ("AbsolutePercentageError", (), F8, [0], [0], 0, [0]),
    "the perceptron leaves 0": ("Perceptron", (), F8, [1, 0], [0, -0.0], 0, [-0.5, 0.5]),
    "a score of 0 is negative": ("ZeroOne", (), F8, [1, 0, 0, 0], [0, 0, -0.0, 0], 0.25),
}


@pytest.mark.parametrize("case", CASES)
def test_known_value(lib, case):
    name, parameters, dtype, y, z, *expected = CASES[case]
    got = getattr(lib, name)(*parameters).value_grad_hess(np.array(y, dtype), np.array(z, dtype))
    for result, right in zip(got, expected, strict=False):
        assert_close(result, right, F8 if dtype is F8 else F4)


# loss, parameters, y, then value, gradient and Hessian as z goes to -inf and to +inf. Those of the
# rows of loss_table.py are derived in test_traits.py.
LIMITS = [
    ("RootMeanSquaredError", (), 1, (INF, -1, 0), (INF, 1, 0)),
    ("Logistic", (), 0.25, (INF, -0.25, 0), (INF, 0.75, 0)),
    ("Focal", (2, 0), 1, (0, 0, 0), (0, 0, 0)),
]


@each_float
@pytest.mark.parametrize(("name", "parameters", "y", "below", "above"), LIMITS, ids=str)
def test_an_infinite_score_gives_the_limit(lib, name, parameters, y, below, above, dtype):
    for z, limits in [(-INF, below), (INF, above)]:
        value, grad, hess = getattr(lib, name)(*parameters).value_grad_hess(dtype([y]), dtype([z]))
        assert_close([value, grad[0], hess[0]], limits, dtype)


def test_a_column_does_not_broadcast(lib):
    value, grad = lib.SquaredError().value_and_grad([1, 2, 4], [[1], [2], [5]])
    assert_close(value, 1 / 3, F8)
    assert grad.shape == (3, 1)
    assert lib.SquaredError()([[1], [2], [4]], [1, 2, 5], sample_weight=[[1], [1], [2]]) == 0.5


def test_a_long_float32_sum_does_not_drift(lib):
    z = np.full((10**6, 2), 0.1, F4)
    assert_close(lib.SquaredError()(0 * z, z), 0.010000000298023226, F4, eps=1)


def test_a_long_float64_sum_does_not_drift(lib):
    z = np.full(3_000_001, 0.1)
    assert_close(lib.AbsoluteError()(0 * z, z), 0.1, F8, eps=2)


@pytest.mark.parametrize(("n", "weight"), [(0, None), (0, []), (2, [0, 0]), (2, 0)])
def test_nothing_has_a_sum_but_no_mean(lib, n, weight):
    y, z = np.zeros(n), np.ones(n)
    value, grad = lib.Huber().value_and_grad(y, z, sample_weight=weight, reduction="sum")
    assert (value, grad.tolist()) == (0, [0] * n)
    for call in (lib.Huber(), lib.Huber().value_and_grad, lib.RootMeanSquaredError()):
        with pytest.raises(ValueError, match="mean of nothing"):
            call(y, z, sample_weight=weight)
