"""PyTorch's rules for its cross-entropies, as calls of the kernels.

They take the logits, the targets, the weights and the positive class's weights, in shapes that are
known to fit, and raise `core.InvalidInput` for values that the kernels refuse.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fusedloss._inputs import Array
from fusedloss._inputs.domains import FINITE, PROBABILITY
from fusedloss._inputs.outputs import Scaled
from fusedloss._native import core
from fusedloss._native.kernels import Vouched
from fusedloss.adapters._torch.room import Room
from fusedloss.adapters._torch.tensors import array_of, tensor_of, torch, widened

# PyTorch does not ask that a soft target add up to 1.
_ANY_SUM = 2.0**60


class Options(NamedTuple):
    is_binary: bool
    reduction: str
    ignore_index: int = -100
    label_smoothing: float = 0.0


class _Job(NamedTuple):
    """A kernel and its arrays, with their `axis` moved last. `scale` multiplies its results."""

    kernel: Any
    y: Array
    z: Array
    weight: Array | None
    reduction: str
    axis: int
    scale: float = 1.0

    def run(self, order: int, out: Scaled | None = None) -> Any:
        return self.kernel(order, self.y, self.z, self.weight, self.reduction, out, Vouched)


def _last(array: Array, axis: int) -> Array:
    return array if axis == array.ndim - 1 else np.moveaxis(array, axis, -1)


def _checked(weights: torch.Tensor) -> Array:
    values = array_of(weights.double()).ravel()
    if not (values.min() >= 0 and 0 < values.max() < math.inf):
        raise core.InvalidInput
    return values


def _multiclass(options: Options, z: Array, y: Array, weight: Any, _unused: None) -> _Job:
    _, reduction, ignored, smoothing = options
    is_soft, weights = y.ndim == z.ndim, np.zeros(0) if weight is None else _checked(weight)
    name, scale = "SoftmaxCrossEntropy", 1.0
    if weight is not None and (is_soft or smoothing):
        total = 1.0
        if reduction == "mean":
            reduction, total = "sum", z.size / len(weights)
            if not is_soft:
                total = float(weights.take(y, mode="clip").sum(where=y != ignored))
        if not total > 0:
            raise core.InvalidInput
        name, scale = "FactoredCrossEntropy", float(weights.max()) / total
        weights = weights / weights.max()
    label = None if is_soft else ignored
    kernel = core.multiclass_kernel(name, [smoothing], weights, label, _ANY_SUM, None)
    return _Job(kernel, _last(y, 1) if is_soft else y, _last(z, 1), None, reduction, 1, scale)


def _binary(options: Options, z: Array, y: Array, weight: Any, pos_weight: Any) -> _Job:
    axis, tilts = z.ndim - 1, [1.0]
    if pos_weight is not None:
        tilts = _checked(pos_weight).tolist()
        axis = z.ndim - pos_weight.ndim + pos_weight.shape.index(len(tilts)) if tilts[1:] else axis
    if len(tilts) == 1:  # one level, on an axis of its own
        z, y, axis = z[..., None], y[..., None], z.ndim
    reduction, scale, weights = options.reduction, 1.0, None
    if weight is not None:
        weights = array_of(weight)[..., None] if len(tilts) == 1 else array_of(weight)
        weights = _last(np.broadcast_to(weights, z.shape), axis)
        if reduction == "mean":
            reduction, scale = "sum", 1 / z.size
    kernel = core.pointwise_kernel(
        "TiltedLogistic", [1.0], PROBABILITY[:2], FINITE[:2], tilts, None
    )
    return _Job(kernel, _last(y, axis), _last(z, axis), weights, reduction, axis, scale)


def _job(options: Options, z: Any, y: Any, *weights: Any) -> _Job:
    build: Any = _binary if options.is_binary else _multiclass
    return build(options, array_of(z), array_of(y), *weights)  # type: ignore[no-any-return]


def _output(job: _Job, room: Room, factors: Any) -> Any:
    def as_logits(array: Array) -> Array:
        return array[..., None] if job.axis == array.ndim else _last(array, job.axis)

    if job.scale != 1:
        factors = (
            room.part.new_ones((), dtype=widened(room.part.dtype)) if factors is None else factors
        )
        factors = job.scale * (factors if any(factors.stride()) else factors[(0,) * factors.ndim])
    if not isinstance(out := room.output(factors), Scaled):
        return as_logits(out)
    array, by = out
    return Scaled(as_logits(array), as_logits(by) if by.ndim == array.ndim else by)


def value(options: Options, given: Any, room: Room | None = None) -> torch.Tensor:
    """It also puts the gradient in any room."""
    job, z, is_total = _job(options, *given), given[0], options.reduction != "none"
    losses = job.run(0) if room is None else job.run(1, _output(job, room, None))[0]
    # PyTorch has its own way with infinite logits, on which `GradScaler` relies.
    if not (options.is_binary or math.isfinite(losses if is_total else losses.max())):
        raise core.InvalidInput
    losses = losses if job.scale == 1 else losses * job.scale
    if is_total or not options.is_binary:
        return tensor_of(losses, widened(z.dtype)).contiguous()
    losses = losses[..., 0] if job.axis == z.ndim else np.moveaxis(losses, -1, job.axis)
    return tensor_of(losses, widened(z.dtype))


def write_gradient(options: Options, given: Any, room: Room, upstream: torch.Tensor) -> None:
    job = _job(options, *given)
    job.run(1, _output(job, room, upstream))
