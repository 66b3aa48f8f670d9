"""Any type and layout of input and output gives what the contiguous copy does."""

import itertools

import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import fusedloss as fl
import layouts
from accuracy import assert_close, assert_same_bits
from loss_table import ONE_ROW_PER_CLASS, each_class, each_float

SHAPES = st.sampled_from(
    [(1,), (77,), (5003,), (1500, 2), (3, 1001), (70, 40), (9, 1, 31), (5, 7, 3, 29)]
)
INTEGERS = [
    np.bool_,
    np.int8,
    np.int16,
    np.int32,
    np.int64,
    np.uint8,
    np.uint16,
    np.uint32,
    np.uint64,
]
HALVES = [np.float16, ml_dtypes.bfloat16]


@settings(max_examples=300)
@given(
    row=st.sampled_from(ONE_ROW_PER_CLASS),
    dtype=st.sampled_from([np.float32, np.float64]),
    shape=SHAPES,
    weight_axes=st.integers(1, 4),
    inputs=st.tuples(*[st.sampled_from(layouts.ALL)] * 3),
    outputs=st.tuples(*[st.sampled_from(layouts.WRITABLE)] * 2),
    out_dtype=st.sampled_from([np.float32, np.float64]),
)
def test_layout_does_not_matter(isa, row, dtype, shape, weight_axes, inputs, outputs, out_dtype):
    plain = [*row.draw(shape, dtype), np.random.default_rng(0).integers(1, 5, shape[:weight_axes])]
    y, z, weight = (layout(array) for layout, array in zip(inputs, plain, strict=True))
    out = tuple(layout(np.zeros(shape, out_dtype)) for layout in outputs)
    loss = row.build()
    value, grad, hess = loss.value_grad_hess(y, z, sample_weight=weight, out=out)
    assert grad is out[0]
    assert hess is out[1]
    assert_same_bits([y, z, weight], plain)

    expected = loss.value_grad_hess(*plain[:2], sample_weight=plain[2])
    if row.name == "RootMeanSquaredError":  # whose derivatives hold a sum, made in memory order
        assert_close(value, expected[0], dtype)
        assert_close(grad, expected[1], np.float32)
        return
    size = abs(loss(*plain[:2], reduction="none")).mean() * 4
    assert abs(value - expected[0]) <= np.finfo(dtype).eps * size
    with np.errstate(over="ignore"):
        assert_same_bits(out, [array.astype(out_dtype) for array in expected[1:]])


@pytest.mark.parametrize("layout", layouts.ALL)
def test_one_dimension_gives_the_same_bits_in_any_layout(isa, layout):
    y, z = np.random.default_rng(0).normal(size=(2, 70_001)).astype(np.float32)
    assert_same_bits(
        fl.LogCosh().value_and_grad(layout(y), layout(z)), fl.LogCosh().value_and_grad(y, z)
    )


def test_the_gradient_is_laid_out_like_the_predictions():
    z = np.asfortranarray(np.ones((5, 3)))
    assert fl.Huber().value_and_grad(np.zeros((5, 3)), z)[1].flags.f_contiguous


@pytest.mark.parametrize("spread", ["ordinary", "extreme"])
@each_float
@each_class
def test_derivatives_may_replace_the_predictions(lib, row, dtype, spread):
    loss, (y, z) = row.build(lib), row.draw(2500, dtype, spread)
    expected = loss.value_grad_hess(y, z)
    for slot, layout in enumerate([np.copy, layouts.stepped]):
        out = [np.empty_like(z), np.empty_like(z)]
        out[slot] = layout(z)
        assert_same_bits(loss.value_grad_hess(y, out[slot], out=tuple(out)), expected)


def test_out_holds_unreduced_losses_and_may_be_a_column(lib):
    out = np.zeros((2, 1), np.float32)
    assert lib.SquaredError()([0, 0], [1, 2], reduction="none", out=out) is out
    assert out.tolist() == [[1], [4]]


def test_interleaved_outputs_do_not_overlap(lib):
    table = np.array([[0.0, 1, 0, 0], [1, 4, 0, 0]])
    lib.SquaredError().value_grad_hess(table[:, 0], table[:, 1], out=(table[:, 2], table[:, 3]))
    assert table.tolist() == [[0, 1, 1, 1], [1, 4, 3, 1]]


@pytest.mark.parametrize("layout", [np.copy, layouts.stepped])
@pytest.mark.parametrize("dtype", [*INTEGERS, *HALVES, np.longdouble])
@pytest.mark.parametrize("float_type", [np.float32, np.float64])
def test_labels_and_weights_of_any_type(isa, dtype, layout, float_type):
    rng = np.random.default_rng(0)
    y, weight = rng.integers(0, 2, (2, 3001))
    z = rng.normal(size=3001).astype(float_type)
    arithmetic = np.float64 if dtype is np.longdouble else z.dtype
    expected = fl.Logistic().value_and_grad(
        y.astype(arithmetic), z, sample_weight=weight.astype(z.dtype)
    )
    got = fl.Logistic().value_and_grad(
        layout(y.astype(dtype)), z, sample_weight=layout(weight.astype(dtype))
    )
    assert_same_bits(got, expected)


