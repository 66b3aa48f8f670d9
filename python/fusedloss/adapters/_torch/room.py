"""The one buffer of a backward pass.

PyTorch would copy the gradient of a slice into zeros shaped like the whole. So the kernels write it
there at once, and it goes straight to the whole, if nothing is waiting for the slice's own.
"""

import math
from typing import Any

import numpy as np

from fusedloss._inputs.outputs import Scaled
from fusedloss.adapters._torch import tensors
from fusedloss.adapters._torch.tensors import array_of, torch, widened


def whole_of(z: torch.Tensor) -> torch.Tensor | None:
    """The tensor of which z is one run along an axis, if no other view lies between them."""
    if (node := z.grad_fn) is None or node.name() != "SliceBackward0":
        return None
    # A leaf may itself be a view of something that has no gradient.
    whole: Any = getattr(node.next_functions[0][0], "variable", z._base)
    if whole is None:
        return None
    is_run = (
        whole.is_contiguous() and z.stride() == whole.stride() and 0 < z.numel() < whole.numel()
    )
    if not (is_run and whole.requires_grad and tensors.is_plain(whole)):
        return None
    edge = torch.autograd.graph.get_gradient_edge(whole)
    return whole if node.next_functions[0] == (edge.node, edge.output_nr) else None


class Room:
    """The gradient comes with the value, and is then scaled in place, unless that would round it
    twice. For bfloat16 a power of two does not, and that is what usually multiplies a mean.
    """

    def __init__(self, z: torch.Tensor, whole: torch.Tensor | None, reduction: str = "") -> None:
        self._z = z
        is_mean = z.dtype is torch.bfloat16 and reduction == "mean"
        self.fills_early = is_mean or z.dtype not in tensors.HALVES
        self._all = self.part = tensors.empty_like(z if whole is None else whole)
        if whole is None:
            return
        axis = next(k for k in range(z.ndim) if z.shape[k] < whole.shape[k])
        start = (z.storage_offset() - whole.storage_offset()) // whole.stride(axis)
        sizes = [start, z.shape[axis], whole.shape[axis] - start - z.shape[axis]]
        before, self.part, after = self._all.split_with_sizes(sizes, axis)
        before.zero_()
        after.zero_()

    def output(self, factors: torch.Tensor | None) -> Any:
        """For a kernel, which rounds the gradient only after any factors have multiplied it."""
        array = array_of(self.part)
        if factors is None:
            return array if array.itemsize > 2 else Scaled(array, np.ones((), np.float32))
        return Scaled(array, array_of(tensors.as_type(factors, widened(self.part.dtype))))

    def rescale(self, upstream: torch.Tensor) -> bool:
        """False if the gradient has to be written instead. `upstream` broadcasts to it."""
        if not self.fills_early:
            return False
        factors = upstream.numpy(force=True)
        if self.part.itemsize == 2 and abs(math.frexp(factors.item())[0]) != 0.5:
            return False
        if factors.size and (any(factors.strides) or factors.item(0) != 1):
            self.part.mul_(upstream)
        return True

    def gradients(self) -> tuple[torch.Tensor | None, torch.Tensor | None]:
        """For z and for the whole, of which one gets none."""
        is_watched = self._z._backward_hooks or self._z.retains_grad
        # This is false wherever gradients are asked for by name.
        is_plain: bool = torch.autograd._is_checkpoint_valid()  # type: ignore[no-untyped-call]
        is_for_all = self._all is not self.part and is_plain
        return (None, self._all) if is_for_all and not is_watched else (self.part, None)
