"""fusedloss.metrics against scikit-learn's, and where it differs on purpose."""

import inspect
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import sklearn.exceptions
import sklearn.metrics

from accuracy import assert_close, raises
from fusedloss import metrics

CLASSIFICATION = ["brier_score_loss", "hinge_loss", "log_loss", "zero_one_loss"]
REGRESSION = [name for name in metrics.__all__ if name not in CLASSIFICATION]
MULTIOUTPUT = [name for name in REGRESSION if "deviance" not in name]
LONG = 300_001  # several blocks


def assert_same(name, *arguments, **options):
    ours = getattr(metrics, name)(*arguments, **options)
    theirs = getattr(sklearn.metrics, name)(*arguments, **options)
    assert type(ours) is type(theirs) or (type(ours), type(theirs)) == (float, np.float64)
    np.testing.assert_allclose(ours, theirs, rtol=1e-11)


def test_scikit_learns_own_tests_pass_with_our_functions(tmp_path):
    pytest.importorskip("sklearn", minversion="1.9")
    modules = [
        f"sklearn.metrics.tests.test_{area}" for area in ("regression", "classification", "common")
    ]
    counts = tmp_path / "calls.json"
    search_path = os.pathsep.join(
        filter(None, [str(Path(__file__).parent), os.environ.get("PYTHONPATH")])
    )
    result = subprocess.run(
        [
            sys.executable,
            "-m",
            "pytest",
            "-q",
            "-p",
            "substitute_metrics",
            "-p",
            "no:cacheprovider",
            "--pyargs",
            *modules,
        ],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": search_path, "SUBSTITUTED_CALLS": str(counts)},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout[-3000:]
    calls = json.loads(counts.read_text())
    assert sorted(calls) == metrics.__all__
    assert min(calls.values()) >= 40


@pytest.mark.parametrize("name", metrics.__all__)
def test_signatures(name):
    pytest.importorskip("sklearn", minversion="1.9")
    ours, theirs = (
        inspect.signature(getattr(module, name)).parameters.values()
        for module in (metrics, sklearn.metrics)
    )
    assert [(p.name, p.kind) for p in ours] == [(p.name, p.kind) for p in theirs]
    assert all(
        a.default == b.default or b.default == "deprecated"
        for a, b in zip(ours, theirs, strict=True)
    )


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("name", REGRESSION)
def test_regression(isa, name, weighted):
    rng = np.random.default_rng(0)
    y, z = rng.gamma(2, size=(2, 5001, 3))
    weight = rng.integers(0, 4, 5001) if weighted else None
    assert_same(name, y[:, 0], z[:, :1], sample_weight=weight)
    modes = ["raw_values", "uniform_average", [1, 0, 3]] + ["variance_weighted", None] * (
        name == "r2_score"
    )
    for mode in modes if name in MULTIOUTPUT else []:
        assert_same(name, y, z, sample_weight=weight, multioutput=mode)


@pytest.mark.parametrize("alpha", [0, 0.3, 1])
def test_pinball_levels(alpha):
    assert_same("mean_pinball_loss", [1, 2, 3], [0, 4, 3], alpha=alpha)


LABEL_SETS = {
    "indices": lambda k: np.arange(k),
    "floats": lambda k: np.arange(k, dtype=np.float32),
    "signs": lambda k: 2 * np.arange(k) - 1,
    "from one": lambda k: np.arange(1, k + 1, dtype=np.uint8),
    "large": lambda k: 2**40 + np.arange(k),
    "strings": lambda k: np.array([f"class {i:02}" for i in range(k)]),
    "objects": lambda k: np.array([f"class {i:02}" for i in range(k)], object),
}


@pytest.mark.parametrize(("n", "weighted"), [(200, False), (200, True), (140_000, True)])
@pytest.mark.parametrize("classes", [2, 3, 12])
@pytest.mark.parametrize("kind", LABEL_SETS)
def test_classification(kind, classes, n, weighted):
    rng = np.random.default_rng(0)
    names = LABEL_SETS[kind](classes)
    y, guess = names[np.sort(rng.integers(classes, size=n))], names[rng.integers(classes, size=n)]
    proba = rng.dirichlet(np.ones(classes), n)
    options = {"sample_weight": rng.random(n) * (np.arange(n) % 5) if weighted else None}
    normalize = {"normalize": not weighted}
    assert_same("log_loss", y, proba, **options, **normalize)
    assert_same("zero_one_loss", y, guess, **options, **normalize)
    assert_same("hinge_loss", y, np.log(proba[:, 1] * 3 if classes == 2 else proba), **options)
    assert_same("brier_score_loss", y, proba, **options)
    if n < 1000:
        assert_same("log_loss", y[:9], proba[:9], labels=names)
    if classes == 2:
        assert_same("log_loss", y, proba[:, 1], **options)
        assert_same("brier_score_loss", y, proba[:, 0], pos_label=names[0], **options)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_probabilities_are_clipped_at_the_eps_of_their_type(dtype):
    expected = -np.log(float(np.finfo(dtype).eps))
    assert_close(metrics.log_loss([0, 1], dtype([1, 0])), expected, np.float32)
    assert_close(metrics.log_loss([0, 1], dtype([[0, 1], [1, 0]])), expected, np.float32)


def test_columns_of_data_frames():
    labels, proba = ["b", "a", "b"], [0.9, 0.2, 0.6]
    expected = sklearn.metrics.log_loss(labels, proba)
    for y in (
        pd.Series(labels),
        pd.Series(labels, dtype="category"),
        pl.Series(labels),
        pd.Series([True, False, True], dtype="boolean"),
    ):
        assert_close(metrics.log_loss(y, pl.Series(proba)), expected, np.float64)
        assert metrics.zero_one_loss(y, y) == 0


def test_tables_of_indicators():
    y, guess = np.eye(3)[[0, 1, 2, 2]], np.eye(3)[[0, 1, 1, 2]]
    assert_same("log_loss", y, guess / 2 + 1 / 6)
    assert_same("log_loss", [[1, 0], [0, 1]], [0.2, 0.7])
    assert_same("zero_one_loss", scipy.sparse.csr_array(y), guess, sample_weight=[1, 2, 3, 4])


def test_warnings():
    with pytest.warns(UserWarning, match="do not sum to one"):
        metrics.log_loss([0, 1], [[0.5, 0.5], [0.5, 0.4]])
    with pytest.warns(UserWarning, match="labels is not in order"):
        metrics.log_loss([0, 1], [0.5, 0.5], labels=[1, 0])
    with pytest.warns(sklearn.exceptions.UndefinedMetricWarning):
        assert np.isnan(metrics.r2_score([1], [2]))


def test_where_scikit_learn_is_wrong():
    assert metrics.hinge_loss([1, 1], [2, 2]) == 0
    assert metrics.hinge_loss([0, 0], [-2, 0]) == 0.5
    assert metrics.hinge_loss(["b", "b"], [2, 2], labels=["a", "b"]) == 0
    z = np.full((10**6, 2), 0.1, np.float32)
    assert_close(metrics.mean_squared_error(0 * z, z), 0.010000000298023226, np.float32)
    assert metrics.r2_score([0.1] * 3, [0.1, 0.1, 0.2]) == 0
    assert metrics.r2_score([7, 0.1, 0.1, 0.1], [0, 0.1, 0.1, 0.2], sample_weight=[0, 1, 2, 4]) == 0


@pytest.mark.parametrize("scale", [1e-200, 1e200, 1e308])
def test_r2_at_any_scale(scale):
    y, z = np.array([-1.5, 1.5, 1.5, 1.0]), np.array([-1.0, 1.5, 1.0, 1.0])
    assert_close(metrics.r2_score(y * scale, z * scale), sklearn.metrics.r2_score(y, z), np.float64)


def test_r2_of_float32_far_from_zero():
    y = np.float32(2**23 + np.arange(1000) % 2)
    assert_close(metrics.r2_score(y, np.full_like(y, 2**23)), -1, np.float32)


def last_changed(values, last):
    return np.array([*np.resize(values, LONG - 1).tolist(), last], object if last is None else None)


HALVES = np.full(LONG, 0.5)


@pytest.mark.parametrize(
    ("name", "y", "z", "options", "message"),
    [
        ("mean_squared_error", [1, 2], [1, np.inf], {}, "y_pred[1] is inf"),
        (
            "mean_squared_error",
            [1, 2],
            [1, 2],
            {"sample_weight": [-1, 3]},
            "sample_weight[0] is -1",
        ),
        ("mean_squared_error", np.ma.array([1, 2], mask=[0, 1]), [1, 2], {}, "y_true[1] is masked"),
        (
            "mean_squared_error",
            [[1, 2]],
            [[1, 2]],
            {"multioutput": [-1, 2]},
            "multioutput[0] is -1",
        ),
        (
            "mean_squared_error",
            [1],
            [1],
            {"multioutput": "variance_weighted"},
            "multioutput must be",
        ),
        ("root_mean_squared_error", [[1, 2]], [[1, np.nan]], {}, "y_pred[0, 1] is NaN"),
        ("mean_absolute_error", [], [], {}, "at least one sample"),
        ("mean_absolute_error", [1, 2], [1], {}, "inconsistent numbers of samples: 2 and 1"),
        ("mean_poisson_deviance", [1], [0], {}, "y_pred[0] is 0"),
        (
            "log_loss",
            last_changed([0, 1], 2),
            HALVES,
            {},
            "y_true[300000] is 2, but must be one of the classes",
        ),
        ("log_loss", last_changed([0, 1], 0.5), HALVES, {}, "y_true[300000] is 0.5"),
        ("log_loss", last_changed([1], np.nan), HALVES, {}, "y_true[300000] is NaN"),
        ("log_loss", last_changed(["a", "b"], None), HALVES, {}, "y_true[300000] is None"),
        (
            "log_loss",
            last_changed(["a", "b"], "a"),
            last_changed([0.5], 1.5),
            {},
            "y_proba[300000] is 1.5",
        ),
        ("log_loss", [-1, 1], [0.5, 0.5], {"labels": [0, 1]}, "y_true[0] is -1"),
        ("log_loss", [1, 1], [0.5, 0.5], {}, "y_true has only 1: [1]; list them all in labels"),
        ("log_loss", [0, 1, 2], np.full((3, 2), 0.5), {}, "y_true has more"),
        (
            "log_loss",
            [0, 1],
            [0.5, 0.5],
            {"sample_weight": [0, 0], "normalize": False},
            "sample_weight of 0",
        ),
        ("log_loss", np.array([1, "a"], object), [0.5, 0.5], {}, "mixes kinds of labels"),
        ("brier_score_loss", ["a", "b"], [0.5, 0.5], {}, "pos_label must say"),
        (
            "brier_score_loss",
            ["a", "b"],
            [0.5, 0.5],
            {"pos_label": "c"},
            "other than pos_label='c'",
        ),
        ("brier_score_loss", [0, 1], [0.5, -0.1], {}, "y_proba[1] is -0.1"),
        ("hinge_loss", [2, 2], [1, 1], {}, "list them all in labels"),
        ("hinge_loss", [0, 1], [1, np.nan], {}, "pred_decision[1] is NaN"),
        (
            "zero_one_loss",
            last_changed([0], 1),
            last_changed([0], 0.5),
            {},
            "y_pred[300000] is 0.5",
        ),
        ("zero_one_loss", ["1"], [1], {}, "mix kinds of labels"),
        ("zero_one_loss", [None, "a"], ["a", "a"], {}, "y_true[0] is None"),
        ("zero_one_loss", [[0, 2]], [[0, 1]], {}, "y_true[0, 1] is 2"),
        ("zero_one_loss", [0, 1], [0, 1], {"sample_weight": [1, -1]}, "sample_weight[1] is -1"),
    ],
)
def test_messages(name, y, z, options, message):
    with raises(message):
        getattr(metrics, name)(y, z, **options)
