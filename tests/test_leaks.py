"""Calls leave nothing behind, whether they succeed or fail. Needs Linux."""

import contextlib
import gc
import mmap
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

import fusedloss as fl

Y, Z, ROWS = np.array([0, 1, 1]), np.array([0.5, -1.0, 2.0]), np.eye(3)
NAN, HUBER, SOFTMAX = np.full(3, np.nan), fl.Huber(), fl.SoftmaxCrossEntropy()
LINEAR = fl.LinearObjective(sparse.csr_array(ROWS), Y, "logistic", fl.L1(1))
TEXT = np.array(["a", "b", "a"], object)
# The counts add up to over a million.
CALLS = {
    "pointwise": (600_000, lambda: HUBER.value_grad_hess(Y, Z, sample_weight=Y)),
    "multiclass": (200_000, lambda: SOFTMAX.value_and_grad(Y, ROWS, reduction="none")),
    "converted": (100_000, lambda: HUBER([0, 1, 1], Z)),
    "refused": (20_000, lambda: HUBER.value_and_grad(Y, NAN)),
    "new loss": (20_000, lambda: fl.Quantile([0.1, 0.5, 0.9])),
    "metric": (20_000, lambda: fl.metrics.r2_score(ROWS, ROWS)),
    "linear": (20_000, lambda: LINEAR.value_and_grad(np.ones(4))),
    "new objective": (5_000, lambda: fl.LinearObjective(ROWS, Z, HUBER)),
    "report": (5_000, lambda: ((x := fl.evaluate(Y, Z, HUBER, by=TEXT)) + x).stderr),
    "refused report": (5_000, lambda: fl.evaluate(Y, NAN, HUBER)),
    "criterion": (10_000, lambda: fl.criteria.gain_ratio(Y, TEXT)),
}


def usage(count, call):
    """Resident bytes, Python's blocks and references to the inputs, after so many calls."""
    for _ in range(count):
        with contextlib.suppress(ValueError):
            call()
    gc.collect()
    resident = int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE
    references = sum(map(sys.getrefcount, [Y, Z, ROWS, NAN, TEXT, HUBER]))
    return np.array([resident, sys.getallocatedblocks(), references])


@pytest.mark.parametrize("name", CALLS)
def test_memory_does_not_grow(name):
    count, call = CALLS[name]
    # A leak grows in every round, where an allocator's own pools do so once.
    rounds = [usage(count // 3, call) for _ in range(4)]
    resident, blocks, references = np.diff(rounds, axis=0).min(axis=0)
    assert resident < 16 * count // 3
    assert blocks < count / 30
    assert references == 0
