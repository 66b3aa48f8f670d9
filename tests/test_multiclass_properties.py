"""Shapes, layouts, weights and threads of the multiclass losses."""

import mmap
import pickle

import ml_dtypes
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import fusedloss as fl
import layouts
from accuracy import assert_agree, assert_close, assert_same_bits
from loss_table import each_float
from row_table import ROWS, each_plain_row, each_row, one_hot

SHAPES = [
    (1,),
    (7,),
    (300,),
    (1100, 1),
    (1100, 3),
    (333, 17),
    (5, 70, 4),
    (3, 9, 130),
    (300, 260),
    (2, 66_000),
]


@pytest.mark.parametrize("order", "CF")
@each_float
@each_plain_row
def test_every_small_shape(isa, row, dtype, order):
    shapes = [(n, k) for k in (1, 2, 3, 5) for n in [*range(40), 63, 64, 65, 511, 512, 513, 530]]
    for shape in shapes + [(19, k) for k in [*range(6, 20), *range(60, 200, 7), 95, 96, 128, 129]]:
        y, z = (np.asarray(array, order=order) for array in row.draw(shape, dtype))
        store = np.full((2, z.size + 16), 7, dtype)
        out = tuple(line[8:-8].reshape(shape, order=order) for line in store)
        got = row.build().value_grad_hess(y, z, reduction="none", out=out)
        assert_agree(got, row.build(fl.reference).value_grad_hess(y, z, reduction="none"), dtype)
        assert (np.delete(store, np.s_[8:-8], axis=1) == 7).all()


@settings(max_examples=250)
@given(
    row=st.sampled_from(ROWS),
    dtype=st.sampled_from([np.float32, np.float64]),
    shape=st.sampled_from(SHAPES),
    weight_axes=st.integers(0, 2),
    inputs=st.tuples(*[st.sampled_from(layouts.ALL)] * 2),
    outputs=st.tuples(*[st.sampled_from(layouts.WRITABLE)] * 2),
    out_dtype=st.sampled_from([np.float32, np.float64]),
    replaced=st.sampled_from([None, None, 0, 1]),
    reduction=st.sampled_from(["mean", "sum", "none"]),
)
def test_layout_does_not_matter(
    isa, row, dtype, shape, weight_axes, inputs, outputs, out_dtype, replaced, reduction
):
    y, z = row.draw(shape, dtype)
    weight = (
        np.random.default_rng(0).integers(0, 4, shape[:-1][:weight_axes])
        if weight_axes and len(shape) > 1
        else None
    )
    options = {"sample_weight": weight, "reduction": reduction}
    expected = row.build(fl.reference).value_grad_hess(y, z, **options)
    if weight is not None:
        z[weight == 0] = np.nan
    out = [layout(np.zeros(shape, out_dtype)) for layout in outputs]
    y, z = inputs[0](y) if y.ndim else y, inputs[1](z)
    if replaced is not None:
        z = out[replaced] = outputs[replaced](np.array(z))
    got = row.build().value_grad_hess(y, z, out=tuple(out), **options)
    assert got[1] is out[0]
    assert got[2] is out[1]
    assert_agree(got[:1], expected[:1], dtype)
    assert_agree(got[1:], expected[1:], np.float32 if np.float32 in (dtype, out_dtype) else dtype)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(700, 5), (100, 200), (3, 70_000)], ids=str)
@each_float
def test_extreme_rows_among_ordinary_ones_in_place(isa, dtype, shape, order):
    y, z = ROWS[0].draw(shape, dtype)
    z = np.asarray(z, order=order)
    z[1, y[1]], z[-1, 0] = np.inf, -np.inf
    z[2, y[2]] = -np.finfo(dtype).max / 4
    weight = np.ones(len(y))
    weight[0] = 1e-310
    expected = fl.reference.SoftmaxCrossEntropy().value_and_grad(
        y, z, sample_weight=weight, reduction="none"
    )
    value, _ = fl.SoftmaxCrossEntropy().value_and_grad(
        y, z, sample_weight=weight, reduction="none", out=z
    )
    assert_close(value[1:], expected[0][1:], dtype, eps=16)
    assert_agree([z], expected[1:], dtype)


@pytest.mark.parametrize(
    ("shape", "order"),
    [((40_000, 5), "C"), ((900, 300), "C"), ((600, 700), "F"), ((2, 300_000), "C")],
    ids=str,
)
@each_plain_row
def test_threads_and_call_forms_give_the_same_bits(isa, row, shape, order, set_threads):
    y, z = (np.asarray(array, order=order) for array in row.draw(shape, np.float32))
    weight, results = np.random.default_rng(0).random(shape[0]), []
    for threads in (1, 2, 3):
        set_threads(threads)
        results.append(row.build().value_grad_hess(y, z, sample_weight=weight))
        assert_same_bits(results[-1], results[0])
    assert row.build()(y, z, sample_weight=weight) == results[0][0]
    assert_same_bits(row.build().value_and_grad(y, z, sample_weight=weight), results[0][:2])


