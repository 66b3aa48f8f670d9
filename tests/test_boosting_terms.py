"""`grad_and_curvature` and `best_constant`."""

import numpy as np
import pytest

import fusedloss as fl
from linear_problems import EVERY_LOSS, has_classes, problem
from loss_table import ROWS, each_float

BOOSTABLE = [row for row in ROWS if not isinstance(row.build()._traits.curvature, str)]


def twin(lib, loss):
    return getattr(lib, type(loss).__name__)(**loss._parameters)


@each_float
@pytest.mark.parametrize("row", BOOSTABLE, ids=repr)
def test_the_curvature_is_positive_and_equals_the_reference(isa, row, dtype):
    y, z = row.draw((999,), dtype)
    z[:9] = y[:9]
    weight = np.arange(999, dtype=dtype) % 3
    grad, curvature = row.build().grad_and_curvature(y, z, sample_weight=weight)
    expected = row.build().value_and_grad(y, z, sample_weight=weight, reduction="sum")[1]
    np.testing.assert_allclose(grad, expected, 8 * np.finfo(dtype).eps, 1e-30)
    assert (grad.dtype, grad.shape) == (expected.dtype, expected.shape)
    np.testing.assert_array_equal(curvature > 0, weight > 0)
    expected = row.build(fl.reference).grad_and_curvature(y, z, sample_weight=weight)[1]
    np.testing.assert_allclose(curvature, expected, 16 * np.finfo(dtype).eps)


@pytest.mark.parametrize(
    ("name", "y", "z", "curvature"),
    [
        ("LogCosh", 0, 100, 0.01),
        ("LogCosh", 0, 0, 1),
        ("Huber", 0, -4, 0.25),
        ("AbsoluteError", 1, 5, 0.25),
        ("AbsoluteError", 0, 0, 2.0**60),
        ("Logistic", 1, 1e4, 2.0**-100),
        ("Huber", 0, np.inf, 2.0**-100),
        ("PoissonLogLink", 9, 0, 5),
        ("Focal", 1, -50, 0.5),
    ],
)
def test_known_curvatures(lib, name, y, z, curvature):
    out = np.empty(1, np.float32), np.empty(1, np.float32)
    assert getattr(lib, name)().grad_and_curvature([y], [z], out=out)[1] is out[1]
    assert out[1][0] == pytest.approx(curvature, rel=1e-6, abs=0)


@pytest.mark.parametrize("columns", [3, 200])
@pytest.mark.parametrize("order", "CF")
def test_curvatures_of_columns(isa, columns, order):
    rng = np.random.default_rng(0)
    y, z = rng.integers(columns, size=70), np.array(rng.normal(size=(70, columns)), order=order)
    z[0, 0], z[1, 1] = 1e4, np.inf
    for loss in (
        fl.SoftmaxCrossEntropy(0.1),
        fl.MulticlassHinge(),
        fl.Quantile(np.linspace(0.1, 0.9, columns)),
    ):
        ours, expected = (
            x.grad_and_curvature(y, z, sample_weight=y + 1)
            for x in (loss, twin(fl.reference, loss))
        )
        np.testing.assert_allclose(ours, expected, 1e-10)
        assert (ours[1] > 0).all()


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("ZeroOne", "gradient is 0"),
        ("RootMeanSquaredError", "SquaredError"),
        ("BinaryCrossEntropy", "takes probabilities"),
    ],
)
def test_losses_without_a_curvature(lib, name, reason):
    with pytest.raises(ValueError, match=reason):
        getattr(lib, name)().grad_and_curvature([1], [0.5])


