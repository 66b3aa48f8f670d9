"""The checks of shapes, reductions and output buffers that come before any arithmetic."""

from typing import Any, NamedTuple

import numpy as np

from fusedloss._definitions.base import Array, Loss
from fusedloss._definitions.multiclass import Multiclass
from fusedloss._definitions.pointwise import Pointwise
from fusedloss._inputs import Input, as_array, as_input, is_tensor

Shape = tuple[int, ...]


class Arguments(NamedTuple):
    """The inputs of one call. The weight's shape is a leading part of `loss_shape`."""

    y: Input
    z: Input
    weight: Input | None
    loss_shape: Shape
    outputs: tuple[Array, ...]
    has_levels: bool = False

    @property
    def has_distributions(self) -> bool:
        return self.y.shape == self.z.shape != self.loss_shape

    def targets(self) -> Input:
        """The targets shaped like the losses or the scores, with a mask shaped like the losses.

        Several levels share a target, so both then lack the last axis.
        """
        if not self.has_distributions:
            shape = self.loss_shape[:-1] if self.has_levels else self.loss_shape
            return self.y.viewed(lambda array: array.reshape(shape))
        return (
            self.y
            if self.y.mask is None
            else self.y._replace(mask=np.asarray(self.y.mask.any(axis=-1)))
        )


def is_same_column(a: Shape, b: Shape) -> bool:
    """Whether one shape is (n,) and the other (n, 1)."""
    return (len(a) == 1 and b == (*a, 1)) or (len(b) == 1 and a == (*b, 1))


def check_reduction(loss: Loss, reduction: object) -> None:
    if not isinstance(reduction, str) or reduction not in loss._reductions:
        choices = " or ".join(map(repr, loss._reductions))
        raise ValueError(f"reduction must be {choices} for {loss!r}, not {reduction!r}")


def check_weight(sample_weight: object, loss_shape: Shape) -> Input | None:
    if sample_weight is None:
        return None
    weight = as_input("sample_weight", sample_weight)
    if weight.shape == loss_shape[: len(weight.shape)]:
        return weight
    if is_same_column(weight.shape, loss_shape[:1]):
        return weight.part(np.s_[:, 0])
    raise ValueError(
        f"sample_weight has shape {weight.shape}, "
        f"which is not a leading part of the shape of the losses, {loss_shape}"
    )


def pointwise_arguments(
    loss: Pointwise,
    order: int,
    y_true: object,
    y_pred: object,
    sample_weight: object,
    reduction: str,
    out: object,
) -> Arguments:
    check_reduction(loss, reduction)
    y, z = as_input("y_true", y_true), as_input("y_pred", y_pred)
    levels = len(loss._levels)
    if levels and z.shape[-1:] != (levels,):
        raise ValueError(
            f"{z.name} has shape {z.shape}, but needs a column for each of {levels} levels"
        )
    targets = z.shape[:-1] if levels else z.shape
    if y.shape != targets and not is_same_column(y.shape, targets):
        hint = ": its columns share one target for each row" if levels else ""
        raise ValueError(f"{y.name} has shape {y.shape} but {z.name} has shape {z.shape}{hint}")
    weight = check_weight(sample_weight, z.shape)
    outputs = check_outputs(order, reduction, out, z.shape, z, [y, weight])
    return Arguments(y, z, weight, z.shape, outputs, levels > 0)


def multiclass_arguments(
    loss: Multiclass,
    order: int,
    y_true: object,
    y_pred: object,
    sample_weight: object,
    reduction: str,
    out: object,
) -> Arguments:
    check_reduction(loss, reduction)
    y, z = as_input("y_true", y_true), as_input("y_pred", y_pred)
    if not z.shape or z.shape[-1] == 0:
        raise ValueError(
            f"{z.name} has shape {z.shape}, but needs a last axis with at least one class"
        )
    rows, classes = z.shape[:-1], z.shape[-1]
    if y.shape not in (rows, z.shape) and not is_same_column(y.shape, rows):
        raise ValueError(
            f"{y.name} has shape {y.shape} but {z.name} has shape {z.shape}: "
            f"class indices need shape {rows}, and distributions {z.shape}"
        )
    if loss.class_weight is not None and len(loss.class_weight) != classes:
        raise ValueError(
            f"class_weight has {len(loss.class_weight)} entries but {z.name} has {classes} classes"
        )
    if y.shape == z.shape and loss.ignore_index is not None and 0 <= loss.ignore_index < classes:
        raise ValueError(
            f"ignore_index={loss.ignore_index} needs class indices, but y_true holds distributions"
        )
    weight = check_weight(sample_weight, rows)
    return Arguments(y, z, weight, rows, check_outputs(order, reduction, out, rows, z, [y, weight]))


def check_outputs(
    order: int, reduction: str, out: object, loss_shape: Shape, z: Input, others: list[Input | None]
) -> tuple[Array, ...]:
    """The arrays of `out`, as views in the shapes that the results have."""
    if out is None:
        return ()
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
