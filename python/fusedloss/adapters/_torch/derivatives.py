"""Any loss as a differentiable operation."""

from typing import Any

from fusedloss._native.call import Fused
from fusedloss.adapters import _autodiff
from fusedloss.adapters._autodiff import loss_of
from fusedloss.adapters._torch import tensors
from fusedloss.adapters._torch.room import Room, whole_of
from fusedloss.adapters._torch.tensors import array_of, tensor_of, torch, widened


def _results(loss: Fused, reduction: str, order: int, given: Any, out: Any = None) -> list[Any]:
    z, y, weight = (None if x is None else array_of(x) for x in given)
    return _autodiff.derivatives(loss, reduction, order, z, y, weight, out)


@torch.library.custom_op("fusedloss::derivative", mutates_args=(), device_types="cpu")
def _operator(
    text: str,
    reduction: str,
    order: int,
    z: torch.Tensor,
    y: torch.Tensor,
    weight: torch.Tensor | None,
) -> torch.Tensor:
    result = _results(loss_of(text), reduction, order, (z, y, weight))[order]
    return tensor_of(result, widened(z.dtype)).contiguous()


@_operator.register_fake
def _shape(text: str, reduction: str, order: int, z: torch.Tensor, *_: Any) -> torch.Tensor:
    losses = z.shape[:-1] if loss_of(text)._traits.classes else z.shape
    shape = z.shape if order else losses if reduction == "none" else ()
    return z.new_empty(shape, dtype=widened(z.dtype))


def _next_order(ctx: Any) -> Any:
    _autodiff.check_order(loss_of(ctx.text), ctx.order + 1)
    return recorded(ctx.text, ctx.reduction, ctx.order + 1, *ctx.saved_tensors)


def _backward(ctx: Any, upstream: torch.Tensor) -> Any:
    if any(ctx.needs_input_grad[4:6]):
        raise _autodiff.constant_arguments(loss_of(ctx.text))
    slope = _next_order(ctx)
    return None, None, None, slope * tensors.by_element(upstream, slope.ndim), None, None


def _remember(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
    ctx.text, ctx.reduction, ctx.order = inputs[:3]
    ctx.save_for_backward(*inputs[3:])


# For a graph that holds the bare operator, as one from `make_fx` or `torch.export` does.
_operator.register_autograd(_backward, setup_context=_remember)


class _Derivative(torch.autograd.Function):
    """The backward pass of each order is the next order, so none is ever taken for a constant."""

    @staticmethod
    def forward(text: str, reduction: str, order: int, z: Any, y: Any, weight: Any) -> Any:
        return _operator(text, reduction, order, z, y, weight)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        _remember(ctx, inputs, output)
        ctx.save_for_forward(*inputs[3:])
        ctx.set_materialize_grads(False)
        ctx.rank = output.ndim

    @staticmethod
    def backward(ctx: Any, upstream: Any) -> Any:
        return (None,) * 6 if upstream is None else _backward(ctx, upstream)

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Any:
        change, *others = tangents[3:]
        if any(x is not None for x in others):
            raise _autodiff.constant_arguments(loss_of(ctx.text))
        # PyTorch would take the tangent of a custom tangent to be 0.
        forward = torch._C._functorch.TransformType.Jvp
        if sum(x.key() == forward for x in torch._C._functorch.get_interpreter_stack() or ()) > 1:
            raise NotImplementedError("forward mode cannot be nested: use jacrev or hessian")
        terms = _next_order(ctx) * change
        return terms if terms.ndim == ctx.rank else terms.sum(tuple(range(ctx.rank, terms.ndim)))

    @staticmethod
    def vmap(info: Any, in_dims: Any, *arguments: Any) -> Any:
        def part(k: int) -> list[Any]:
            return [
                x if axis is None else x.select(axis, k)
                for x, axis in zip(arguments, in_dims, strict=True)
            ]

        return torch.stack([recorded(*part(k)) for k in range(info.batch_size)]), 0


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def recorded(text: str, reduction: str, order: int, z: Any, y: Any, weight: Any) -> Any:
    """For transforms, tracers and compilers."""
    apply: Any = _operator if torch._C._is_tracing() else _Derivative.apply
    return apply(text, reduction, order, z, y, weight)


def _fill(room: Room, factors: Any, loss: Fused, reduction: str, given: Any) -> Any:
    """Returns the value."""
    value, slope = _results(loss, reduction, 1, given, out := room.output(factors))
    if slope is not out:  # some scores are NaN
        spread = 1 if factors is None else tensors.by_element(factors, slope.ndim)
        room.part.copy_(torch.from_numpy(slope) * spread)
    return value


class _Eager(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, text: str, reduction: str, loss: Fused, z: Any, y: Any, weight: Any, whole: Any
    ) -> Any:
        given = z, y, weight
        ctx.loss, ctx.room = loss, Room(z, whole, reduction)
        _remember(ctx, (text, reduction, 0, *given), None)
        if ctx.room.fills_early:
            return tensor_of(_fill(ctx.room, None, loss, reduction, given), widened(z.dtype))
        return tensor_of(_results(loss, reduction, 0, given)[0], widened(z.dtype))

    @staticmethod
    def backward(ctx: Any, upstream: Any) -> Any:
        room, ctx.room = ctx.room, None  # it serves one pass
        if any(ctx.needs_input_grad[4:6]) or not tensors.takes_shortcut(upstream):
            return *_backward(ctx, upstream), None
        given = ctx.saved_tensors  # which checks that none has been changed in place
        if not (room and room.rescale(tensors.by_element(upstream, given[0].ndim))):
            _fill(room := room or Room(given[0], None), upstream, ctx.loss, ctx.reduction, given)
        own, of_whole = room.gradients()
        return None, None, None, own, None, None, of_whole


def evaluated(loss: Fused, text: str, reduction: str, *given: Any) -> Any:
    if not (tensors.is_eager() and all(x is None or tensors.is_plain(x) for x in given)):
        return recorded(text, reduction, 0, *given)
    if torch.is_grad_enabled() and any(x is not None and x.requires_grad for x in given):
        return _Eager.apply(text, reduction, loss, *given, whole_of(given[0]))  # type: ignore[no-untyped-call]
    return tensor_of(_results(loss, reduction, 0, given)[0], widened(given[0].dtype))
