"""The checks of the arrays that a caller gives for results."""

from typing import Any, NamedTuple

import numpy as np

from fusedloss._inputs import Array, Shape
from fusedloss._inputs.arrays import Input, as_array, is_tensor


class Scaled(NamedTuple):
    """An adapter's array for a gradient, which may be of half precision. It is not checked.

    The factors are shaped like a leading part of it, and multiply the gradient before it is
    rounded. They are float32, unless the array is float64.
    """

    array: Array
    factors: Array


def is_same_column(a: Shape, b: Shape) -> bool:
    """Whether one shape is (n,) and the other (n, 1)."""
    return (len(a) == 1 and b == (*a, 1)) or (len(b) == 1 and a == (*b, 1))


def check_outputs(
    order: int, reduction: str, out: object, loss_shape: Shape, z: Input, others: list[Input | None]
) -> tuple[Any, ...]:
    """The arrays of `out`, as views in the shapes that the results have."""
    if type(out) is Scaled:
        return (out,)
    if order == 0 and reduction != "none":
        raise ValueError(f"out needs an array to hold, but reduction={reduction!r} gives a number")
    if order < 2:
        named = {"out": out}
    elif isinstance(out, tuple | list) and len(out) == 2:
        named = {"out[0]": out[0], "out[1]": out[1]}
    else:
        raise TypeError("out must be a pair of arrays, for the gradient and the Hessian")

    taken = [z, *filter(None, others)]
    outputs = []
    for name, given in named.items():
        array = _check_output(name, given, z.shape if order else loss_shape)
        for other in taken:
            may_be_reused = other is z and _is_same_memory(array, z.values)
            if not may_be_reused and np.shares_memory(array, other.values):
                allowed = ", without being that very array" if other is z else ""
                raise ValueError(f"{name} overlaps {other.name}{allowed}")
        taken.append(Input(name, array))
        outputs.append(array)
    return tuple(outputs)


def _check_output(name: str, given: Any, shape: Shape) -> Array:
    if is_tensor(given):
        if given.requires_grad or given.is_neg():
            raise ValueError(f"{name} is a tensor that requires grad or is a negated view")
    elif not isinstance(given, np.ndarray):
        raise TypeError(f"{name} must be a NumPy array or a tensor, not {type(given).__name__}")
    array = as_array(name, given)
    if array.dtype.char not in "fd":
        raise TypeError(f"{name} must be float32 or float64, not {array.dtype}")
    if array.shape != shape and not is_same_column(array.shape, shape):
        raise ValueError(f"{name} has shape {array.shape} but the result has shape {shape}")
    if _overlaps_itself(array):
        raise ValueError(f"{name} has elements that share memory")
    if not array.flags.writeable:
        raise ValueError(f"{name} is read-only")
    return array.reshape(shape)


def _steps(array: Array) -> list[tuple[int, int]]:
    return [(stride, n) for stride, n in zip(array.strides, array.shape, strict=True) if n > 1]


def _overlaps_itself(array: Array) -> bool:
    span = array.itemsize
    for stride, extent in sorted((abs(stride), extent) for stride, extent in _steps(array)):
        if stride < span and array.size:
            return True
        span += stride * (extent - 1)
    return False


def _is_same_memory(a: Array, b: Array) -> bool:
    return (a.ctypes.data, a.dtype, _steps(a)) == (b.ctypes.data, b.dtype, _steps(b))
