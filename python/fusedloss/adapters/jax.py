"""Any loss in JAX, on the CPU."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from fusedloss import _extras
from fusedloss._inputs.frames import check_aligned, library_of
from fusedloss._loss.arguments import check_reduction, read_arguments
from fusedloss._loss.base import Loss
from fusedloss._names import as_fused
from fusedloss._native.call import Fused
from fusedloss.adapters import _autodiff

jax = _extras.require("jax", "jax")
_buffer_callback = _extras.require("jax.experimental.buffer_callback", "jax").buffer_callback

__all__ = ["wrap"]


@functools.lru_cache(256)
def _derivatives(loss: Fused, reduction: str, order: int) -> Any:
    """The value and `order` derivatives, from one pass. Their tangents come from the next order, so
    none is ever taken for a constant.
    """
    _autodiff.check_order(loss, order)

    def on_host(_: object, buffers: list[Any], *arguments: Any) -> None:
        z, y, weight = (None if x is None else np.asarray(x) for x in arguments)
        outputs = list(map(np.asarray, buffers))
        out: Any = None
        if order and outputs[0].itemsize >= 4:  # the kernels cannot write half precision
            out = outputs[1] if order == 1 else tuple(outputs[1:])
        results = _autodiff.derivatives(loss, reduction, order, z, y, weight, out)
        for output, result in zip(outputs, results, strict=True):
            if result is not output:
                with np.errstate(over="ignore"):
                    output[...] = result

    def function(z: Any, y: Any, weight: Any) -> Any:
        # Shapes are checked while tracing, where errors come out plainly.
        own_y, own_z, own_weight = (
            None if x is None else np.broadcast_to(0.0, x.shape) for x in (y, z, weight)
        )
        losses = read_arguments(loss, 0, own_y, own_z, own_weight, reduction, None).loss_shape
        shapes = [losses if reduction == "none" else (), *[z.shape] * order]
        types = [jax.ShapeDtypeStruct(shape, z.dtype) for shape in shapes]
        return _buffer_callback(on_host, types, vmap_method="sequential")(z, y, weight)

    differentiable = jax.custom_jvp(function)

    def with_tangent(primals: Any, tangents: Any) -> Any:
        change, *others = tangents
        if not all(x is None or isinstance(x, jax.custom_derivatives.SymbolicZero) for x in others):
            raise _autodiff.constant_arguments(loss)
        results = _derivatives(loss, reduction, order + 1)(*primals)
        return results[:-1], [
            (slope * change).sum(axis=tuple(range(result.ndim, slope.ndim)))
            for result, slope in itertools.pairwise(results)
        ]

    differentiable.defjvp(with_tangent, symbolic_zeros=True)
    return jax.jit(differentiable)


def _on_cpu(name: str, given: Any) -> Any:
    is_foreign = library_of(given) or type(given) is np.ma.MaskedArray
    array = jax.numpy.asarray(_autodiff.numbers_of(name, given) if is_foreign else given)
    # A tracer has no device yet, and will get the default one.
    is_traced = isinstance(array, jax.core.Tracer)
    device = (
        jax.config.jax_default_device or jax.devices()[0]
        if is_traced
        else next(iter(array.devices()))
    )
    if (platform := getattr(device, "platform", device)) != "cpu":
        raise TypeError(
            f"{name} must be on the CPU, not on a {platform}: fusedloss has no kernels for it"
        )
    return array


def wrap(loss: Loss | str, reduction: str = "mean") -> Callable[..., Any]:
    """A differentiable `f(y_pred, y_true, sample_weight=None)`, whose result has y_pred's type."""
    fused = as_fused(loss)
    check_reduction(fused, reduction)

    def wrapped(y_pred: Any, y_true: Any, sample_weight: Any = None) -> Any:
        check_aligned({"y_pred": y_pred, "y_true": y_true, "sample_weight": sample_weight})
        z, y = _on_cpu("y_pred", y_pred), _on_cpu("y_true", y_true)
        weight = None if sample_weight is None else _on_cpu("sample_weight", sample_weight)
        if not jax.numpy.issubdtype(z.dtype, jax.numpy.floating):
            raise TypeError(
                f"y_pred must hold floats, not {z.dtype}; the order is (y_pred, y_true)"
            )
        return _derivatives(fused, reduction, 0)(z, y, weight)[0]

    return wrapped