@pytest.mark.parametrize("library", [fl, fl.reference], ids=["kernels", "reference"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("shifted", [False, True])
@pytest.mark.parametrize(
    "loss",
    [x for x in [*EVERY_LOSS, fl.Focal(1, 0.2)] if not isinstance(x._traits.constant, str)],
    ids=repr,
)
def test_no_nearby_constant_is_better(library, loss, weighted, shifted):
    rng, loss_of = np.random.default_rng(0), twin(library, loss)
    y = problem(fl.GammaLogLink() if loss._traits.family.takes == "means" else loss, 101)[1]
    weight = rng.integers(4, size=101) if weighted else None
    shape = (101, *np.shape(loss.best_constant(y)))
    takes_offsets = loss._traits.constant.takes_offsets
    offset = rng.normal(size=shape) if shifted and takes_offsets else None
    best = loss_of.best_constant(y, sample_weight=weight, offset=offset)

    def cost(constant):
        return loss(
            y,
            np.broadcast_to(constant + (0 if offset is None else offset), shape),
            sample_weight=weight,
        )

    for size in 1e-6, 1e-2:
        for change in rng.normal(size=(8 if has_classes(loss) else 3, *shape[1:])) * size:
            if has_classes(loss) and loss._traits.family.takes == "probabilities":
                change -= change.mean()
            assert min(cost(best + change), cost(best - change)) >= cost(best) - 1e-15


@pytest.mark.parametrize(
    ("loss", "y", "weight", "constant"),
    [
        ("mae", [1, 2, 5, 9], None, 3.5),
        ("mae", [1, 2, 5, 9], [0.3, 0, 0.1, 0.2], 3),
        ("mae", [1, np.nan, 5], [2, 0, 1], 1),
        ("quantile:quantile=0.1", np.arange(30), None, 2.5),
        ("quantile:quantile=0.25/0.9", [1, 2, 5, 9], None, [1.5, 9]),
        ("huber", [0, 0, 10, 30], None, 5),
        ("log_cosh", [0, 1000], None, 500),
        ("pseudo_huber", [1e9, 1e9], None, 1e9),
        ("epsilon_insensitive:epsilon=5", [0, 1, 4], None, 2),
        ("squared_epsilon_insensitive:epsilon=5", [0, 1, 4], None, 2),
        ("hinge", [0, 1], None, 0),
        ("hinge", [1, 1], None, 1),
        ("squared_hinge", [0, 0], None, -1),
        ("logistic", [-1, 1], [1, 3], np.log(3)),
        ("exponential", [0, 1], [1, 4], np.log(2)),
        ("logistic", [1, 1], None, np.inf),
        ("poisson_log_link", [0, 0], None, -np.inf),
        ("softmax_cross_entropy", [0, 2, 2], [4, 0.5, 0.5], [np.log(2), -np.inf, -np.log(2)]),
        ("categorical_cross_entropy", [0, 1, 1, 1], None, [0.25, 0.75]),
        ("multiclass_hinge", [0, 1, 1], None, [0, 1]),
    ],
)
def test_known_constants(loss, y, weight, constant):
    assert fl.get_loss(loss).best_constant(y, sample_weight=weight) == pytest.approx(
        constant, rel=1e-12, abs=1e-12
    )


@pytest.mark.parametrize(
    ("loss", "y", "options", "message"),
    [
        ("mse", [], {}, "mean of nothing"),
        ("mae", [1, np.nan], {}, r"y_true\[1\] is NaN"),
        ("huber", [1, 2], {"offset": [0, np.inf]}, r"offset\[1\] is inf"),
        ("huber", [1, 2], {"offset": [0, 1, 2]}, "offset has shape"),
        ("softmax_cross_entropy", [0, 1], {"offset": [0, 1]}, "row of scores"),
        ("tweedie_deviance", [1, 2], {"offset": [0, 1]}, "only without an offset"),
        ("zero_one", [1], {}, "no best constant"),
    ],
)
def test_bad_constants(loss, y, options, message):
    with pytest.raises(ValueError, match=message):
        fl.get_loss(loss).best_constant(y, **options)


@pytest.mark.parametrize("level", [1e-6, 0.01, 0.5, 0.9, 1 - 1e-6])
@pytest.mark.parametrize("kind", ["smooth", "tied", "one heavy row"])
def test_a_weighted_quantile_of_many_rows(level, kind):
    rng = np.random.default_rng(0)
    y, weight = rng.normal(size=100_003), rng.random(100_003)
    y = y.round() if kind == "tied" else y
    weight[1] = 1e5 if kind == "one heavy row" else 1
    order = y.argsort()
    expected = y[order[np.searchsorted(weight[order].cumsum(), level * weight.sum())]]
    assert fl.Quantile(level).best_constant(y, sample_weight=weight) == expected


def test_a_tie_among_many_weighted_rows_gives_the_midpoint():
    y = np.random.default_rng(0).permutation(100_000)
    assert fl.AbsoluteError().best_constant(y, sample_weight=np.where(y % 2, 3, 1)) == 49_999.5
