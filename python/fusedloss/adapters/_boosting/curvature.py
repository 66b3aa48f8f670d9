"""Derivatives for Newton boosting, on the scale that hosts expect."""

import functools
import math
from typing import Any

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


def _typical_residual(loss: Fused, y: Array, scores: Array, weight: Array | None) -> float:
    read_arguments(loss, 0, y, scores, weight, "sum", None)  # which checks the shapes
    own_y, own_scores = counted_sample(weight, y, scores)
    return max(typical_size(own_scores.T - own_y.T) / 2, _LEAST_SIZE * spread_of(y, weight)) or 1.0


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
        (sample,) = counted_sample(weight, y)
        mean = float(np.abs(sample).mean() or np.abs(y).mean()) if len(sample) else 0
        return Shaping(mean ** (number - 2) if 0 < mean < math.inf else 1)
    if rule == "hessian":
        return Shaping()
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
