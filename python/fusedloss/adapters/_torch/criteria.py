"""PyTorch's own cross-entropies on the kernels. Whatever those decline goes back to PyTorch."""

import math
from typing import Any, NamedTuple

import numpy as np

from fusedloss._inputs import Array
from fusedloss._inputs.domains import FINITE, PROBABILITY
from fusedloss._inputs.outputs import Scaled
from fusedloss._native import core
from fusedloss._native.kernels import Vouched
from fusedloss.adapters._torch import tensors
from fusedloss.adapters._torch.tensors import array_of, tensor_of, torch, widened

# Measured: with fewer logits, the way through Python costs more than the kernels save.
LEAST_LOGITS = 65_536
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


def _restored(job: _Job, result: Array, like: torch.Tensor) -> torch.Tensor:
    """An array with the axes of the job's logits, with those of `like`."""
    if job.axis == like.ndim:
        result = result[..., 0]
    elif job.axis < like.ndim - 1:
        result = np.moveaxis(result, -1, job.axis)
    return tensor_of(result, widened(like.dtype))


def _output(job: _Job, like: torch.Tensor, factors: torch.Tensor) -> tuple[torch.Tensor, Scaled]:
    def as_logits(array: Array) -> Array:
        return array[..., None] if job.axis == like.ndim else _last(array, job.axis)

    if job.scale != 1:
        factors = factors * job.scale if any(factors.stride()) else _first(factors) * job.scale
    gradient, (array, by) = tensors.scaled_output(like, factors)
    return gradient, Scaled(as_logits(array), as_logits(by) if by.ndim == like.ndim else by)


def _first(factors: torch.Tensor) -> torch.Tensor:
    return factors[(0,) * factors.ndim]


def _forward(options: Options, order: int, *given: Any) -> list[torch.Tensor]:
    """The value, and the gradient if it is wanted."""
    job, z = _job(options, *given), given[0]
    if order and job.scale != 1:
        gradient, out = _output(job, z, z.new_ones(()))
        value, slopes = job.run(1, out)[0], [gradient]
    elif order:
        value, slope = job.run(1)
        slopes = [_restored(job, slope, z)]
    else:
        value, slopes = job.run(0), []
    # PyTorch has its own way with infinite logits, on which `GradScaler` relies.
    is_total = options.reduction != "none"
    if not (options.is_binary or math.isfinite(value if is_total else value.max())):
        raise core.InvalidInput
    value = value if job.scale == 1 else value * job.scale
    if options.is_binary and not is_total:
        return [_restored(job, value, z), *slopes]
    return [tensor_of(value, widened(z.dtype)).contiguous(), *slopes]


def _gradient(options: Options, upstream: torch.Tensor, *given: Any) -> torch.Tensor:
    job = _job(options, *given)
    gradient, out = _output(job, given[0], upstream)
    job.run(1, out)
    return gradient


def _by_host(options: Options, z: Any, y: Any, weight: Any, pos_weight: Any) -> torch.Tensor:
    functions, (is_binary, reduction, ignored, smoothing) = torch.nn.functional, options
    if is_binary:
        return functions.binary_cross_entropy_with_logits(
            z, y, weight, reduction=reduction, pos_weight=pos_weight
        )
    return functions.cross_entropy(
        z, y, weight, ignore_index=ignored, reduction=reduction, label_smoothing=smoothing
    )


def _by_host_widened(options: Options, *given: Any) -> torch.Tensor:
    return _by_host(options, *(x if x is None else x.to(widened(x.dtype)) for x in given))


def _gradient_by_host(options: Options, upstream: Any, z: Any, *others: Any) -> Any:
    return torch.func.vjp(lambda z: _by_host_widened(options, z, *others), z)[1](upstream)[0]


class _Eager(torch.autograd.Function):
    """As in `derivatives`. PyTorch itself gives a gradient that is to be differentiated."""

    @staticmethod
    def forward(ctx: Any, options: Options, *given: Any) -> Any:
        order = int(given[0].dtype not in tensors.HALVES)
        value, *ctx.slopes = _forward(options, order, *given)
        ctx.options = options
        ctx.save_for_backward(*given)
        return value

    @staticmethod
    def backward(ctx: Any, upstream: Any) -> Any:
        given = ctx.saved_tensors
        if not tensors.takes_shortcut(upstream):
            gradient = _gradient_by_host(ctx.options, upstream, *given)
        elif ctx.slopes:
            is_of_rows = 0 < upstream.ndim < given[0].ndim
            gradient = tensors.times(
                ctx.slopes.pop(), upstream[:, None] if is_of_rows else upstream
            )
        else:
            gradient = _gradient(ctx.options, upstream, *given)
        return None, gradient, None, None, None


