"""`bias_variance`: splits a learner's expected loss. Pickles name this module."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fusedloss import _core, losses
from fusedloss._definitions import domains
from fusedloss._definitions.base import Array, Loss
from fusedloss._faults import Search
from fusedloss._fused import Fused
from fusedloss._inputs import BFLOAT16, Input, as_input
from fusedloss._kernels import repeated
from fusedloss._names import as_fused
from fusedloss.evaluation._class_labels import LabelTable
from fusedloss.evaluation._keys import Key

_SQUARED = losses.SquaredError()
_LOGISTIC = losses.Logistic()
_SOFTMAX = losses.SoftmaxCrossEntropy()
_BINARY, _CATEGORICAL = losses.BinaryCrossEntropy(), losses.CategoricalCrossEntropy()


class BiasVariance(NamedTuple):
    """The parts of a loss. Without a noiseless target, `bias` includes the noise."""

    loss: float
    bias: float
    variance: float
    noise: float | None


def bias_variance(
    y_true: ArrayLike, predictions: ArrayLike, loss: Loss | str, noiseless: ArrayLike | None = None
) -> BiasVariance:
    """Split the mean loss of several rounds of predictions into bias, variance and noise.

    predictions
        Shaped (rounds, n), with a last axis of classes for a multiclass loss. For `ZeroOne` they
        are class labels.
    loss
        Squared error, 0-1 loss, or one of the four cross-entropies.
    noiseless
        The target without its noise: the true mean, the most likely label, or the true probability.
    """
    fused = as_fused(loss)
    if isinstance(fused, losses.ZeroOne):
        return _zero_one(y_true, predictions, noiseless)
    is_multiclass = fused == _SOFTMAX or isinstance(fused, losses.CategoricalCrossEntropy)
    if not (
        is_multiclass
        or fused in (_SQUARED, _LOGISTIC)
        or isinstance(fused, losses.BinaryCrossEntropy)
    ):
        raise ValueError(
            f"{fused!r} has no bias-variance decomposition here; use SquaredError, ZeroOne, "
            "Logistic, BinaryCrossEntropy, CategoricalCrossEntropy or a plain SoftmaxCrossEntropy"
        )
    z = as_input("predictions", predictions)
    _check_rounds(z.shape, is_multiclass)
    y = _target(as_input("y_true", y_true), z, z.shape[1:2], z.shape[1:])
    ideal = None if noiseless is None else _target(as_input("noiseless", noiseless), z, z.shape[1:])
    return _squared(y, z, ideal) if fused == _SQUARED else _cross_entropy(fused, y, z, ideal)


def _check_rounds(shape: tuple[int, ...], is_multiclass: bool) -> None:
    if len(shape) != 2 + is_multiclass or 0 in shape:
        wanted = "(rounds, n, classes)" if is_multiclass else "(rounds, n)"
        raise ValueError(
            f"predictions must have shape {wanted} and not be empty, but has shape {shape}"
        )


def _target(given: Input, z: Input, *shapes: tuple[int, ...]) -> Input:
    if given.shape[1:] == (1,) and given.shape not in shapes:
        given = given.part(np.s_[:, 0])
    if given.shape not in shapes:
        raise ValueError(
            f"{given.name} has shape {given.shape} but predictions has shape {z.shape}"
        )
    if given.mask is not None:
        Search().check(given, domains.NUMBER)
    return Input(given.name, given.values)


def _mean_of_rounds(z: Input) -> Array:
    values = z.floats() if z.mask is not None or z.values.dtype == BFLOAT16 else z.values
    with np.errstate(all="ignore"):
        return np.add.reduce(values, 0, np.float64) / len(values)  # type: ignore[no-any-return]


def _in_each_round(loss: Fused, target: Array, z: Any) -> float:
    each_round = repeated(np.ascontiguousarray(target), (z.shape[0], *target.shape))
    return loss(each_round, z)


def _squared(y: Any, z: Input, ideal: Any) -> BiasVariance:
    main = _mean_of_rounds(z)
    if not np.isfinite(main).all():
        Search().check(z, domains.FINITE)
        main = (z.floats() / z.shape[0]).sum(axis=0)
    bias, variance = _SQUARED(y, main), _in_each_round(_SQUARED, main, z)
    if ideal is None:
        return BiasVariance(bias + variance, bias, variance, None)
    return BiasVariance(bias + variance, _SQUARED(ideal, main), variance, _SQUARED(y, ideal))


def _cross_entropy(loss: Fused, y: Any, z: Input, ideal: Any) -> BiasVariance:
    """The main prediction is the mean logit, and the variance the mean divergence from it.

    Only for that choice do the parts add up (Heskes 1998).
    """
    is_binary = len(z.shape) == 2
    of_logits, of_probabilities = (_LOGISTIC, _BINARY) if is_binary else (_SOFTMAX, _CATEGORICAL)
    logits = z
    if isinstance(loss, losses.BinaryCrossEntropy | losses.CategoricalCrossEntropy):
        logits = Input(z.name, _logits(z, loss.eps))
    main = _mean_of_rounds(logits)
    peaks = main if is_binary else main.max(axis=-1)
    if (is_undefined := np.isnan(peaks) if is_binary else ~np.isfinite(peaks)).any():
        Search().check(logits, domains.NUMBER)
        raise ValueError(
            "the rounds of predictions[:, "
            f"{is_undefined.argmax()}] rule out every class between them, "
            "so they have no mean; clip probabilities with eps"
        )
    consensus = of_logits.inverse_link(main)
    variance = max(_in_each_round(of_logits, consensus, logits) - of_logits(consensus, main), 0.0)
    bias = of_logits(y, main)
    total = bias + variance if logits is z else _in_each_round(loss, y.values, z)
    if ideal is None:
        return BiasVariance(total, bias, variance, None)
    Search().check(ideal, domains.PROBABILITY)
    divergence = max(of_logits(ideal, main) - of_probabilities(ideal, ideal), 0.0)
    return BiasVariance(total, divergence, variance, of_probabilities(y, ideal))


def _logits(z: Input, eps: float) -> Array:
    p = z.floats()
    if not (p.min() >= 0 and p.max() <= 1):
        Search().check(z, domains.PROBABILITY)
    with np.errstate(all="ignore"):
        odds = np.clip(p, eps, 1 - eps)
        if p.ndim == 2:
            rest = 1 - p
            odds /= np.clip(rest, eps, 1 - eps, out=rest)
        return np.log(odds, out=odds)  # type: ignore[no-any-return]


def _zero_one(y_true: object, predictions: object, noiseless: object) -> BiasVariance:
    """The main prediction is the mode, or the lowest of several (Domingos 2000)."""
    table = LabelTable("predictions", predictions)
    _check_rounds(table.shape, False)
    rounds, rows = table.shape

    def count(key: Key) -> list[Array] | None:
        truth = table.ranks_of("y_true", y_true, rows)
        votes = _core.count_votes(key, rounds, truth)
        return votes and [truth, *votes]

    truth, mode, for_mode, for_truth = table.run(count)
    size = rounds * rows
    loss, variance = ((size - int(x.sum(dtype=np.int64))) / size for x in (for_truth, for_mode))
    ideal = truth if noiseless is None else table.ranks_of("noiseless", noiseless, rows)
    bias, noise = (int(np.count_nonzero(labels != ideal)) / rows for labels in (mode, truth))
    return BiasVariance(loss, bias, variance, None if noiseless is None else noise)