@each_row
@given(
    counts=st.lists(st.integers(0, 3), min_size=1, max_size=40),
    classes=st.sampled_from([2, 9, 150]),
)
def test_an_integer_weight_repeats_the_row(isa, row, counts, classes):
    counts = np.array([1, *counts])
    y, z = row.draw((len(counts), classes))
    repeated = row.build()(np.repeat(y, counts, axis=0), np.repeat(z, counts, axis=0))
    assert_close(row.build()(y, z, sample_weight=counts), repeated, np.float64)


@pytest.mark.parametrize("scale", [5e-324, 1e-300, 1e-44, 1e39, 1e307])
@each_float
def test_a_mean_ignores_the_scale_of_its_weights(lib, dtype, scale):
    y, z = ROWS[0].draw((100, 3), dtype)
    weight = np.arange(100) % 4.0
    expected = lib.SoftmaxCrossEntropy(class_weight=[1, 2, 4]).value_and_grad(
        y, z, sample_weight=weight
    )
    for class_scale in (1, 2.0**900, 2.0**-900):
        loss = lib.SoftmaxCrossEntropy(class_weight=np.array([1, 2, 4]) * class_scale)
        assert_agree(loss.value_and_grad(y, z, sample_weight=weight * scale), expected, dtype)


@pytest.mark.parametrize("classes", [4, 200])
@each_float
def test_indices_of_any_type_agree_with_one_hot_rows(lib, dtype, classes):
    y, z = ROWS[0].draw((6, 11, classes), dtype)
    loss = lib.SoftmaxCrossEntropy(0.1, np.linspace(0, 2, classes), ignore_index=-100)
    weight = np.arange(6)
    expected = fl.reference.SoftmaxCrossEntropy(**loss._parameters).value_grad_hess(
        y, z, sample_weight=weight
    )
    for target in (
        y.astype(np.uint8),
        y.astype(dtype),
        y.tolist(),
        one_hot(y, classes).astype(bool),
    ):
        assert_agree(loss.value_grad_hess(target, z, sample_weight=weight), expected, dtype)


@pytest.mark.parametrize("shape", [(300, 5), (20, 500), (2, 70_000)], ids=str)
@each_plain_row
def test_half_precision_is_widened(isa, row, shape):
    y, z = row.draw(shape, np.float32)
    for half in (
        z.astype(np.float16),
        z.astype(ml_dtypes.bfloat16),
        torch.from_numpy(z).bfloat16(),
    ):
        wide = half.float().numpy() if torch.is_tensor(half) else half.astype(np.float32)
        got = row.build().value_and_grad(y, half)
        assert got[1].dtype == np.float32
        assert_same_bits(got, row.build().value_and_grad(y, wide))


def test_a_shifted_batch_of_sequences(lib):
    tokens, logits = ROWS[0].draw((3, 8, 500), np.float32)
    y, z = tokens[:, 1:], logits[:, :-1]
    value, grad = lib.SoftmaxCrossEntropy().value_and_grad(y, z)
    flat = lib.SoftmaxCrossEntropy().value_and_grad(y.reshape(-1), z.reshape(-1, 500))
    assert_same_bits([value, grad.reshape(-1, 500)], flat)


def test_labels_may_be_a_column_or_masked(lib):
    z = np.array([[0, 0], [np.nan, 1]])
    for y in (
        np.ma.array([[1], [9]], mask=[0, 1]),
        np.ma.array([[0, 1], [9, 9]], mask=[[0, 0], [0, 1]]),
    ):
        value, grad = lib.SoftmaxCrossEntropy().value_and_grad(y, z)
        assert_close(value, np.log(2), np.float64)
        assert grad.tolist() == [[0.5, -0.5], [0, 0]]


def test_ignored_rows_are_not_read(tmp_path):
    # The second row lies past the end of the file, where a read would end the process.
    classes = mmap.PAGESIZE
    with open(tmp_path / "logits", "w+b") as file:
        file.truncate(2 * 2 * classes)
        z = np.memmap(file, np.float16, shape=(2, classes))
        file.truncate(2 * classes)
        value, grad = fl.SoftmaxCrossEntropy(ignore_index=-100).value_and_grad([0, -100], z)
    assert_close(value, np.log(classes), np.float32)
    assert not grad[1].any()


def test_more_classes_than_float32_counts():
    z = np.zeros((1, 2**24 + 2), np.float32)
    z[0, -1] = 5
    assert fl.MulticlassHinge()([2**24 + 1], z) == 0
    assert fl.MulticlassHinge()([2**24], z) == 6


def test_parameters():
    loss = fl.get_loss(
        "softmax_cross_entropy:label_smoothing=0.1,class_weight=3/1,ignore_index=-100"
    )
    assert (
        repr(loss)
        == "SoftmaxCrossEntropy(label_smoothing=0.1, class_weight=(3.0, 1.0), ignore_index=-100)"
    )
    assert loss == fl.SoftmaxCrossEntropy(0.1, np.array([3, 1]), np.int64(-100))
    assert (
        pickle.loads(b"cfusedloss.losses\nSoftmaxCrossEntropy\n(F0.1\n(F3.0\nF1.0\ntI-100\ntR.")
        == loss
    )
