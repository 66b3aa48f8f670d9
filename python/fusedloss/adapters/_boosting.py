"""What the boosters' adapters share: derivatives on a scale that hosts expect, and the start."""

import functools
import math
from typing import Any

import numpy as np

from fusedloss import losses
from fusedloss._inputs import Array
from fusedloss._inputs.arrays import as_input
from fusedloss._loss import links
from fusedloss._loss.arguments import read_arguments
from fusedloss._loss.base import LEAST_CURVATURE, Loss
from fusedloss._loss.traits import Smoothness
from fusedloss._names import as_fused, name_of
from fusedloss._native import core
from fusedloss._native.call import Fused
from fusedloss._native.kernels import Shaping

_SAMPLE = 1024
_SPREAD = np.sort(np.arange(_SAMPLE) * (5**0.5 - 1) / 2 % 1)
# The score of a class that never occurs, about as low as the hosts' own objectives go.
_FURTHEST_START = 15.0
# Tuned on tied, skewed and contaminated targets: the least residual that counts as typical, as a
# share of the targets' spread, and the least curvature, as a share of the typical one.
_LEAST_SIZE, _FLOOR = 0.003, 0.03


def boostable(loss: Loss | str) -> Fused:
    fused = as_fused(loss)
    if function := fused._traits.of_mean:
        fused = function.inner
    fused._curvature()  # which raises with the reason, if there is none
    if reason := fused._traits.why_untrainable:
        raise ValueError(f"{fused!r} cannot be boosted: {reason}")
    return fused


def short_name(loss: Loss) -> str:
    return name_of(loss).partition(":")[0]


def _sample(array: Array) -> Array:
    """Rows that are spread evenly, but with no period that the data could share."""
    return array if len(array) <= _SAMPLE else array[(_SPREAD * len(array)).astype(int)]


