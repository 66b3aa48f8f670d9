"""Bad multiclass input raises an error that names the argument, the index and the value."""

import numpy as np
import pytest

import fusedloss as fl
from accuracy import raises
from loss_table import each_float
from row_table import each_row

INF, NAN = np.inf, np.nan


@pytest.mark.parametrize(
    ("shape", "order"),
    [((600, 3), "C"), ((70, 150), "C"), ((300, 150), "F"), ((2, 70_001), "C")],
    ids=str,
)
@each_float
@each_row
def test_every_bad_value_is_found(lib, row, dtype, shape, order):
    y, z = row.draw(shape, dtype)
    i, classes = shape[0] - 1, shape[1]
    bad_scores = [NAN, -1e-30, 1.001, -INF, INF] if row.name == "CategoricalCrossEntropy" else [NAN]
    bad_targets = [NAN, -1, INF, 1.5] + ([classes, 1e30] if row.targets == "indices" else [-1e-30])
    for name, values in {"y_pred": bad_scores * 2, "y_true": bad_targets}.items():
        for count, value in enumerate(values):
            arrays = {"y_true": np.array(y, dtype, order=order), "y_pred": np.array(z, order=order)}
            index = (i, [0, classes - 1][count % 2])[: arrays[name].ndim]
            arrays[name][index] = value
            with raises(f"{name}{list(index)} is "):
                row.build(lib)(**arrays)
            with raises(f"{name}{list(index)} is "):
                row.build(lib).value_and_grad(**arrays, out=arrays["y_pred"])


ZEROS = np.zeros((2, 3))


@pytest.mark.parametrize(
    ("spec", "y", "z", "message"),
    [
        (
            "softmax_cross_entropy",
            [0, 3],
            ZEROS,
            "y_true[1] is 3, but must be a class index from 0 to 2",
        ),
        ("softmax_cross_entropy", [0, -1], ZEROS, "y_true[1] is -1"),
        ("softmax_cross_entropy", [0, 1.5], ZEROS, "y_true[1] is 1.5"),
        ("softmax_cross_entropy", [0, 2**32], np.float32(ZEROS), "y_true[1] is 4294967296"),
        ("softmax_cross_entropy:class_weight=1/1/1", [0, 7], ZEROS, "y_true[1] is 7"),
        (
            "softmax_cross_entropy:class_weight=1/1/1",
            [[0, 0, 1], [0, NAN, 1]],
            ZEROS,
            "y_true[1, 1] is NaN",
        ),
        (
            "softmax_cross_entropy:class_weight=1/1",
            [0, 1],
            ZEROS,
            "class_weight has 2 entries but y_pred has 3 classes",
        ),
        ("softmax_cross_entropy:ignore_index=9", [9, 8], ZEROS, "y_true[1] is 8"),
        (
            "softmax_cross_entropy:ignore_index=9",
            [9, 9],
            ZEROS,
            "every sample has the label ignore_index=9",
        ),
        (
            "softmax_cross_entropy:ignore_index=1",
            ZEROS,
            ZEROS,
            "ignore_index=1 needs class indices",
        ),
        (
            "softmax_cross_entropy:class_weight=0/1/1",
            [0, 0],
            ZEROS,
            "every sample has a class_weight of 0",
        ),
        ("softmax_cross_entropy", [0, 1], [[0, 0], [-INF, -INF]], "y_pred[1] is all -inf"),
        (
            "softmax_cross_entropy",
            [0],
            np.ma.array([[0, 0]], mask=[0, 1]),
            "y_pred[0, 1] is masked",
        ),
        ("softmax_cross_entropy", [], np.zeros((0, 3)), "mean of nothing"),
        (
            "softmax_cross_entropy",
            [0, 1, 2],
            ZEROS,
            "y_true has shape (3,) but y_pred has shape (2, 3)",
        ),
        ("softmax_cross_entropy", 0, 1.0, "needs a last axis"),
        ("softmax_cross_entropy", [0], np.zeros((1, 0)), "at least one class"),
        (
            "categorical_cross_entropy",
            [0],
            [[0.5, 1.5]],
            "y_pred[0, 1] is 1.5, but must be in [0, 1]",
        ),
        ("multiclass_hinge", [0], [[-INF, -INF]], "y_pred[0] is all -inf"),
        ("multiclass_hinge", [[0.5, 0.5]], [[0, 0]], "y_true[0, 0] is 0.5, but must be 0 or 1"),
        ("multiclass_hinge", [[0, 1], [1, 1]], np.zeros((2, 2)), "y_true[1] has 2 ones"),
        ("multiclass_hinge", [[0, 0]], [[0, 0]], "y_true[0] has 0 ones"),
    ],
)
def test_messages(lib, spec, y, z, message):
    loss = fl.get_loss(spec)
    with raises(message):
        getattr(lib, type(loss).__name__)(**loss._parameters).value_and_grad(y, z)


@pytest.mark.parametrize("reduction", ["mean", "sum"])
@pytest.mark.parametrize("weight", [-1, NAN, INF])
def test_bad_weights_even_of_ignored_rows(lib, weight, reduction):
    for y in ([0, 0], [0, -100]):
        with raises("sample_weight[1] is "):
            lib.SoftmaxCrossEntropy(ignore_index=-100)(
                y, ZEROS, sample_weight=[1, weight], reduction=reduction
            )


def test_the_first_bad_score_in_any_order_of_rows(lib):
    z = np.zeros((40, 30, 3), order="F")
    z[20, 1, 0] = z[10, 29, 2] = NAN
    with raises("y_pred[10, 29, 2] is NaN"):
        lib.SoftmaxCrossEntropy().value_and_grad(np.zeros((40, 30)), z, out=z)


def test_nothing_has_a_sum(lib):
    value, grad = lib.SoftmaxCrossEntropy(ignore_index=0).value_and_grad(
        [0, 0], ZEROS + NAN, reduction="sum"
    )
    assert (value, grad.tolist()) == (0, ZEROS.tolist())
    assert lib.MulticlassHinge()([], ZEROS[:0], reduction="sum") == 0


@pytest.mark.parametrize(
    ("parameters", "kind"),
    [
        ({"label_smoothing": 1.5}, ValueError),
        ({"class_weight": [1, -1]}, ValueError),
        ({"class_weight": [1, NAN]}, ValueError),
        ({"class_weight": []}, ValueError),
        ({"class_weight": "balanced"}, TypeError),
        ({"class_weight": {0: 1}}, TypeError),
        ({"ignore_index": 0.5}, ValueError),
        ({"ignore_index": "pad"}, TypeError),
    ],
    ids=str,
)
def test_bad_parameters(parameters, kind):
    with raises(*parameters, kind):
        fl.SoftmaxCrossEntropy(**parameters)
