"""Time at ten times the usual size, and the time of the import."""

import os
import subprocess
import sys

import numpy as np
import pytest

import fusedloss as fl
from race import best_of_turn

# Only the smaller results would reuse memory by themselves, so both sizes get a buffer.
OUT = np.empty(10**8)
JOBS = {
    "logistic value and gradient": lambda y, z, key: fl.Logistic().value_and_grad(
        y, z, out=OUT[: len(z)]
    ),
    "softmax value and gradient": lambda y, z, key: fl.SoftmaxCrossEntropy().value_and_grad(
        key[: len(z) // 1000], z.reshape(-1, 1000), out=OUT[: len(z)].reshape(-1, 1000)
    ),
    "r2_score": lambda y, z, key: fl.metrics.r2_score(y, z),
    "evaluate by 1,000 groups": lambda y, z, key: fl.evaluate(y, z, "mse", by=key),
    "linear objective and gradient": lambda y, z, key: fl.LinearObjective(
        z.reshape(-1, 100), y[: len(z) // 100], "logistic"
    ).value_and_grad(np.ones(101)),
    "information_gain": lambda y, z, key: fl.criteria.information_gain(y, key),
    "best_split": lambda y, z, key: fl.criteria.best_split(z.reshape(-1, 100), y[: len(z) // 100]),
}


@pytest.fixture(scope="module")
def arrays():
    rng, n = np.random.default_rng(0), 10**8
    return rng.integers(2, size=n), rng.random(n), rng.integers(1000, size=n)


@pytest.mark.parametrize("row", JOBS)
def test_ten_times_the_size(benchmark, arrays, row):
    def seconds(n):
        return min(best_of_turn(lambda: JOBS[row](*(x[:n] for x in arrays))) for _ in range(3))

    usual, large = seconds(10**7), benchmark.pedantic(seconds, (10**8,), rounds=1)
    benchmark.extra_info.update(suite="growth", row=row, usual=usual, large=large)
    assert large < (30 if row == "best_split" else 13) * usual  # it sorts, and leaves the cache


def test_import(benchmark, tmp_path):
    program = "import numpy, time; t = time.time(); import fusedloss; print(time.time() - t)"
    # With bytecode, as an installed package has.
    environment = os.environ | {"PYTHONPYCACHEPREFIX": str(tmp_path), "PYTHONDONTWRITEBYTECODE": ""}

    def best():
        return min(
            float(subprocess.check_output([sys.executable, "-c", program], env=environment))
            for _ in range(9)
        )

    seconds = benchmark.pedantic(best, rounds=1)
    benchmark.extra_info.update(suite="import", added=seconds)
    assert seconds < 0.03
