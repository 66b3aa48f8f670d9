"""fusedloss.metrics beside sklearn.metrics."""

import numpy as np
import pytest
import sklearn.metrics

from fusedloss import metrics
from pointwise_cases import SIZES, logits, means, probabilities
from race import race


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


@pytest.mark.parametrize("size", ["1e3", "1e7"])
@pytest.mark.parametrize("row", CASES)
def test_metric(benchmark, row, size):
    ours, theirs = (getattr(module, row.partition(",")[0]) for module in (metrics, sklearn.metrics))
    y, z = CASES[row](np.random.default_rng(0), SIZES[size])
    cell = {"suite": "metrics", "row": row, "dtype": "float64", "size": size}
    race(
        benchmark, cell, lambda: ours(y, z), {"scikit-learn": lambda: theirs(y, z)}, tolerance=1e-9
    )
