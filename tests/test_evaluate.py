"""The numbers of `evaluate`, and its errors."""

import math

import numpy as np
import pandas as pd
import polars as pl
import pytest

import fusedloss as fl
from loss_table import each_float, each_row
from plain_evaluation import FIELDS, LEVELS, assert_cells, assert_same, forecasts, plain_cells

NAN = np.nan


def test_a_forecast_table_equals_pandas(isa):
    table = forecasts()
    columns = table.filter(like="q")
    arguments = {"sample_weight": table.w, "by": [table.region, table.horizon], "missing": "omit"}
    report = fl.evaluate(table.y, columns, fl.Quantile(LEVELS), **arguments)
    assert report.losses == [f"quantile:quantile={level}" for level in LEVELS]
    assert report.groups == [
        (r, h) for r in ["Zürich", "north", "south", None] for h in [1, 2, 7, 28]
    ]
    for k, level in enumerate(LEVELS):
        error = table.y - columns.iloc[:, k]
        pinball = np.maximum(level * error, (level - 1) * error)
        assert_cells(report, 0, k, plain_cells(pinball, table.w, arguments["by"]))
    for same in np.ascontiguousarray(columns), pl.from_pandas(columns), {"model": columns}:
        assert_same(fl.evaluate(table.y, same, fl.Quantile(LEVELS), **arguments), report, 0)


@each_row
@each_float
def test_every_pointwise_loss(row, dtype):
    y, z = row.draw((301,), dtype)
    key = np.arange(301) % 3
    losses = row.build(fl.reference)(y.astype(float), z.astype(float), reduction="none")
    assert_cells(
        fl.evaluate(y, z, row.build(), by=key), 0, 0, plain_cells(losses, None, [key]), 1e-11
    )