@pytest.mark.parametrize("dtype", INTEGERS[1:])
def test_the_largest_integers(lib, dtype):
    ends = np.array(
        [np.iinfo(dtype).min, np.iinfo(dtype).max, np.iinfo(dtype).max // 2 + 1] * 30, dtype
    )
    for y in (ends, layouts.swapped(ends)):
        got = lib.AbsoluteError()(y, np.zeros(90), reduction="none")
        assert_same_bits([got], [abs(ends.astype(float))])


@pytest.mark.parametrize("wide", [np.float32, np.float64])
@pytest.mark.parametrize("dtype", HALVES)
def test_every_half_precision_number(lib, dtype, wide):
    z = np.arange(2**16, dtype=np.uint16).view(dtype)
    with np.errstate(invalid="ignore"):
        z = z[~np.isnan(z.astype(np.float32))]
    value, grad = lib.AbsoluteError().value_and_grad(np.zeros(len(z), wide), z, reduction="none")
    assert_same_bits([value, grad], [abs(z.astype(wide)), np.sign(z.astype(wide))])
    with pytest.raises(ValueError, match=r"y_pred\[1\] is NaN"):
        lib.Huber()(np.zeros(2, wide), np.array([0, np.nan], dtype))


@pytest.mark.parametrize(
    ("name", "y", "z", "arithmetic", "derivative"),
    [
        ("Huber", "f4", "f4", "f4", "f4"),
        ("Huber", "f8", "f4", "f8", "f4"),
        ("Huber", "f4", "f8", "f8", "f8"),
        ("Huber", "i2", "f2", "f4", "f4"),
        ("Huber", "i4", "f4", "f8", "f4"),
        ("Huber", "u8", "f2", "f8", "f4"),
        ("Huber", "f4", "i1", "f8", "f8"),
        ("Hinge", "i8", "f4", "f4", "f4"),
        ("Hinge", "f8", "f4", "f8", "f4"),
        ("Hinge", "?", "?", "f8", "f8"),
    ],
)
def test_result_types(lib, name, y, z, arithmetic, derivative):
    loss = getattr(lib, name)()
    results = loss.value_grad_hess(np.ones(3, y), np.ones(3, z), reduction="none")
    assert [result.dtype for result in results] == [arithmetic, derivative, derivative]
    assert type(loss(np.ones(3, y), np.ones(3, z))) is float


CONTAINERS = {
    "list": list,
    "object array": lambda x: np.array(x, object),
    "masked array": np.ma.array,
    "series": lambda x: pd.Series(x, index=[5, 3, 9]),
    "nullable floats": lambda x: pd.Series(x, dtype="Float64"),
    "nullable integers": lambda x: pd.Series(x, dtype="Int64"),
    "categorical": lambda x: pd.Series(x, dtype="category"),
    "frame": lambda x: pd.DataFrame({"x": x}),
    "polars": pl.Series,
    "tensor": lambda x: torch.tensor(x, dtype=torch.float32, requires_grad=True),
    "bfloat16 tensor": lambda x: torch.tensor(x, dtype=torch.bfloat16),
    "stepped half tensor": lambda x: torch.tensor(x, dtype=torch.float16).repeat_interleave(2)[::2],
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_containers(lib, container):
    y, z, weight = map(CONTAINERS[container], [[1, 2, 4], [1, 3, 7], [1, 1, 2]])
    value, grad = lib.SquaredError().value_and_grad(y, z, sample_weight=weight)
    assert (value, grad.ravel().tolist()) == (4.75, [0, 0.5, 3])
    assert type(grad) is np.ndarray


def test_scalars(lib):
    value, grad = lib.SquaredError().value_and_grad(1, 4.0)
    assert (value, grad.shape, float(grad)) == (9, (), 6)


def test_a_masked_target_has_no_weight(lib):
    y = np.ma.array([1, np.nan, 4], mask=[0, 1, 0])
    for z in ([2, np.nan, 7], np.ma.array([[2], [0], [7]], mask=[0, 1, 0])):
        value, grad = lib.SquaredError().value_and_grad(y, z)
        assert (value, grad.ravel().tolist()) == (5, [1, 0, 3])
        assert lib.SquaredError()(y, z, sample_weight=[3, 9, 1]) == 3


def test_memory_mapped_input(lib, tmp_path):
    np.save(tmp_path / "z.npy", np.arange(5.0))
    assert lib.SquaredError()(np.zeros(5), np.load(tmp_path / "z.npy", mmap_mode="r")) == 6


def test_more_elements_than_32_bits_count():
    # Overlapping windows make 2^32 + 2^16 elements, of which only the last one is the final item.
    items = np.zeros(2**17, np.float32)
    items[-1] = 3
    z = np.lib.stride_tricks.sliding_window_view(items, 2**16)
    y = np.lib.stride_tricks.sliding_window_view(np.zeros_like(items), 2**16)
    assert z.size > 2**32
    assert fl.SquaredError()(y, z, reduction="sum") == 9


def test_a_tensor_may_hold_its_own_gradient(lib):
    z = torch.tensor([1.0, 3.0])
    assert lib.SquaredError().value_and_grad([0, 1], z, out=z)[1] is z
    assert z.tolist() == [1, 2]
    with pytest.raises(ValueError, match="requires grad"):
        lib.SquaredError().value_and_grad([0, 0], z, out=z.requires_grad_())


@each_class
def test_results_share_no_memory(lib, row):
    y, z = row.draw(5)
    reduction = "mean" if row.name == "RootMeanSquaredError" else "none"
    arrays = [y, z, *row.build(lib).value_grad_hess(y, z, reduction=reduction)]
    assert not any(np.shares_memory(a, b) for a, b in itertools.combinations(arrays, 2))
