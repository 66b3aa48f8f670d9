"""Sums in which several elements share a logarithm, against mpmath."""

import mpmath
import numpy as np
import pytest

import fusedloss as fl

each_float = pytest.mark.parametrize("dtype", [np.float32, np.float64])


# The loss, its exact value, and predictions from a size in (0, inf).
LOSSES = {
    "logistic": (fl.Logistic(), lambda y, z: mpmath.log1p(mpmath.exp(-z if y else z)), np.log),
    "cauchy": (fl.Cauchy(), lambda y, z: mpmath.log1p((z - y) ** 2), np.sqrt),
    "binary": (
        fl.BinaryCrossEntropy(),
        lambda y, p: -mpmath.log(p) if y else -mpmath.log1p(-p),
        lambda x: np.minimum(x / (1 + x), 0.999999),
    ),
}


@each_float
@pytest.mark.parametrize("name", LOSSES)
def test_equal_elements_whose_errors_cannot_cancel(isa, name, dtype):
    """The largest sizes take a product out of range, though no element is."""
    loss, exact, predictions = LOSSES[name]
    rng = np.random.default_rng(0)
    sizes = np.exp(np.r_[rng.uniform(-4, 4, 150), rng.uniform(-60, 60, 50)])
    worst = 0
    for k, z in enumerate(predictions(sizes).astype(dtype)):
        y = k % 2 * (name != "cauchy")
        arrays = np.full(128, y, dtype), np.full(128, z)
        with mpmath.workprec(120):
            wanted = exact(y, mpmath.mpf(float(z)))
            for got in loss(*arrays), loss.value_and_grad(*arrays)[0]:
                worst = max(worst, abs(got / wanted - 1))
    assert worst <= 4 * np.finfo(dtype).eps


@each_float
@pytest.mark.parametrize(
    "loss", [fl.Logistic(), fl.BinaryCrossEntropy(), fl.BinaryCrossEntropy(0.1)]
)
@pytest.mark.parametrize("bad", [np.nan, 1.0000002, -1e-40, -0.5, np.inf, -np.inf, 2, -3])
@pytest.mark.parametrize("good", [[0, 1], [-1, 1], [1, 1], [0.25, -0.0]])
def test_a_bad_label_in_any_lane_is_found(isa, loss, dtype, bad, good):
    y, z = np.resize(np.array(good, dtype), 128), np.full(128, 0.5, dtype)
    assert loss(y, z) == pytest.approx(np.log(2) if "Binary" in repr(loss) else loss(y[:2], z[:2]))
    for place in 0, 13, 70, 127:
        wrong = y.copy()
        wrong[place] = bad
        with pytest.raises(ValueError, match=r"y_true\["):
            loss.value_and_grad(wrong, z)
