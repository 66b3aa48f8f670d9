import numpy as np
import pytest
from scipy import special, stats

import fusedloss as fl
from published import case


def test_bootstrapped_trees_on_iris():
    """As mlxtend's documentation (Raschka) gives it, for Fisher's data."""
    table = case("iris_tree_predictions.csv")
    parts = fl.bias_variance(table.y, table.drop(columns="y").T, fl.ZeroOne())
    assert parts == pytest.approx((0.062, 0.022, 0.040, None), abs=5e-4)


def test_squared_error():
    rng = np.random.default_rng(0)
    ideal = 1e6 + rng.normal(size=20_000)
    y, z = rng.normal(ideal, 0.5), rng.normal(ideal + 2, 3, (40, len(ideal)))
    expected = np.mean((z - y) ** 2), np.mean((z.mean(0) - y) ** 2), z.var(0).mean()
    assert fl.bias_variance(y, z, "mse")[:3] == pytest.approx(expected, rel=1e-9)
    parts = fl.bias_variance(y, z, "mse", noiseless=ideal)
    assert parts == pytest.approx((13.25, 4 + 9 / 40, 9 - 9 / 40, 0.25), rel=0.02)


@pytest.mark.parametrize(
    "convert",
    [
        np.asarray,
        np.float32,
        np.asfortranarray,
        lambda x: x * 10**12,
        lambda x: np.char.zfill(x.astype(str), 3),
    ],
)
@pytest.mark.parametrize(("rounds", "classes"), [(6, 2), (40, 5), (4, 30)])
def test_zero_one_takes_the_lowest_mode(convert, rounds, classes):
    rng = np.random.default_rng(0)
    (y, ideal) = rng.integers(classes + 2, size=(2, 1500))
    z = rng.integers(classes, size=(rounds, 1500))
    mode = stats.mode(z).mode
    expected = np.mean(z != y), np.mean(mode != ideal), np.mean(z != mode), np.mean(y != ideal)
    assert fl.bias_variance(convert(y), convert(z), "zero_one", convert(ideal)) == pytest.approx(
        expected
    )


@pytest.mark.parametrize(
    "loss",
    ["logistic", "binary_cross_entropy", "softmax_cross_entropy", "categorical_cross_entropy"],
)
def test_cross_entropy(loss):
    rng, is_binary = np.random.default_rng(0), loss in ("logistic", "binary_cross_entropy")
    logits = rng.normal(size=(9, 300, 2 if is_binary else 4)) + rng.normal(size=(300, 1))
    p, ideal = special.softmax(logits, -1), rng.dirichlet(np.ones(logits.shape[-1]), 300)
    y, rows = rng.multinomial(1, ideal).argmax(1), np.arange(300)
    main = stats.gmean(p)
    main /= main.sum(-1, keepdims=True)
    z = {
        "logistic": np.diff(logits)[..., 0],
        "binary_cross_entropy": p[..., 1],
        "softmax_cross_entropy": logits,
    }.get(loss, p)
    total, variance = -np.log(p[:, rows, y]).mean(), special.rel_entr(main, p).sum(-1).mean()
    expected = total, -np.log(main[rows, y]).mean(), variance
    assert fl.bias_variance(y, z, loss)[:3] == pytest.approx(expected, rel=1e-12)
    expected = (
        total,
        special.rel_entr(ideal, main).sum(-1).mean(),
        variance,
        -np.log(ideal[rows, y]).mean(),
    )
    assert fl.bias_variance(y, z, loss, ideal[:, 1] if is_binary else ideal) == pytest.approx(
        expected, rel=1e-12
    )


def test_certain_predictions():
    assert fl.bias_variance([1], [[1], [0.5]], "binary_cross_entropy") == pytest.approx(
        (np.log(2) / 2, 0, np.log(2) / 2, None)
    )
    clipped = fl.bias_variance([1], [[1], [0]], fl.BinaryCrossEntropy(0.1))
    assert clipped == pytest.approx((-np.log(0.3), np.log(2), np.log(0.5 / 0.3), None))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1], [[1]], "huber"), "no bias-variance decomposition"),
        (([1, 2], [1, 2], "mse"), r"shape \(rounds, n\)"),
        (([1, 2, 3], np.ones((3, 2)), "mse"), "y_true has shape"),
        (([1, 2, 3], np.ones((3, 2)), "zero_one"), "y_true has shape"),
        (([1, 2], [[1, 2], [1, np.nan]], "mse"), r"predictions\[1, 1\] is NaN"),
        (([1, np.nan], [[1, 2]], "mse"), r"y_true\[1\] is NaN"),
        (([1, 2], [[1, 2]], "mse", [1, np.nan]), r"noiseless\[1\] is NaN"),
        (
            ([1, 0], [[1, 0.3]], "zero_one"),
            r"predictions\[0, 1\] is 0.3, but must be a class label",
        ),
        (([1, np.nan], [[1, 0]], "zero_one"), r"y_true\[1\] is missing"),
        (([1], [[1.5]], "binary_cross_entropy"), r"predictions\[0, 0\] is 1.5"),
        (([1], [[1], [0]], "binary_cross_entropy"), "rule out every class"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        fl.bias_variance(*arguments)
