"""`bias_variance`: splits a learner's expected loss. Pickles name this module."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fusedloss import losses
from fusedloss._inputs import Array, domains, scans
from fusedloss._inputs.arrays import BFLOAT16, Input, as_input, has_columns, repeated
from fusedloss._inputs.errors import Search, unmasked
from fusedloss._inputs.frames import check_aligned, check_frames, library_of
from fusedloss._inputs.keys import Key, with_keys
from fusedloss._inputs.votes import LabelTable
from fusedloss._loss.base import Loss
from fusedloss._loss.traits import Smoothness
from fusedloss._names import as_fused
from fusedloss._native import core
from fusedloss._native.call import Fused

_SQUARED = losses.SquaredError()
_LOGISTIC = losses.Logistic()
_SOFTMAX = losses.SoftmaxCrossEntropy()
_BINARY, _CATEGORICAL = losses.BinaryCrossEntropy(), losses.CategoricalCrossEntropy()
_LOGIT_FORMULAS = (_LOGISTIC._formula(), _SOFTMAX._formula())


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
    kind, is_multiclass = _kind_of(loss if isinstance(loss, str) else fused)
    if type(predictions) is not np.ndarray or noiseless is not None:
        _check_order(y_true, predictions, noiseless, is_multiclass)
    if kind == "zero-one":
        return _zero_one(y_true, predictions, noiseless)
    z = as_input("predictions", predictions)
    _check_rounds(shape := z.values.shape, is_multiclass)
    y = _target(as_input("y_true", y_true), z, shape[1:2], shape[1:])
    ideal = None if noiseless is None else _target(as_input("noiseless", noiseless), z, shape[1:])
    return _squared(y, z, ideal) if kind == "squared" else _cross_entropy(fused, y, z, ideal)


@functools.lru_cache(64)
def _kind_of(given: Loss | str) -> tuple[str, bool]:
    """Which decomposition a loss has, and whether it is multiclass."""
    loss = as_fused(given)
    traits, is_plain = loss._traits, loss._averaged is loss
    if traits.smoothness is Smoothness.STEP:
        return "zero-one", False
    if is_plain and traits.is_of_residuals and traits.smoothness is Smoothness.QUADRATIC:
        return "squared", False
    # Of probabilities, or of logits by the very formula that the decomposition uses.
    if is_plain and (traits.family.kind == "chance" or loss._formula() in _LOGIT_FORMULAS):
        return "cross-entropy", traits.classes is not None
    raise ValueError(
        f"{loss!r} has no bias-variance decomposition here; use SquaredError, ZeroOne, "
        "Logistic, BinaryCrossEntropy, CategoricalCrossEntropy or a plain SoftmaxCrossEntropy"
    )


def _check_order(y_true: Any, predictions: Any, noiseless: Any, is_multiclass: bool) -> None:
    named = {"y_true": y_true, "noiseless": noiseless}
    if library_of(predictions) == "pandas":  # whose columns are the samples
        named["predictions"] = getattr(predictions, "T", None)
    elif has_columns(predictions):
        named |= {f"predictions[{k}]": x for k, x in enumerate(predictions)}
    check_aligned(named)
    if is_multiclass:
        check_frames(named)


def _check_rounds(shape: tuple[int, ...], is_multiclass: bool) -> None:
    if len(shape) != 2 + is_multiclass or 0 in shape:
        wanted = "(rounds, n, classes)" if is_multiclass else "(rounds, n)"
        raise ValueError(
            f"predictions must have shape {wanted} and not be empty, but has shape {shape}"
        )


def _target(given: Input, z: Input, *shapes: tuple[int, ...]) -> Input:
    if given.values.shape not in shapes and (given := given.as_column()).shape not in shapes:
        raise ValueError(
            f"{given.name} has shape {given.shape} but predictions has shape {z.shape}"
        )
    return unmasked(given)


def _mean_of_rounds(z: Input) -> Array:
    values = z.floats() if z.mask is not None or z.values.dtype == BFLOAT16 else z.values
    with np.errstate(all="ignore"):
        return np.add.reduce(values, 0, np.float64) / float(len(values))  # type: ignore[no-any-return]


def _in_each_round(loss: Fused, target: Array, z: Any) -> float:
    each_round = repeated(np.ascontiguousarray(target), (z.shape[0], *target.shape))
    return loss(each_round, z)


def _squared(y: Any, z: Input, ideal: Any) -> BiasVariance:
    main = _mean_of_rounds(z)
    if not all(map(math.isfinite, scans.ends_of(main))):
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
    if loss._traits.family.takes == "probabilities":
        logits = Input(z.name, _logits(z, loss._parameters["eps"]))
    main = _mean_of_rounds(logits)
    peaks = main if is_binary else main.max(axis=-1)
    lowest, highest = scans.ends_of(peaks)
    if math.isnan(lowest) or not (is_binary or -math.inf < lowest <= highest < math.inf):
        is_undefined = np.isnan(peaks) if is_binary else ~np.isfinite(peaks)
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

    columns = [table.column("y_true", y_true, rows)]
    columns += [] if noiseless is None else [table.column("noiseless", noiseless, rows)]

    def count(key: Key) -> tuple[Array, Array, tuple[int, int, int]]:
        ranks = table.true_ranks(key, *columns)
        return ranks[0], ranks[-1], core.count_votes(key, rounds, ranks[0], ranks[-1])

    truth, ideal, (for_truth, for_mode, biased) = with_keys(count, table.key)[0]
    size = rounds * rows
    noise = None if noiseless is None else int(np.count_nonzero(truth != ideal)) / rows
    return BiasVariance((size - for_truth) / size, biased / rows, (size - for_mode) / size, noise)
