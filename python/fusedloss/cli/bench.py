"""`fusedloss bench`: each loss beside NumPy as its best user writes it."""

import functools
import statistics
import time
from collections.abc import Callable, Sequence

import numpy as np

from fusedloss import reference
from fusedloss._inputs import Array
from fusedloss._loss.base import Loss
from fusedloss._loss.traits import HARD_LABELS
from fusedloss._names import as_fused
from fusedloss._runtime import info
from fusedloss.cli.eager_formulas import formula_of

DEFAULT_SIZE = 200_003
_LARGEST_SIZE = 50_000_000
_CLASSES = 10
_ROUNDS = 2
_SAME_JOB = 1e-2
_TURN_SECONDS = 0.04
# Long enough for the idle threads of NumPy's BLAS to stop spinning.
_PAUSE_SECONDS = 0.12


def _data(loss: Loss, size: int, dtype: str) -> tuple[Array, Array]:
    rng = np.random.default_rng(0)
    traits, takes = loss._traits, loss._traits.family.takes
    if traits.classes:
        classes = len(traits.classes.class_weight or range(_CLASSES))
        z = rng.normal(size=(-(-size // classes), classes))
        if traits.has_target_logits:
            return (z + rng.normal(size=z.shape)).astype(dtype), z.astype(dtype)
        if takes == "probabilities":
            z = np.exp(z) / np.exp(z).sum(axis=1, keepdims=True)
        return rng.integers(classes, size=len(z)), z.astype(dtype)
    z = rng.normal(size=size)
    if traits.has_labels:
        y = (z + rng.logistic(size=size) > 0).astype(float)
        y = 2 * y - 1 if traits.family.targets is HARD_LABELS else y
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


def _one_round(calls: Sequence[Callable[[], object]]) -> list[float]:
    time.sleep(_PAUSE_SECONDS)
    return list(map(_best_seconds, calls))


def _disagreement(ours: Sequence[Array], theirs: Sequence[Array]) -> float:
    """The largest difference in the value or the gradient, relative to that result's size."""
    gaps = []
    for a, b in zip(ours, theirs, strict=True):
        size = np.abs(b).max(initial=0, where=np.isfinite(b)) or 1
        gaps.append(np.where(a == b, 0, np.abs(np.subtract(a, b))).max() / size)
    return float(np.max(gaps))  # which keeps a NaN


@np.errstate(all="ignore")
def run(names: Sequence[str], size: int, dtype: str) -> None:
    if size > _LARGEST_SIZE:
        raise ValueError(
            f"--size must be at most {_LARGEST_SIZE:,}, for NumPy's temporaries to fit"
        )
    losses = [as_fused(name) for name in names]
    width = max(len("geometric mean"), *map(len, names))
    setting = info()
    print(f"Value and gradient of {size:,} {dtype} predictions")
    print(f"instruction set: {setting['isa']}, threads: {setting['num_threads']}\n")
    print(f"{'loss':{width}}  {'NumPy ms':>9}  {'fused ms':>9}  {'ratio':>7}  largest disagreement")
    ratios = []
    for name, loss in zip(names, losses, strict=True):
        twin = getattr(reference, type(loss).__name__)(**loss._parameters)
        y, z = _data(loss, size, dtype)
        ours = functools.partial(loss.value_and_grad, y, z)
        results = ours()
        gap = _disagreement(results, twin.value_and_grad(y, z))
        calls: list[Callable[[], object]] = [ours]
        if formula := formula_of(loss):
            rival = functools.partial(formula, np, y, z, 1 / len(y))
            calls += [rival] if _disagreement(rival(), results) < _SAME_JOB else []
        seconds, *plain = np.min([_one_round(calls) for _ in range(_ROUNDS)], axis=0)
        theirs = ratio = "-"
        if plain:
            ratios.append(plain[0] / seconds)
            theirs, ratio = f"{plain[0] * 1e3:.3f}", f"{ratios[-1]:.1f}x"
        print(
            f"{name:{width}}  {theirs:>9}  {seconds * 1e3:9.3f}  {ratio:>7}  {gap:.1e}", flush=True
        )
    if ratios:
        print(f"{'geometric mean':{width + 22}}  {statistics.geometric_mean(ratios):6.1f}x")
    print("\nNumPy runs the plain formulas in place, in the same type, and checks nothing.")
    print("The disagreement is with fusedloss.reference, which is careful and much slower.")
    if len(ratios) < len(losses):
        print("A dash means that they lack one of the loss's options, or get it wrong.")
