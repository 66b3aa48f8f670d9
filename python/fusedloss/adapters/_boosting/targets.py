"""What boosting needs to know of a loss and its targets before it starts."""

from typing import Any

import numpy as np

from fusedloss._inputs import Array
from fusedloss._loss.base import Loss
from fusedloss._names import as_fused, name_of
from fusedloss._native.call import Fused

_SAMPLE = 1024
_SPREAD = np.sort(np.arange(_SAMPLE) * (5**0.5 - 1) / 2 % 1)
# The score of a class that never occurs, about as low as the hosts' own objectives go.
_FURTHEST_START = 15.0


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


def typical_size(values: Array) -> float:
    """The upper quartile of the sizes that are not 0: neither outliers nor ties set it."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    return (
        float(np.partition(sizes, 3 * len(sizes) // 4)[3 * len(sizes) // 4]) if len(sizes) else 0.0
    )


def _counted(weight: Array) -> Array:
    """Rows are masked by a tiny weight too, and their targets may be anything."""
    return weight > 1e-4 * weight.mean(dtype=float) if len(weight) else weight > 0


def counted_sample(weight: Array | None, *arrays: Array) -> list[Array]:
    samples = [_sample(array).astype(float) for array in arrays]
    if weight is None:
        return samples
    counts = _counted(_sample(weight))
    if counts.sum() > 32:
        return [sample[counts] for sample in samples]
    return [_sample(array[_counted(weight)]).astype(float) for array in arrays]


def spread_of(y: Array, weight: Array | None) -> float:
    """A robust size of the targets' scatter, or 0 if they are all the same."""
    (sample,) = counted_sample(weight, y)
    if len(sample) == 0:
        return 0.0
    middle = np.partition(sample, len(sample) // 2, axis=0)[len(sample) // 2]
    return typical_size(sample - middle) or typical_size(y - middle)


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