@torch.library.custom_op("fusedloss::criterion", mutates_args=(), device_types="cpu")
def _operator(
    z: torch.Tensor,
    y: torch.Tensor,
    weight: torch.Tensor | None,
    pos_weight: torch.Tensor | None,
    upstream: torch.Tensor | None,
    is_binary: bool,
    reduction: str,
    ignore_index: int,
    label_smoothing: float,
) -> torch.Tensor:
    """For compiled code: the value, or given `upstream` the gradient."""
    options, given = (
        Options(is_binary, reduction, ignore_index, label_smoothing),
        (z, y, weight, pos_weight),
    )
    try:
        if upstream is None:
            return _forward(options, 0, *given)[0].contiguous()
        gradient = _gradient(options, upstream, *given)
    except core.InvalidInput:
        if upstream is None:
            return _by_host_widened(options, *given).contiguous()
        gradient = _gradient_by_host(options, upstream, *given)
    is_laid_out = gradient.stride() == torch.empty_like(z, device="meta").stride()
    return gradient if is_laid_out else torch.empty_like(z).copy_(gradient)


@_operator.register_fake
def _shape(z: Any, y: Any, weight: Any, pos_weight: Any, upstream: Any, *options: Any) -> Any:
    if upstream is not None:
        return torch.empty_like(z)
    losses = z.shape if options[0] else (z.shape[0], *z.shape[2:])
    return z.new_empty(losses if options[1] == "none" else (), dtype=widened(z.dtype))


def _remember(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
    ctx.save_for_backward(*inputs[:4])
    ctx.options = inputs[5:]


def _backward(ctx: Any, upstream: Any) -> Any:
    if torch.is_grad_enabled():
        return _gradient_by_host(Options(*ctx.options), upstream, *ctx.saved_tensors), *[None] * 8
    return _operator(*ctx.saved_tensors, upstream, *ctx.options), *[None] * 8


_operator.register_autograd(_backward, setup_context=_remember)


def result_type(*given: Any) -> torch.dtype | None:
    """None unless they are plain tensors of one type of float, once autocast has had its way."""
    if not all(x is None or tensors.is_plain(x) for x in given):
        return None
    types = [x.dtype for x in given if x is not None]
    types = [widened(x) for x in types] if torch.is_autocast_enabled("cpu") else types
    return types[0] if types[0] in tensors.FLOATS and types.count(types[0]) == len(types) else None


def are_constant(*given: Any) -> bool:
    return not (torch.is_grad_enabled() and any(x is not None and x.requires_grad for x in given))


def are_ordinary(options: Options) -> bool:
    _, reduction, ignored, smoothing = options
    is_share = isinstance(smoothing, float | int) and 0 <= smoothing <= 1
    is_label = type(ignored) is int and abs(ignored) < 2**53
    return reduction in ("mean", "sum", "none") and is_share and is_label


def _broadcasts(weight: Any, z: torch.Tensor) -> bool:
    pairs = zip(reversed(weight.shape), reversed(z.shape), strict=False)
    return weight.ndim <= z.ndim and all(own in (1, size) for own, size in pairs)


def _served_type(options: Options, z: Any, y: Any, weight: Any, pos_weight: Any) -> Any:
    """That of the result, if the kernels take these arguments."""
    if not (are_ordinary(options) and tensors.is_plain(y)):
        return None
    has_labels = y.dtype is torch.int64 and not options.is_binary
    dtype = result_type(z, None if has_labels else y, weight, pos_weight)
    if dtype is None or not are_constant(y, weight, pos_weight):
        return None
    if options.is_binary:
        fits = y.shape == z.shape and all(
            x is None or _broadcasts(x, z) for x in (weight, pos_weight)
        )
        # The positive class's weight may vary along one axis.
        fits = fits and (pos_weight is None or pos_weight.numel() in (1, *pos_weight.shape))
        fits = fits and (pos_weight is None or 8 * pos_weight.numel() <= z.numel())
    elif z.ndim < 2 or (weight is not None and weight.shape != z.shape[1:2]):
        fits = False
    elif has_labels:
        fits = y.shape == (z.shape[0], *z.shape[2:])
    else:
        fits = y.shape == z.shape and options.ignore_index < 0
    return dtype if fits else None


def evaluated(options: Options, z: Any, *others: Any) -> torch.Tensor:
    is_large = tensors.is_plain(z) and z.numel() >= LEAST_LOGITS
    if not is_large or (dtype := _served_type(options, z, *others)) is None:
        return _by_host(options, z, *others)
    if tensors.is_eager():
        try:
            if are_constant(z):
                return tensors.as_type(_forward(options, 0, z, *others)[0], dtype)
            return tensors.as_type(_Eager.apply(options, z, *others), dtype)  # type: ignore[no-untyped-call]
        except core.InvalidInput:
            pass
    elif tensors.is_compiling():
        return tensors.as_type(_operator(z, *others, None, *options), dtype)
    return _by_host(options, z, *others)
