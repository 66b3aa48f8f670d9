"""`compare` gives paired intervals that hold simultaneously."""

import pickle

import numpy as np
import pytest
from scipy import stats

import fusedloss as fl
from fusedloss.evaluation._student import critical_value


@pytest.mark.parametrize("freedom", [1, 1.5, 2, 7, 30, 999, 1001, 1e7])
@pytest.mark.parametrize("tails", [0.9, 0.3, 0.05, 1e-3, 1e-8])
def test_critical_values(tails, freedom):
    assert critical_value(tails, freedom) == pytest.approx(
        stats.t.isf(tails / 2, freedom), rel=1e-8
    )


def test_two_models_give_the_paired_t_interval():
    y, a, b = np.random.default_rng(0).normal(size=(3, 12))
    result = fl.compare(y, {"a": a, "b": b}, "mae", baseline="b", confidence=0.9)
    expected = stats.ttest_rel(abs(a - y), abs(b - y)).confidence_interval(0.9)
    assert (result.models, result.baseline) == (["a", "b"], "b")
    np.testing.assert_allclose([result.low, result.high], np.c_[expected, [0, 0]], 1e-8)
    assert pickle.loads(pickle.dumps(result)).to_pandas().equals(result.to_pandas())


@pytest.mark.parametrize(
    "loss",
    [fl.RootMeanSquaredError(), fl.Quantile([0.2, 0.7]), fl.SoftmaxCrossEntropy(0, [1, 3])],
    ids=repr,
)
def test_differences_are_those_of_the_costs(loss):
    rng, n = np.random.default_rng(0), 3001
    y, weight = rng.integers(2, size=n), rng.random(n)
    shape = n if loss == fl.RootMeanSquaredError() else (n, 2)
    models = {scale: scale * rng.normal(size=shape) for scale in (3, 1, 2)}
    costs = np.array([loss(y, z, sample_weight=weight) for z in models.values()])
    result = fl.compare(y, models, loss, sample_weight=weight)
    assert result.baseline == 1
    np.testing.assert_allclose(result.difference, costs - costs[1], 1e-12)


def test_pairing_keeps_a_tiny_difference():
    z = 1e6 * np.random.default_rng(0).integers(1, 100, 1000)
    result = fl.compare(0 * z, {"a": z + 2.0**-20, "b": z}, "mae")
    assert (result.difference[0], result.stderr[0]) == (2.0**-20, 0)


@pytest.mark.parametrize(
    ("loss", "baseline", "weighted"),
    [("mae", None, False), ("mae", 0, True), ("rmse", None, False)],
)
def test_all_intervals_cover_the_truth_together(loss, baseline, weighted):
    """Separate 90% intervals would all hold in about half of these trials."""
    rng, trials, n = np.random.default_rng(0), 600, 200
    scales = np.array([1, 1, 1, 1, 1, 1, 1.05, 1.3])
    truth = scales * (np.sqrt(2 / np.pi) if loss == "mae" else 1)
    covered = 0
    for _ in range(trials):
        errors = scales[:, None] * (0.6 * rng.normal(size=n) + 0.8 * rng.normal(size=(8, n)))
        weight = rng.exponential(size=n) if weighted else None
        result = fl.compare(
            np.zeros(n), dict(enumerate(errors)), loss, baseline, 0.9, sample_weight=weight
        )
        difference = truth - truth[result.baseline]
        covered += ((result.low <= difference) & (difference <= result.high)).all()
    assert 0.88 < covered / trials < 0.98


def test_one_standard_error_covers_as_it_should():
    rng, trials, n = np.random.default_rng(0), 4000, 400
    z, weight = rng.random((2, trials * n))
    report = fl.evaluate(0 * z, z, "mae", weight, np.arange(trials * n) % trials)
    assert np.mean(abs(report.mean - 0.5) < 1.96 * report.stderr) == pytest.approx(0.95, abs=0.01)


@pytest.mark.parametrize(
    ("y", "models", "options", "message"),
    [
        ([1, 2], [1, 2], {}, "at least two models"),
        ([1], {"a": [1], "b": [2]}, {}, "at least two rows"),
        ([1, 2], {"a": [1, 2], "b": [1, 2]}, {"baseline": "c"}, "the models are: 'a', 'b'"),
        ([1, 2], {"a": [1, 2], "b": [1, 2]}, {"confidence": 95}, r"in \(0, 1\)"),
        ([1, 2], {"a": [1, 2], "b": [1, np.nan]}, {"baseline": "b"}, r"\['b'\]\[1\] is NaN"),
    ],
)
def test_bad_input(y, models, options, message):
    with pytest.raises(ValueError, match=message):
        fl.compare(y, models, "mse", **options)
