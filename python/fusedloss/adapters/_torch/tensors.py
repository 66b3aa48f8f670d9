"""Between tensors and the kernels' arrays."""

from typing import TYPE_CHECKING, Any

import numpy as np

from fusedloss import _extras
from fusedloss._inputs import Array
from fusedloss._inputs.arrays import BFLOAT16
from fusedloss._native import core

if TYPE_CHECKING:
    import torch as torch
else:
    torch = _extras.require("torch", "torch")

HALVES = torch.float16, torch.bfloat16
FLOATS = torch.float32, torch.float64, *HALVES
_PLAIN = torch.Tensor, torch.nn.Parameter


def widened(dtype: torch.dtype) -> torch.dtype:
    return torch.float32 if dtype in HALVES else dtype


def array_of(tensor: torch.Tensor) -> Array:
    if tensor.dtype is torch.bfloat16:
        return tensor.resolve_neg().view(torch.int16).numpy().view(BFLOAT16)
    return tensor.numpy(force=True)


def tensor_of(result: Any, dtype: torch.dtype) -> torch.Tensor:
    if isinstance(result, float):
        is_narrow = dtype is torch.float32 and abs(result) < 3e38  # NumPy would warn of overflow
        result = np.array(result, np.float32 if is_narrow else np.float64)
    return as_type(torch.from_numpy(np.asarray(result)), dtype)


def as_type(tensor: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """Quicker than `to` where there is nothing to do."""
    return tensor if tensor.dtype is dtype else tensor.to(dtype)


def empty_like(tensor: torch.Tensor) -> torch.Tensor:
    """In a block that the library reuses, which saves a large one its page faults."""
    like = array_of(tensor)
    if tensor.dtype in HALVES:
        return torch.from_numpy(core.empty_halves_like(like)).view(tensor.dtype)
    return torch.from_numpy(core.empty_like(like, tensor.dtype is torch.float32))


def is_plain(given: Any) -> bool:
    is_ours = type(given) in _PLAIN and given.is_cpu
    return bool(is_ours and given.layout is torch.strided and not given.is_nested)


def is_transformed() -> bool:
    """Whether `torch.func` or forward-mode differentiation is at work."""
    return (
        torch._C._are_functorch_transforms_active() or torch.autograd.forward_ad._current_level >= 0
    )


def is_eager() -> bool:
    """Whether operations just run. A recording would take a kernel's result for a constant."""
    return not (
        torch.compiler.is_compiling()
        or is_transformed()
        or torch._C._len_torch_dispatch_stack()
        or torch._C._is_tracing()
    )


def is_compiling() -> bool:
    """For this process, and under plain autograd."""
    is_kept_here = torch.compiler.is_compiling() and not torch.compiler.is_exporting()
    return is_kept_here and not is_transformed()


def takes_shortcut(upstream: torch.Tensor) -> bool:
    """Whether a backward pass is a plain one, which is not itself to be differentiated."""
    return (
        not torch.is_grad_enabled()
        and is_eager()
        and is_plain(upstream)
        and not torch._C._functorch.is_legacy_batchedtensor(upstream)
    )


def by_element(upstream: torch.Tensor, rank: int) -> torch.Tensor:
    """A row's factor, for each of its classes."""
    return upstream[..., None] if 0 < upstream.ndim < rank else upstream
