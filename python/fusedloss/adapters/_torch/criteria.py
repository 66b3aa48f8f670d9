"""PyTorch's own cross-entropies on the kernels. Whatever those decline goes back to PyTorch."""

from typing import Any

from fusedloss._native import core
from fusedloss.adapters._torch import jobs, tensors
from fusedloss.adapters._torch.jobs import Options
from fusedloss.adapters._torch.room import Room, whole_of
from fusedloss.adapters._torch.tensors import torch, widened

# Measured: with fewer logits, the way through Python costs more than the kernels save.
LEAST_LOGITS = 100_000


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
    """PyTorch itself gives a gradient that is to be differentiated."""

    @staticmethod
    def forward(ctx: Any, options: Options, whole: Any, *given: Any) -> Any:
        ctx.options, ctx.room = options, Room(given[0], whole, options.reduction)
        ctx.save_for_backward(*given)
        return jobs.value(options, given, ctx.room if ctx.room.fills_early else None)

    @staticmethod
    def backward(ctx: Any, upstream: Any) -> Any:
        room, ctx.room = ctx.room, None
        if not tensors.takes_shortcut(upstream):
            gradient = _gradient_by_host(ctx.options, upstream, *ctx.saved_tensors)
            return None, None, gradient, None, None, None
        is_of_rows = upstream.ndim > 0 and not ctx.options.is_binary
        if not (room and room.rescale(upstream[:, None] if is_of_rows else upstream)):
            # Only now are they asked for, since PyTorch lets the logits change after the loss.
            given = ctx.saved_tensors
            jobs.write_gradient(ctx.options, given, room := room or Room(given[0], None), upstream)
        own, of_whole = room.gradients()
        return None, of_whole, own, None, None, None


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
            return jobs.value(options, given).contiguous()
        jobs.write_gradient(options, given, room := Room(z, None), upstream)
        gradient = room.part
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
                return tensors.as_type(jobs.value(options, (z, *others)), dtype)
            return tensors.as_type(_Eager.apply(options, whole_of(z), z, *others), dtype)  # type: ignore[no-untyped-call]
        except core.InvalidInput:
            pass
    elif tensors.is_compiling():
        return tensors.as_type(_operator(z, *others, None, *options), dtype)
    return _by_host(options, z, *others)
