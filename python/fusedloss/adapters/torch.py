"""Any loss in PyTorch, on CPU tensors. Pickles name this module."""

from typing import TYPE_CHECKING, Any

import numpy as np

from fusedloss import _extras
from fusedloss._inputs.arrays import as_input
from fusedloss._inputs.frames import check_aligned
from fusedloss._loss.arguments import check_reduction
from fusedloss._loss.base import Loss
from fusedloss._names import as_fused
from fusedloss._native.call import Fused
from fusedloss.adapters import _autodiff

if TYPE_CHECKING:
    import torch
else:
    torch = _extras.require("torch", "torch")

__all__ = ["wrap"]

# A compiled graph can hold only the name of its loss.
_LOSSES: dict[str, Fused] = {}


def _array(name: str, tensor: torch.Tensor) -> Any:
    return as_input(name, tensor) if tensor.dtype == torch.bfloat16 else tensor.numpy(force=True)


def _results(name: str, reduction: str, order: int, z: Any, y: Any, weight: Any) -> list[Any]:
    weights = None if weight is None else _array("sample_weight", weight)
    return _autodiff.derivatives(
        _LOSSES[name], reduction, order, _array("y_pred", z), _array("y_true", y), weights
    )


def _tensor(result: Any, like: torch.Tensor) -> torch.Tensor:
    if isinstance(result, float):
        return torch.scalar_tensor(result, dtype=like.dtype)
    return torch.from_numpy(np.asarray(result)).to(like.dtype)


def _compute(name: str, reduction: str, order: int, z: Any, y: Any, weight: Any) -> torch.Tensor:
    return _tensor(_results(name, reduction, order, z, y, weight)[order], z)


@torch.library.custom_op("fusedloss::derivative", mutates_args=(), device_types="cpu")
def _operator(
    name: str,
    reduction: str,
    order: int,
    z: torch.Tensor,
    y: torch.Tensor,
    weight: torch.Tensor | None,
) -> torch.Tensor:
    return _compute(name, reduction, order, z, y, weight).contiguous()


@_operator.register_fake
def _shape(name: str, reduction: str, order: int, z: torch.Tensor, *_: Any) -> torch.Tensor:
    losses = z.shape[:-1] if _LOSSES[name]._traits.classes else z.shape
    return z.new_empty(z.shape if order else losses if reduction == "none" else ())


def _chained(ctx: Any, scale: Any, slope: Any) -> Any:
    """The backward pass. `slope` is the next derivative, if it is already known."""
    loss = _LOSSES[ctx.name]
    if any(ctx.needs_input_grad[4:]):
        raise _autodiff.constant_arguments(loss)
    arguments = ctx.saved_tensors  # which checks that none has been changed in place
    if slope is None:
        _autodiff.check_order(loss, ctx.order + 1)
        slope = _apply(ctx.name, ctx.reduction, ctx.order + 1, *arguments)
    elif _is_one(scale):
        return None, None, None, slope, None, None
    by_element = scale[..., None] if 0 < scale.ndim < slope.ndim else scale
    return None, None, None, slope * by_element, None, None


def _is_one(scale: torch.Tensor) -> bool:
    try:
        return scale.ndim == 0 and scale.item() == 1
    except RuntimeError:  # a batched tensor has no one value
        return False


class _Derivative(torch.autograd.Function):
    """The backward pass of each order is the next order, so none is ever taken for a constant."""

    @staticmethod
    def forward(name: str, reduction: str, order: int, z: Any, y: Any, weight: Any) -> Any:
        compute = _operator if torch.compiler.is_compiling() else _compute
        return compute(name, reduction, order, z, y, weight)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.name, ctx.reduction, ctx.order = inputs[:3]
        ctx.save_for_backward(*inputs[3:])

    @staticmethod
    def backward(ctx: Any, scale: Any) -> Any:
        return _chained(ctx, scale, None)

    @staticmethod
    def vmap(info: Any, in_dims: Any, *arguments: Any) -> Any:
        def part(k: int) -> list[Any]:
            return [
                x if axis is None else x.select(axis, k)
                for x, axis in zip(arguments, in_dims, strict=True)
            ]

        return torch.stack([_apply(*part(k)) for k in range(info.batch_size)]), 0


class _Fused(torch.autograd.Function):
    """For plain autograd: the gradient comes with the value, and is handed over without a copy."""

    @staticmethod
    def forward(
        ctx: Any, name: str, reduction: str, order: int, z: Any, y: Any, weight: Any
    ) -> Any:
        value, grad = _results(name, reduction, 1, z, y, weight)
        ctx.name, ctx.reduction, ctx.order, ctx.slopes = name, reduction, order, [_tensor(grad, z)]
        ctx.save_for_backward(z, y, weight)
        return _tensor(value, z)

    @staticmethod
    def backward(ctx: Any, scale: Any) -> Any:
        # It serves only one pass, and none that is itself to be differentiated.
        return _chained(
            ctx, scale, ctx.slopes.pop() if ctx.slopes and not torch.is_grad_enabled() else None
        )


_apply: Any = _Derivative.apply
_apply_fused: Any = _Fused.apply


class Wrapped:
    def __init__(self, loss: Loss | str, reduction: str) -> None:
        self.loss, self.reduction = as_fused(loss), reduction
        check_reduction(self.loss, reduction)
        self._name = repr(self.loss)
        _LOSSES[self._name] = self.loss

    def __reduce__(self) -> tuple[Any, ...]:
        return Wrapped, (self.loss, self.reduction)

    def __repr__(self) -> str:
        return f"wrap({self.loss!r}, reduction={self.reduction!r})"

    def __call__(self, y_pred: Any, y_true: Any, sample_weight: Any = None) -> torch.Tensor:
        z, y = _on_cpu("y_pred", y_pred), _on_cpu("y_true", y_true)
        weight = None if sample_weight is None else _on_cpu("sample_weight", sample_weight)
        if weight is not sample_weight and not torch.compiler.is_compiling():
            check_aligned({"y_true": y_true, "sample_weight": sample_weight})
        if not z.is_floating_point():
            raise TypeError(
                f"y_pred must hold floats, not {z.dtype}; the order is (y_pred, y_true)"
            )
        is_plain = (
            not torch.compiler.is_compiling() and not torch._C._are_functorch_transforms_active()
        )
        apply = _apply_fused if is_plain and z.requires_grad and torch.is_grad_enabled() else _apply
        return apply(self._name, self.reduction, 0, z, y, weight)  # type: ignore[no-any-return]


def _on_cpu(name: str, given: Any) -> torch.Tensor:
    tensor = given
    if not isinstance(given, torch.Tensor):
        numbers = given if torch.compiler.is_compiling() else _autodiff.numbers_of(name, given)
        tensor = torch.as_tensor(np.array(numbers))
    if not tensor.is_cpu:
        raise TypeError(
            f"{name} must be on the CPU, not on {tensor.device}: fusedloss has no GPU kernels"
        )
    return tensor  # type: ignore[no-any-return]


def wrap(loss: Loss | str, reduction: str = "mean") -> Wrapped:
    """A differentiable `f(y_pred, y_true, sample_weight=None)`, whose result has y_pred's type."""
    return Wrapped(loss, reduction)
