"""One formula, written for any array library, as a call for each of them."""

import functools

import jax
import ml_dtypes
import numpy as np
import torch

jax.config.update("jax_enable_x64", True)


def as_tensor(array):
    if array.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def rivals(formula, *arrays):
    """`formula` takes the library and then the arrays."""
    tensors, on_device = list(map(as_tensor, arrays)), jax.device_put(arrays)
    torch.compiler.reset()
    compiled = torch.compile(formula, dynamic=False, fullgraph=True)
    jitted = jax.jit(functools.partial(formula, jax.numpy))
    return {
        "NumPy": functools.partial(formula, np, *arrays),
        "PyTorch": functools.partial(formula, torch, *tensors),
        "torch.compile": functools.partial(compiled, torch, *tensors),
        "JAX": lambda: jax.block_until_ready(jitted(*on_device)),
    }
