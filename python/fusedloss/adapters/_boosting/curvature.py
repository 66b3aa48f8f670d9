"""Derivatives for Newton boosting, on the scale that hosts expect."""

import functools
from typing import Any, NamedTuple

import numpy as np

from fusedloss._inputs import Array
from fusedloss._loss import links
from fusedloss._loss.arguments import read_arguments
from fusedloss._loss.base import LEAST_CURVATURE, Loss
from fusedloss._native import core
from fusedloss._native.call import Fused
from fusedloss._native.kernels import Shaping
from fusedloss.adapters._boosting.targets import counted_sample, spread_of, typical_size

# Tuned on tied, skewed and contaminated targets: the least residual that counts as typical, as a
# share of the targets' spread, and the least curvature, as a share of the typical one.
_LEAST_SIZE, _FLOOR = 0.003, 0.03
# Labels and counts are noisy, so hosts' least leaf is made about ten rows by this typical
# curvature. A row past a hinge has this share of that.
_OF_NOISY_ROWS, _PAST_A_HINGE = 0.1, 0.1


class Habits(NamedTuple):
    """How a host's own objectives differ from plain Newton steps."""

    softmax_factor: float = 1
    poisson_step: float = 1


def _typical_residual(loss: Fused, y: Array, scores: Array, weight: Array | None) -> float:
    read_arguments(loss, 0, y, scores, weight, "sum", None)  # which checks the shapes
    own_y, own_scores = counted_sample(weight, y, scores)
    return max(typical_size(own_scores.T - own_y.T) / 2, _LEAST_SIZE * spread_of(y, weight)) or 1.0


@functools.lru_cache(16)
def _curvature_at_zero(loss: Fused) -> float:
    return float(loss.grad_and_curvature([0, 1], [0, 0])[1].mean())


def _shaping(loss: Fused, y: Array, scores: Array, weight: Array | None) -> Shaping:
    """Hosts regularise as if curvature were about 1, as that of their own squared error is."""
    rule, number = loss._curvature()
    traits = loss._traits
    if traits.link is links.DOUBLE_SIGMOID:
        # Its step never shrinks by itself, and one confident mistake outweighs all the rest.
        return Shaping(_OF_NOISY_ROWS / 2, _OF_NOISY_ROWS / 2)
    if rule == "hessian":
        return Shaping()
    if traits.has_labels:
        return Shaping(_OF_NOISY_ROWS / _curvature_at_zero(loss))
    if rule == "fixed":
        return Shaping(1 / number)
    if rule == "balanced":
        size = typical_size(counted_sample(weight, y)[0]) or typical_size(y) or 1.0
        return Shaping(_OF_NOISY_ROWS * size ** (number - 2))
    # A robust curvature is about 1 / |r|. Uncapped, rows that fit would pin their leaves; and with
    # no floor, LightGBM, which counts rows by their curvature, would not see those that do not.
    size = _typical_residual(loss, y, scores, weight)
    probes = np.multiply.outer([size, -size], np.ones(scores.shape[1:]))
    typical = float(loss.grad_and_curvature(np.zeros((2, *y.shape[1:])), probes)[1].mean())
    return Shaping(1 / typical, _FLOOR, 1.0)


@functools.lru_cache(16)
def _shaped(loss: Fused, shaping: Shaping) -> Loss:
    return loss._curved(shaping)


def derivatives(
    loss: Fused,
    y: Any,
    scores: Any,
    weight: Any,
    habits: Habits,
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
        Shaping(habits.softmax_factor, LEAST_CURVATURE)
        if loss._traits.classes
        else _shaping(loss, y, scores, weight)
    )
    out = out or (core.empty_like(scores, True), core.empty_like(scores, True))
    _shaped(loss, shaping).value_grad_hess(
        y, scores, sample_weight=weight, reduction="sum", out=out
    )
    gradient, curvature = out
    if stretch > 1:
        gradient *= stretch
    rule, number = loss._curvature()
    if rule == "balanced" and number == 1:
        gradient *= habits.poisson_step
    elif rule == "fixed" and loss._traits.has_labels:
        curvature *= np.maximum(gradient != 0, _PAST_A_HINGE, dtype=np.float32)
        if loss._traits.classes:  # whose kernels scale no gradient
            for each in out:
                each *= _OF_NOISY_ROWS / number
    return out
