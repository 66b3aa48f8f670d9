"""Any loss in JAX, on the CPU."""

import functools
import itertools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from fusedloss import _extras
from fusedloss._inputs.frames import check_aligned, library_of
from fusedloss._loss.arguments import check_reduction, read_arguments
from fusedloss._loss.base import Loss
from fusedloss._names import as_fused
from fusedloss.adapters import _autodiff

jax = _extras.require("jax", "jax")
_buffer_callback = _extras.require("jax.experimental.buffer_callback", "jax").buffer_callback
ad, batching, mlir = (
    _extras.require(f"jax.interpreters.{x}", "jax") for x in ("ad", "batching", "mlir")
)

__all__ = ["wrap"]


# The value and `order` derivatives, from one pass. Their tangents come from the next order, so none
# is ever taken for a constant. A `custom_jvp` would lose that rule inside a loop.
_derivatives = _extras.require("jax.extend.core", "jax").Primitive("fusedloss")
_derivatives.multiple_results = True


def _types(z: Any, y: Any, *weight: Any, text: str, reduction: str, order: int) -> list[Any]:
    """Shapes are checked while tracing, where errors come out plainly."""
    _autodiff.check_order(loss := _autodiff.loss_of(text), order)
    own_y, own_z, *own_weight = (np.broadcast_to(0.0, x.shape) for x in (y, z, *weight))
    call = read_arguments(loss, 0, own_y, own_z, (*own_weight, None)[0], reduction, None)
    shapes = [call.loss_shape if reduction == "none" else (), *[z.shape] * order]
    # Half precision would round the gradient before a loss scale multiplies it.
    dtype = jax.numpy.promote_types(z.dtype, np.float32)
    whole = jax.core.ShapedArray((), dtype).sharding
    return [
        z.update(shape=x, dtype=dtype, weak_type=False, sharding=z.sharding.update(spec=whole.spec))
        for x in shapes
    ]


def _call_back(*arguments: Any, text: str, reduction: str, order: int) -> Any:
    def on_host(_: object, buffers: list[Any], *given: Any) -> None:
        z, y, weight = (*map(np.asarray, given), None)[:3]
        outputs = list(map(np.asarray, buffers))
        out = None if order == 0 else outputs[1] if order == 1 else tuple(outputs[1:])
        results = _autodiff.derivatives(loss, reduction, order, z, y, weight, out)
        for output, result in zip(outputs, results, strict=True):
            if result is not output:
                with np.errstate(over="ignore"):
                    output[...] = result

    loss = _autodiff.loss_of(text)
    types = _types(*map(jax.typeof, arguments), text=text, reduction=reduction, order=order)
    types = [jax.ShapeDtypeStruct(x.shape, x.dtype) for x in types]
    return _buffer_callback(on_host, types)(*arguments)


def _with_tangents(primals: Any, tangents: Any, order: int, **named: Any) -> Any:
    change, *others = tangents
    if not all(isinstance(x, ad.Zero) for x in others):
        raise _autodiff.constant_arguments(_autodiff.loss_of(named["text"]))
    results = _derivatives.bind(*primals, order=order + 1, **named)
    return results[:-1], [
        (slope * change.astype(slope.dtype)).sum(axis=tuple(range(result.ndim, slope.ndim)))
        for result, slope in itertools.pairwise(results)
    ]


def _in_a_loop(arguments: Any, axes: Any, **named: Any) -> Any:
    def one(parts: dict[int, Any]) -> Any:
        return _derivatives.bind(*(parts.get(k, x) for k, x in enumerate(arguments)), **named)

    mapped = {
        k: jax.numpy.moveaxis(arguments[k], x, 0) for k, x in enumerate(axes) if x is not None
    }
    results = jax.lax.map(one, mapped)
    return results, [0] * len(results)


@functools.lru_cache(32)
def _compiled(**named: Any) -> Any:
    return jax.jit(functools.partial(_derivatives.bind, **named))


def _run(*arguments: Any, **named: Any) -> Any:
    with jax.disable_jit(False):
        return _compiled(**named)(*arguments)


_derivatives.def_abstract_eval(_types)
_derivatives.def_impl(_run)
mlir.register_lowering(_derivatives, mlir.lower_fun(_call_back))
ad.primitive_jvps[_derivatives] = _with_tangents
batching.primitive_batchers[_derivatives] = _in_a_loop


def _varying_as(z: Any, *others: Any) -> Any:
    """In a `shard_map`, the result varies over the axes that z does. JAX has renamed these."""
    types = map(jax.typeof, (z, *others))
    own, *theirs = (x.vma if hasattr(x, "vma") else x.manual_axis_type.varying for x in types)
    if not (axes := tuple(frozenset().union(*theirs) - own)):
        return z
    return (
        jax.lax.pcast(z, axes, to="varying")
        if hasattr(jax.lax, "pcast")
        else jax.lax.pvary(z, axes)
    )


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


def wrap(loss: Loss | str, reduction: str = "mean", axis: int = -1) -> Callable[..., Any]:
    """A differentiable `f(y_pred, y_true, sample_weight=None)`, with any classes on `axis`.

    Its result has y_pred's type, or float32 if that is of half precision.
    """
    axis = operator.index(axis)
    fused = as_fused(loss)
    check_reduction(fused, reduction)
    text = _autodiff.text_of(fused)

    def wrapped(y_pred: Any, y_true: Any, sample_weight: Any = None) -> Any:
        check_aligned({"y_pred": y_pred, "y_true": y_true, "sample_weight": sample_weight})
        z, y = _on_cpu("y_pred", y_pred), _on_cpu("y_true", y_true)
        weight = [] if sample_weight is None else [_on_cpu("sample_weight", sample_weight)]
        if not jax.numpy.issubdtype(z.dtype, jax.numpy.floating):
            raise TypeError(
                f"y_pred must hold floats, not {z.dtype}; the order is (y_pred, y_true)"
            )
        if is_moved := fused._traits.has_columns and _autodiff.moves_axis(axis, z.ndim):
            z, y = (jax.numpy.moveaxis(x, axis, -1) if x.ndim == z.ndim else x for x in (z, y))
        z = _varying_as(z, y, *weight) if isinstance(y, jax.core.Tracer) or weight else z
        value = _compiled(text=text, reduction=reduction, order=0)(z, y, *weight)[0]
        return jax.numpy.moveaxis(value, -1, axis) if is_moved and value.ndim == z.ndim else value

    return wrapped