def _typical_size(values: Array) -> float:
    """The upper quartile of the sizes that are not 0: neither outliers nor ties set it."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    return (
        float(np.partition(sizes, 3 * len(sizes) // 4)[3 * len(sizes) // 4]) if len(sizes) else 0.0
    )


def _counted_sample(weight: Array | None, *arrays: Array) -> list[Array]:
    samples = [_sample(array).astype(float) for array in arrays]
    if weight is None:
        return samples
    counts = _sample(weight) > 0
    return (
        [sample[counts] for sample in samples]
        if counts.sum() > 32
        else [_sample(array[weight > 0]).astype(float) for array in arrays]
    )


def spread_of(y: Array, weight: Array | None) -> float:
    """A robust size of the targets' scatter, or 0 if they are all the same."""
    (sample,) = _counted_sample(weight, y)
    if len(sample) == 0:
        return 0.0
    middle = np.partition(sample, len(sample) // 2)[len(sample) // 2]
    return _typical_size(sample - middle) or _typical_size(y - middle)


def _typical_residual(loss: Fused, y: Array, scores: Array, weight: Array | None) -> float:
    read_arguments(loss, 0, y, scores, weight, "sum", None)  # which checks the shapes
    own_y, own_scores = _counted_sample(weight, y, scores)
    return max(_typical_size(own_scores.T - own_y) / 2, _LEAST_SIZE * spread_of(y, weight)) or 1.0


def _shaping(loss: Fused, y: Array, scores: Array, weight: Array | None) -> Shaping:
    """Hosts regularise as if curvature were about 1, as that of their own squared error is."""
    rule, number = loss._curvature()
    if rule == "fixed":
        return Shaping(1 / number)
    if loss._traits.link is links.DOUBLE_SIGMOID:
        # Its step never shrinks by itself, and one confident mistake outweighs all the rest.
        return Shaping(0.25, 0.1)
    if rule == "bounded":
        return Shaping(0.25 / float(loss.grad_and_curvature([0, 1], [0, 0])[1].mean()))
    if rule == "balanced":
        (sample,) = _counted_sample(weight, y)
        mean = float(np.abs(sample).mean() or np.abs(y).mean()) if len(sample) else 0
        return Shaping(mean ** (number - 2) if 0 < mean < math.inf else 1)
    if rule == "hessian":
        return Shaping()
    # A robust curvature is about 1 / |r|. Uncapped, rows that fit would pin their leaves; and with
    # no floor, LightGBM, which counts rows by their curvature, would not see those that do not.
    size = _typical_residual(loss, y, scores, weight)
    probes = np.multiply.outer([size, -size], np.ones(scores.shape[1:]))
    typical = float(loss.grad_and_curvature(np.zeros(2), probes)[1].mean())
    return Shaping(1 / typical, _FLOOR, 1.0)


@functools.lru_cache(16)
def _shaped(loss: Fused, shaping: Shaping) -> Loss:
    return loss._curved(shaping)


def derivatives(
    loss: Fused,
    y: Any,
    scores: Any,
    weight: Any,
    softmax_factor: float = 1,
    out: tuple[Array, Array] | None = None,
) -> tuple[Array, Array]:
    """As float32, in the layout of the scores. Scaling both leaves Newton's steps alone."""
    y, scores = np.asarray(y), np.asarray(scores)
    weight = None if weight is None or np.size(weight) == 0 else np.asarray(weight)
    has_columns = loss._traits.has_columns
    if has_columns and scores.ndim != 2:
        raise ValueError(
            f"{loss!r} needs a score for each class or level, but the booster gives one for each "
            "row. Two classes take a binary loss, such as Logistic; otherwise set num_class"
        )
    if not has_columns and y.size == scores.size:
        y = y.reshape(scores.shape)
    stretch = 1.0
    if loss._traits.is_redescending:
        # Rows far outside the well would hardly pull, so it widens to cover a typical residual.
        stretch = max(_typical_residual(loss, y, scores, weight) / loss._well_width, 1.0)
        y, scores = (np.divide(x, stretch, dtype=float) for x in (y, scores))
    shaping = (
        Shaping(softmax_factor, LEAST_CURVATURE)
        if loss._traits.classes
        else _shaping(loss, y, scores, weight)
    )
    out = out or (core.empty_like(scores, True), core.empty_like(scores, True))
    _shaped(loss, shaping).value_grad_hess(
        y, scores, sample_weight=weight, reduction="sum", out=out
    )
    if stretch > 1:
        np.multiply(out[0], stretch, out=out[0])
    return out


def starting_scores(
    loss: Fused, y: Any, weight: Any, classes: int = 0, offset: Any = None
) -> Array:
    """The best constant for each output, but finite. `classes` is their number, if it is known."""
    if loss._traits.classes:
        is_hinge = loss._traits.link is None
        best = loss.best_constant(y, sample_weight=weight, offset=None if is_hinge else offset)
        if 0 < classes < len(best):
            raise ValueError(
                f"there are {classes} classes, but the labels go up to {len(best) - 1}"
            )
        best = np.append(best, np.full(max(classes - len(best), 0), 0 if is_hinge else -np.inf))
    elif np.ndim(y) > 1:
        offsets = [None] * y.shape[1] if offset is None else offset.T
        best = [
            loss.best_constant(own, sample_weight=weight, offset=shift)
            for own, shift in zip(y.T, offsets, strict=True)
        ]
    else:
        best = loss.best_constant(y, sample_weight=weight, offset=offset)
    return np.atleast_1d(np.nan_to_num(best, posinf=_FURTHEST_START, neginf=-_FURTHEST_START))


def scores_of(loss: Fused, means: Any) -> Any:
    """The inverse of `inverse_link`."""
    if (link := loss._traits.link) is None:
        raise ValueError(f"{loss!r} needs raw scores, which probabilities do not give back")
    return link.scores_of(as_input("y_pred", means))


def cost_of(loss: Fused, y: Any, predictions: Any, weight: Any, are_raw: bool) -> float:
    """Converts the predictions to the scale that the loss takes."""
    y, z = as_input("y_true", y), np.asarray(predictions)
    if are_raw and loss._traits.family.takes == "probabilities":
        z = (
            losses.SoftmaxCrossEntropy() if loss._traits.classes else losses.Logistic()
        ).inverse_link(as_input("y_pred", z).floats())
    elif not are_raw and loss._traits.family.takes == "raw scores":
        z = z - 0.5 if loss._traits.smoothness is Smoothness.STEP else scores_of(loss, z)
    if y.values.size == z.size and not loss._traits.classes:
        y = y.viewed(lambda array: array.reshape(z.shape))
    return loss(y, z, sample_weight=None if weight is None or np.size(weight) == 0 else weight)


class Callback:
    """Hosts call it with (scores, dataset), and their scikit-learn wrappers with arrays."""

    def __init__(self, loss: Fused) -> None:
        self.loss, self.__name__ = loss, short_name(loss)

    def __repr__(self) -> str:
        return f"{type(self).__name__.lower()}({self.loss!r})"

    @staticmethod
    def _arrays(first: Any, second: Any, sample_weight: Any) -> tuple[Any, Any, Any]:
        """The targets, the scores and the weights."""
        if hasattr(second, "get_label"):
            return second.get_label(), first, second.get_weight()
        return first, second, sample_weight


class MetricCallback(Callback):
    def __init__(self, loss: Loss | str, raw: bool) -> None:
        super().__init__(as_fused(loss))
        if not isinstance(raw, bool):
            raise TypeError(f"raw must be True or False, not {raw!r}")
        if raw and self.loss._traits.family.takes == "means":
            raise ValueError(
                f"{self.loss!r} takes means, and raw scores could have any link. If they are the "
                "means themselves, say raw=False"
            )
        self.raw = raw

    def _cost(self, first: Any, second: Any, sample_weight: Any) -> float:
        return cost_of(self.loss, *self._arrays(first, second, sample_weight), self.raw)


def refuse(params: dict[str, Any], reasons: dict[str, str]) -> None:
    """Hosts ignore these parameters under a custom objective, without a word."""
    for name, reason in reasons.items():
        if params.get(name) not in (None, False, 1) or params.get(name) is True:
            raise ValueError(f"params cannot set {name}: {reason}")
