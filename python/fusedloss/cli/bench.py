"""`fusedloss bench`: each kernel beside its NumPy reference."""

import functools
import statistics
import time
from collections.abc import Callable, Sequence

import numpy as np

from fusedloss import reference
from fusedloss._inputs import Array
from fusedloss._loss.base import Loss
from fusedloss._names import get_loss
from fusedloss._runtime import info

DEFAULT_SIZE = 200_003
_LARGEST_SIZE = 50_000_000
_CLASSES = 10
_ROUNDS = 2
_TURN_SECONDS = 0.04


def _data(loss: Loss, size: int, dtype: str) -> tuple[Array, Array]:
    rng = np.random.default_rng(0)
    traits, takes = loss._traits, loss._traits.family.takes
    if traits.classes:
        classes = len(traits.classes.class_weight or range(_CLASSES))
        z = rng.normal(size=(-(-size // classes), classes))
        if takes == "probabilities":
            z = np.exp(z) / np.exp(z).sum(axis=1, keepdims=True)
        return rng.integers(classes, size=len(z)), z.astype(dtype)
    z = rng.normal(size=size)
    if traits.has_labels:
        y = (z + rng.logistic(size=size) > 0).astype(float)
    else:
        y = rng.gamma(2, np.exp(z) / 2)
    if takes != "raw scores":
        z = np.exp(z) if takes == "means" else 1 / (1 + np.exp(-z))
    if levels := len(traits.levels):
        y, z = y[::levels], np.resize(z, (len(y[::levels]), levels))
    return y.astype(dtype), z.astype(dtype)


def _best_seconds(call: Callable[[], object]) -> float:
    best, began = np.inf, time.perf_counter()
    while (start := time.perf_counter()) - began < _TURN_SECONDS:
        call()
        best = min(best, time.perf_counter() - start)
    return best


def _disagreement(ours: Sequence[Array], theirs: Sequence[Array]) -> float:
    """The largest difference in the value or the gradient, relative to that result's size."""
    gaps = [np.abs(a - b).max() / (np.abs(b).max() or 1) for a, b in zip(ours, theirs, strict=True)]
    return float(max(gaps))


def run(names: Sequence[str], size: int, dtype: str) -> None:
    if size > _LARGEST_SIZE:
        raise ValueError(
            f"--size must be at most {_LARGEST_SIZE:,}, for NumPy's temporaries to fit"
        )
    losses = [get_loss(name) for name in names]
    width = max(len("geometric mean"), *map(len, names))
    setting = info()
    print(f"Value and gradient of {size:,} {dtype} predictions")
    print(f"instruction set: {setting['isa']}, threads: {setting['num_threads']}\n")
    print(f"{'loss':{width}}  {'NumPy ms':>9}  {'fused ms':>9}  {'ratio':>7}  largest disagreement")
    ratios = []
    for name, loss in zip(names, losses, strict=True):
        twin = getattr(reference, type(loss).__name__)(**loss._parameters)
        y, z = _data(loss, size, dtype)
        slow, fast = (functools.partial(each.value_and_grad, y, z) for each in (twin, loss))
        gap = _disagreement(fast(), slow())
        rounds = [(_best_seconds(slow), _best_seconds(fast)) for _ in range(_ROUNDS)]
        theirs, ours = np.min(rounds, axis=0)
        note = " *" if twin._needs_long_double else ""
        if not note:
            ratios.append(theirs / ours)
        times = f"{theirs * 1e3:9.3f}  {ours * 1e3:9.3f}  {theirs / ours:6.1f}x"
        print(f"{name:{width}}  {times}  {gap:.1e}{note}", flush=True)
    if ratios:
        print(f"{'geometric mean':{width + 22}}  {statistics.geometric_mean(ratios):6.1f}x")
    print("\nNumPy is fusedloss.reference, which also checks its input and computes in float64.")
    if len(ratios) < len(losses):
        print("* This reference needs long double to be exact, so it is left out of the mean.")
