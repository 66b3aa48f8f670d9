"""Mean value and gradient of every pointwise loss, and of two of them on less tidy input."""

import numpy as np
import pytest

import fusedloss as fl
from pointwise_cases import CASES, SIZES, each_float, each_size
from pointwise_peers import peers, yardsticks
from race import cell, race


@each_size
@each_float
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.spec)
def test_value_and_grad(benchmark, case, dtype, size):
    loss, (y, z) = fl.get_loss(case.spec), case.arrays(SIZES[size], dtype)
    place = cell("pointwise", case.spec, size, dtype)
    others, out = yardsticks(case, y, z), np.empty_like(z)
    if size == "1e7":
        others["our out="] = lambda: loss.value_and_grad(y, z, out=out)
    race(benchmark, place, lambda: loss.value_and_grad(y, z), peers(case, y, z), others)


VARIANTS = [
    *(
        ("squared_error", variant)
        for variant in ("out=", "weights", "every other element", "Fortran order")
    ),
    *(
        ("logistic", variant)
        for variant in ("out=", "weights", "int64 labels", "bool labels", "scores to 200")
    ),
]


@each_size
@each_float
@pytest.mark.parametrize(("spec", "variant"), VARIANTS)
def test_variant(benchmark, spec, variant, dtype, size):
    case = next(case for case in CASES if case.spec == spec)
    n, rng = SIZES[size], np.random.default_rng(0)
    loss, (y, z), w, buffers = fl.get_loss(spec), case.arrays(n, dtype), None, ()
    if variant == "out=":
        buffers = np.empty_like(z), np.empty_like(z)
    elif variant == "weights":
        w = rng.random(n).astype(dtype)
    elif variant == "every other element":
        y, z = np.repeat(y, 2)[::2], np.repeat(z, 2)[::2]
    elif variant == "Fortran order":
        y, z = y[: n - n % 7], z[: n - n % 7]
    elif variant.endswith("labels"):
        y = y.astype(variant.split()[0])
    else:
        z = rng.uniform(-200, 200, n).astype(dtype)

    out = buffers[0] if buffers else None
    if variant == "Fortran order":  # the peers are spared it, and get the same memory flat
        y_table, z_table = y.reshape(7, -1).T, z.reshape(7, -1).T

        def ours():
            value, grad = loss.value_and_grad(y_table, z_table)
            return value, grad.ravel("F")
    else:

        def ours():
            return loss.value_and_grad(y, z, sample_weight=w, out=out)

    place = cell("variants", f"{spec}, {variant}", size, dtype)
    race(benchmark, place, ours, peers(case, y, z, w, buffers), yardsticks(case, y, z, w))