@pytest.mark.parametrize("weighted", [False, True], ids=["plain", "weighted"])
@pytest.mark.parametrize("models", [1, 2, 3, 11])
@pytest.mark.parametrize("keys", ["none", "shuffled", "sorted", "runs, then shuffled"])
def test_many_models_in_any_order_of_groups(isa, keys, models, weighted):
    rng, n = np.random.default_rng(0), 19_001
    y, key = rng.normal(size=n), rng.integers(5, size=n)
    key[: {"sorted": n, "runs, then shuffled": n // 2}.get(keys, 0)].sort()
    weight = rng.choice([0, 0.1, 7], n) if weighted else None
    predictions = {f"m{k}": y + rng.normal(size=n) * (k + 1) for k in range(models)}
    by = [] if keys == "none" else [key]
    report = fl.evaluate(y, predictions, "mae", weight, by or None)
    for k, z in enumerate(predictions.values()):
        assert_cells(report, k, 0, plain_cells(abs(z - y), weight, by))


@pytest.mark.parametrize("groups", [1, 7, 40_000])
def test_threads_do_not_change_the_bits(set_threads, groups):
    rng, n = np.random.default_rng(0), 600_011
    y, z, weight = rng.random((3, n))
    key = rng.integers(groups, size=n)
    reports = []
    for threads in 1, 2, 3:
        set_threads(threads)
        reports.append(fl.evaluate(y, z, ["mse", "huber"], weight, key))
    for report in reports[1:]:
        assert_same(report, reports[0], 0)
    totals = np.bincount(key, weight * (z - y) ** 2)
    np.testing.assert_allclose(reports[0].total[0, 0], totals[reports[0].groups], 1e-10)


@pytest.mark.parametrize("one_hot", [False, True], ids=["indices", "distributions"])
@pytest.mark.parametrize("classes", [3, 300])
def test_multiclass_losses_bring_their_own_weights(classes, one_hot):
    rng, n = np.random.default_rng(0), 2500
    labels, key, weight = rng.integers(classes, size=n), rng.integers(3, size=n), rng.random(n)
    models = {name: rng.normal(size=(n, classes)) for name in "ab"}
    by_class = rng.integers(3, size=classes) + np.eye(1, classes)[0]
    y = np.eye(classes)[labels] if one_hot else labels.astype(float)
    y[::17] = NAN
    losses = [fl.MulticlassHinge(), fl.SoftmaxCrossEntropy(0.1, by_class), fl.SoftmaxCrossEntropy()]
    report = fl.evaluate(y, models, losses, weight, key, "omit")
    plain = [fl.reference.MulticlassHinge(), *map(fl.reference.SoftmaxCrossEntropy, (0.1, 0))]
    for m, z in enumerate(models.values()):
        for k, loss in enumerate(plain):
            values = loss(labels, z, reduction="none")
            values[::17] = NAN
            assert_cells(
                report,
                m,
                k,
                plain_cells(values, weight * (by_class[labels] if k == 1 else 1), [key]),
            )


def test_ignored_labels_do_not_count():
    logits = pd.DataFrame([[0, 0], [NAN, NAN], [0, 0]])
    report = fl.evaluate([0, -100, 1], logits, fl.SoftmaxCrossEntropy(ignore_index=-100))
    assert (report.mean.item(), report.count.item()) == (pytest.approx(math.log(2)), 2)


def test_rmse_uses_the_delta_method():
    rng = np.random.default_rng(0)
    y, z, weight = rng.random((3, 99))
    report = fl.evaluate(y, z, ["mse", "rmse"], weight)
    (mse, rmse), (mse_error, rmse_error) = report.mean.ravel(), report.stderr.ravel()
    assert rmse == pytest.approx(math.sqrt(mse), rel=1e-14)
    assert rmse_error == pytest.approx(mse_error / (2 * rmse), rel=1e-13)
    assert report.total[0, 0] == report.total[0, 1]
    assert fl.evaluate(y, y, "rmse").stderr.item() == 0


@pytest.mark.parametrize("groups", [1, 3])
@pytest.mark.parametrize("weighted", [False, True], ids=["plain", "weighted"])
@pytest.mark.parametrize("hazard", ["offset", "first is an outlier"])
def test_the_standard_error_is_stable(isa, hazard, weighted, groups):
    rng, n = np.random.default_rng(0), 50_001
    z, key = rng.random(n) + 1e9 * (hazard == "offset"), np.arange(n) % groups
    weight = rng.random(n) if weighted else None
    if hazard != "offset":
        z[0] = 1e12
        if weighted:
            weight[0] = 1e-14
    report = fl.evaluate(np.zeros(n), z, "mae", weight, key)
    assert_cells(report, 0, 0, plain_cells(z, weight, [key]), 1e-6 if hazard == "offset" else 1e-12)


@pytest.mark.parametrize("groups", [1, 2])
def test_sums_do_not_drift_and_equal_losses_do_not_scatter(groups):
    n = 2_000_000
    report = fl.evaluate(np.zeros(n), np.full(n, 0.1), "mae", by=np.arange(n) % groups)
    np.testing.assert_allclose(report.mean, 0.1, 3e-16)
    assert not report.stderr.any()


@pytest.mark.parametrize("weight_scale", [1, 1e-200, 1e200])
@pytest.mark.parametrize("scale", [1e-250, 1e-100, 1e250])
@pytest.mark.parametrize("loss", ["mae", "rmse"])
def test_any_scale_gives_the_same_digits(loss, scale, weight_scale):
    rng = np.random.default_rng(0)
    (z, weight), key = rng.random((2, 100)), np.arange(100) % 2
    plain = fl.evaluate(0 * z, z, loss, weight, key)
    z, weight = z * scale, weight * weight_scale
    halves = sum(
        fl.evaluate(0 * z[k], z[k], loss, weight[k], key[k]) for k in (np.s_[:30], np.s_[30:])
    )
    for report in fl.evaluate(0 * z, z, loss, weight, key), halves:
        np.testing.assert_allclose(report.mean, plain.mean * scale, 1e-14)
        np.testing.assert_allclose(report.stderr, plain.stderr * scale, 1e-13)


@pytest.mark.parametrize("rows", [2, 500])
def test_losses_whose_sum_overflows(rows):
    report = fl.evaluate(np.zeros(rows), np.full(rows, 1e308), "mae")
    assert (report.mean.item(), report.stderr.item(), report.total.item()) == (
        pytest.approx(1e308),
        0,
        np.inf,
    )


@pytest.mark.parametrize("repeats", [1, 500])
def test_an_infinite_loss_stays_in_its_group(repeats):
    y, p, key = np.repeat([[1, 1, 1, 1], [0, 0.5, 0.5, 0.5], [0, 0, 1, 1]], repeats, axis=1)
    report = fl.evaluate(y, p, "binary_cross_entropy", by=key)
    for each in report, report + report:
        np.testing.assert_allclose(each.mean.ravel(), [np.inf, math.log(2)])
        np.testing.assert_allclose(each.stderr.ravel(), [NAN, 0], atol=1e-16)


def test_rows_that_are_left_out_are_not_read():
    y = np.ma.masked_array([1, NAN, 5, NAN, 1], mask=[0, 0, 1, 0, 0])
    report = fl.evaluate(y, [3, NAN, NAN, 0, NAN], "mse", [1, NAN, 1, 0, 0], list("aabbc"), "omit")
    expected = [[4, NAN, NAN], [NAN] * 3, [4, 0, 0], [1, 0, 0], [1, 0, 0], [1, 2, 0]]
    np.testing.assert_array_equal([getattr(report, field).ravel() for field in FIELDS], expected)
    assert fl.evaluate([1, NAN], [2, NAN], "mse", [1, 0]).mean.item() == 1


def test_labels():
    frame = pd.DataFrame({"y": [1, 2], "a": [1, 3], "b": pd.array([2, 2], "Int64")})
    report = fl.evaluate(frame[["y"]], frame[["a", "b"]], ["mse", fl.reference.Huber(2)])
    assert (report.models, report.losses, report.groups) == (
        ["a", "b"],
        ["mse", "huber:delta=2"],
        [None],
    )
    assert fl.evaluate(frame.y, frame.a, "mse").models == ["a"]
    assert fl.evaluate([1], [1], fl.Focal(1.5)).losses == ["focal:gamma=1.5"]


TWO, PAIRS = [1.0, 2.0], fl.Quantile([0.1, 0.9])
BAD = {
    r"y_pred\['b'\]\[1\] is NaN": (TWO, {"a": TWO, "b": [1, NAN]}, "mse", None, None, "omit"),
    r"y_pred\[1\] is masked": (TWO, np.ma.masked_equal(TWO, 2), "mse"),
    r"y_pred\[1, 0\] is NaN": (TWO, [TWO, [NAN, 1]], PAIRS),
    r"y_pred\['hi'\]\[0\] is NaN": (TWO, pd.DataFrame({"lo": TWO, "hi": [None, 1]}), PAIRS),
    r'y_true\[1\] is missing \(NaN\); missing="omit"': ([1, NAN], TWO, "mse"),
    r"y_true\[0\] is missing \(masked\)": (
        np.ma.masked_equal([0, 1], 0),
        [TWO, TWO],
        "multiclass_hinge",
    ),
    r"y_true\[1\] is inf": ([NAN, np.inf], TWO, "mse", None, None, "omit"),
    r"y_true\[1\] is 2.0, but must be a binary label": (TWO, TWO, ["mse", "hinge"]),
    r"y_true\[1\] is 2.0, but must be a class index": (
        TWO,
        [TWO, TWO],
        fl.SoftmaxCrossEntropy(0, TWO),
    ),
    "not both": (np.repeat([0, -1], 50_000), np.zeros(100_000), "hinge"),
    r"sample_weight\[1\] is -1": (TWO, TWO, "mse", [3, -1]),
    "sample_weight has shape": (TWO, TWO, "mse", [1]),
    "mapping or a data frame": (TWO, [TWO, TWO], "mse"),
    "one target for each row": ([TWO, TWO], [TWO, TWO], "mse"),
    "a column for each": (TWO, pd.DataFrame({"lo": TWO}), PAIRS),
    "needs rows and columns": (TWO, TWO, PAIRS),
    "separate calls": (TWO, [TWO, TWO], [PAIRS, "mse"]),
    "same name": (TWO, pd.DataFrame([TWO, TWO], columns=["a", "a"]), "mse"),
    "no models": (TWO, {}, "mse"),
    "losses is empty": (TWO, TWO, []),
    "the losses are: squared_error": (TWO, TWO, "msq"),
    "by has 3 rows": (TWO, TWO, "mse", None, [1, 2, 3]),
    "by must be one column": (TWO, TWO, "mse", None, np.ones((2, 2))),
    "missing must be": (TWO, TWO, "mse", None, None, "drop"),
}


@pytest.mark.parametrize("message", BAD)
def test_bad_input(message):
    with pytest.raises(ValueError, match=message):
        fl.evaluate(*BAD[message])


def test_bad_types():
    with pytest.raises(TypeError, match="must be a loss"):
        fl.evaluate(TWO, TWO, fl.Huber)
    with pytest.raises(TypeError, match=r"by=frame\['region'\]"):
        fl.evaluate(TWO, TWO, "mse", by="region")
    with pytest.raises(TypeError, match="can be sorted"):
        fl.evaluate(TWO, TWO, "mse", by=[1, "a"])
