"""Inverse links: what they mean, their tails, and their errors."""

import numpy as np
import pytest

import fusedloss as fl
import layouts
from accuracy import assert_close, assert_same_bits, raises
from loss_table import each_float

EXACT = {
    "Logistic": lambda z: 1 / (1 + np.exp(-z)),
    "Exponential": lambda z: 1 / (1 + np.exp(-2 * z)),
    "ModifiedHuber": lambda z: (z.clip(-1, 1) + 1) / 2,
    "GammaLogLink": np.exp,
    "Huber": np.copy,
}


@each_float
@pytest.mark.parametrize("name", EXACT)
def test_accuracy_over_the_whole_range(lib, name, dtype):
    reach = -np.log(np.finfo(dtype).tiny) / (2 if name == "Exponential" else 1) - 1
    z = np.r_[np.linspace(-reach, reach, 5001), np.linspace(-2, 2, 1001), -np.inf, np.inf].astype(
        dtype
    )
    got = getattr(lib, name)().inverse_link(z)
    assert got.dtype == dtype
    assert not np.shares_memory(got, z)
    assert_close(got, EXACT[name](z.astype(np.longdouble)).astype(float), dtype)


@each_float
@pytest.mark.parametrize("layout", [np.copy, np.asfortranarray, layouts.stepped])
@pytest.mark.parametrize("shape", [(1,), (70, 3), (9, 5, 40), (7, 301), (2, 70_001)])
def test_softmax(lib, shape, layout, dtype):
    # Quarters, so that the differences are exact.
    z = np.random.default_rng(0).integers(-120, 120, shape) / 4
    e = np.exp(z.astype(np.longdouble))
    got = lib.SoftmaxCrossEntropy().inverse_link(layout(z.astype(dtype)))
    assert_close(got, (e / e.sum(axis=-1, keepdims=True)).astype(float), dtype)


def test_types_and_shapes(lib):
    link = lib.Logistic().inverse_link
    assert [link(np.zeros(2, dtype)).dtype for dtype in ("f2", "i1", "?", "g")] == [
        "f4",
        "f8",
        "f8",
        "f8",
    ]
    assert_same_bits([link(0), link([])], [0.5, []])
    assert lib.SoftmaxCrossEntropy().inverse_link(np.zeros((0, 3))).shape == (0, 3)


@pytest.mark.parametrize("name", [*EXACT, "SoftmaxCrossEntropy"])
def test_a_missing_score_is_refused(lib, name):
    link = getattr(lib, name)().inverse_link
    with raises("y_pred[1, 0] is NaN"):
        link([[0, 0], [np.nan, 0]])
    with raises("y_pred[0, 1] is masked"):
        link(np.ma.array([[0.0, 0.0]], mask=[[0, 1]]))


def test_a_row_without_a_possible_class_is_refused(lib):
    with raises("y_pred[1, 0] is -inf"):
        lib.SoftmaxCrossEntropy().inverse_link([[0, 0], [-np.inf, -np.inf]])


def test_links_in_the_tails():
    assert fl.Logistic().inverse_link([-700, np.inf]) == pytest.approx(
        [np.exp(-700), 1], rel=1e-15, abs=0
    )
    rows = np.float32([[1e30, 1e30, -np.inf], [np.inf, 0, 0]])
    np.testing.assert_array_equal(
        fl.SoftmaxCrossEntropy().inverse_link(rows),
        np.float32([[0.5, 0.5, 0], [1, 0, 0]]),
        strict=True,
    )
    with pytest.raises(ValueError, match="no inverse link"):
        fl.Hinge().inverse_link([0])
