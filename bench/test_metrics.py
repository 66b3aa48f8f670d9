"""fusedloss.metrics beside sklearn.metrics."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn.metrics

from fusedloss import metrics
from pointwise_cases import SIZES, logits, means, probabilities
from race import cell, race


def binary(data, first=0):
    def arrays(rng, n):
        y, z = data(rng, n)
        return y.astype(int) + first, z

    return arrays


def three_classes(rng, n):
    return rng.integers(3, size=n), rng.dirichlet(np.ones(3), n)


def three_outputs(rng, n):
    return [array.reshape(n, 3) for array in means(rng, 3 * n)]


def two_guesses(rng, n):
    return rng.integers(5, size=(2, n))


CLASSIFICATION = {
    "log_loss": binary(probabilities),
    "log_loss, labels 1 and 2": binary(probabilities, first=1),
    "log_loss, 3 classes": three_classes,
    "brier_score_loss": binary(probabilities),
    "brier_score_loss, 3 classes": three_classes,
    "hinge_loss": binary(logits),
    "hinge_loss, 3 classes": three_classes,
    "zero_one_loss": two_guesses,
}
CASES = (
    {name: means for name in metrics.__all__ if name not in CLASSIFICATION}
    | {"mean_squared_error, 3 outputs": three_outputs, "r2_score, 3 outputs": three_outputs}
    | CLASSIFICATION
)


def converted(data, convert):
    return lambda rng, n: list(map(convert, data(rng, n)))


def with_text(column):
    def arrays(rng, n):
        y, z = three_classes(rng, n // 3)
        return column(np.array(["cat", "dog", "other"])[y]), z

    return arrays


FIFTY_OUTPUTS = converted(means, lambda x: x[: len(x) // 50 * 50].reshape(-1, 50))
CASES |= {
    "mean_squared_error, float32": converted(means, np.float32),
    "mean_squared_error, pandas": converted(means, pd.Series),
    "mean_absolute_error, weights": means,
    "root_mean_squared_error, 50 outputs": FIFTY_OUTPUTS,
    "r2_score, 50 outputs": FIFTY_OUTPUTS,
    "r2_score, weights": means,
    "log_loss, NumPy strings": with_text(np.asarray),
    "log_loss, polars strings": with_text(pl.Series),
    "zero_one_loss, floats": converted(two_guesses, np.float64),
}


@pytest.mark.parametrize("size", ["1e3", "1e7"])
@pytest.mark.parametrize("row", CASES)
def test_metric(benchmark, row, size):
    ours, theirs = (getattr(module, row.partition(",")[0]) for module in (metrics, sklearn.metrics))
    rng = np.random.default_rng(0)
    y, z = CASES[row](rng, SIZES[size])
    weight = rng.random(len(y)) if row.endswith("weights") else None
    target = 20 if size == "1e3" else 50 if row.startswith("log_loss") else 10
    race(
        benchmark,
        cell("metrics", row, size, "", target),
        lambda: ours(y, z, sample_weight=weight),
        {"scikit-learn": lambda: theirs(y, z, sample_weight=weight)},
        tolerance=1e-5 if row.endswith("float32") else 1e-9,
    )
