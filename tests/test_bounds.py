"""No kernel touches memory outside its arrays, which here lie against pages that cannot be read."""

import numpy as np
import pytest

import fusedloss as fl
from accuracy import assert_same_bits
from layouts import fenced
from loss_table import each_float
from row_table import each_plain_row

each_end = pytest.mark.parametrize("at_end", [False, True], ids=["start", "end"])


def check(loss, y, z, weight, at_end):
    expected = loss.value_grad_hess(y, z, sample_weight=weight)
    y, z, weight, *out = (fenced(array, at_end) for array in (y, z, weight, *expected[1:]))
    assert_same_bits(loss.value_grad_hess(y, z, sample_weight=weight, out=tuple(out)), expected)


@each_end
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_pointwise(isa, dtype, at_end):
    for n in (1, 7, 63, 64, 65, 2049):
        for labels in (np.ones(n, bool), np.ones(n, np.int64), np.ones(n, dtype)):
            check(fl.Logistic(), labels, np.linspace(-3, 3, n, dtype=dtype), labels, at_end)


@each_end
@pytest.mark.parametrize("order", "CF")
@each_float
@each_plain_row
def test_multiclass(isa, row, dtype, order, at_end):
    for rows in (1, 16, 19, 64, 131):
        for classes in (1, 2, 3, 5, 65, 161, 1025):
            y, z = (np.asarray(array, order=order) for array in row.draw((rows, classes), dtype))
            check(row.build(), y, z, np.ones(rows), at_end)
