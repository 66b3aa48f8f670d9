"""Builds each rival's call for one pointwise job: the mean loss and its gradient."""

import functools
import math
import types

import jax
import jax.numpy as jnp
import numpy as np
import torch

import eager_variants
import fusedloss as fl
import traced_formulas
from fusedloss.cli.eager_formulas import formula_of
from memory_limit import bare_read, bare_writes

jax.config.update("jax_enable_x64", True)

THREAD_COUNTS = sorted({1, fl.get_num_threads()})
FUNCTIONS = ("abs", "sign", "clip", "sqrt", "exp", "log", "log1p", "where")


def namespace(module, at_least):
    functions = {name: getattr(module, name) for name in FUNCTIONS}
    return types.SimpleNamespace(at_least=at_least, **functions)


TORCH, JAX = namespace(torch, torch.clamp_min), namespace(jnp, jnp.maximum)


def traced_mean(case, xp):
    formula = getattr(traced_formulas, case.formula)

    def mean(y, z, w):
        losses, grad = formula(xp, y, z)
        if w is not None:
            return (losses * w).sum() / w.sum(), grad * w * (1 / w.sum())
        value, k = losses.mean(), 1 / math.prod(z.shape)
        if case.formula == "root_mean_squared_error":
            return xp.sqrt(value), grad * (k / xp.sqrt(value))
        return value, grad * k

    return mean


def eager(case, xp, y, z, w, buffers):
    if w is not None:
        return functools.partial(getattr(eager_variants, f"weighted_{case.formula}"), xp, y, z, w)
    formula, k = formula_of(fl.get_loss(case.spec)), 1 / len(z)
    if buffers:
        formula = getattr(eager_variants, f"buffered_{case.formula}")
    if y.dtype != z.dtype:
        return lambda: formula(xp, xp.asarray(y, dtype=z.dtype), z, k)
    return functools.partial(formula, xp, y, z, k, *buffers)


def torch_compiled(case, y, z, w, buffers):
    mean = traced_mean(case, TORCH)

    def into_buffer(y, z, w, out):
        value, grad = mean(y, z, w)
        return value, out.copy_(grad)

    torch.compiler.reset()
    compiled = torch.compile(into_buffer if buffers else mean, dynamic=False, fullgraph=True)
    return functools.partial(compiled, y, z, w, *buffers[:1])


def jitted(case, y, z, w):
    function, arrays = jax.jit(traced_mean(case, JAX)), jax.device_put((y, z, w))

    def call():
        value, grad = function(*arrays)
        return value, grad.block_until_ready()

    return call


def scikit_learn(case, y, z, w, buffers, threads):
    loss = case.sklearn()
    grad_out, loss_out = buffers or (None, None)

    def call():
        losses, grad = loss.loss_gradient(
            np.ascontiguousarray(y, z.dtype),
            np.ascontiguousarray(z),
            w,
            loss_out,
            grad_out,
            threads,
        )
        k = case.sklearn_scale / (len(z) if w is None else w.sum())
        grad *= k
        return losses.sum() * k, grad

    return call


def peers(case, y, z, w=None, buffers=()):
    """For 1-D arrays. `buffers` is empty, or an array for the gradient and one for scratch."""
    tensors = [None if array is None else torch.from_numpy(array) for array in (y, z, w)]
    torch_buffers = [torch.from_numpy(array) for array in buffers]
    calls = {
        "NumPy": eager(case, np, y, z, w, buffers),
        "PyTorch": eager(case, torch, *tensors, torch_buffers),
        "torch.compile": torch_compiled(case, *tensors, torch_buffers),
    }
    # JAX would get a contiguous copy for nothing, and cannot fill a buffer.
    if z.flags.c_contiguous and not buffers:
        calls["JAX"] = jitted(case, y, z, w)
    for threads in THREAD_COUNTS if case.sklearn else []:
        calls[f"scikit-learn/{threads}"] = scikit_learn(case, y, z, w, buffers, threads)
    return calls


def yardsticks(case, y, z, w=None):
    """The memory limit, by each way that might be the fastest."""

    def limit(write, parallel):
        # A weighted mean needs its denominator first, and RMSE its total.
        if w is None and case.formula != "root_mean_squared_error":
            return write
        read, arrays = bare_read(parallel), (y, z) if w is None else (w, w)
        return lambda: (read(*arrays), write())

    return {
        f"memory limit/{parallel}, {streams}": limit(write, parallel)
        for (parallel, streams), write in bare_writes(y, z, w).items()
    }
