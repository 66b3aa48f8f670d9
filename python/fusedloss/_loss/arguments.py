"""Reads the arguments of one call of a loss, and checks all but their values."""

from typing import NamedTuple

import numpy as np

from fusedloss._inputs import Array, Shape
from fusedloss._inputs.arrays import Input, as_input
from fusedloss._inputs.frames import check_aligned, check_frames, has_index, is_frame
from fusedloss._inputs.outputs import check_outputs, is_same_column
from fusedloss._inputs.weights import check_weights, read_weights
from fusedloss._loss.traits import Described, PerLevel, PerRow


class Arguments(NamedTuple):
    """A kernel takes the first four.

    `targets` is `y` shaped like the losses or the scores, with a mask shaped like the losses.
    Levels share a target, so both then lack the last axis.
    """

    targets: Input
    z: Input
    weight: Input | None
    outputs: tuple[Array, ...]
    y: Input
    loss_shape: Shape

    @property
    def has_distributions(self) -> bool:
        return self.y.shape == self.z.shape != self.loss_shape


def check_reduction(loss: Described, reduction: object) -> None:
    if not isinstance(reduction, str) or reduction not in loss._traits.reductions:
        choices = " or ".join(map(repr, loss._traits.reductions))
        raise ValueError(f"reduction must be {choices} for {loss!r}, not {reduction!r}")


def read_arguments(
    loss: Described,
    order: int,
    y_true: object,
    y_pred: object,
    sample_weight: object,
    reduction: str,
    out: object,
) -> Arguments:
    if type(reduction) is not str or reduction != "mean":
        check_reduction(loss, reduction)
    form = loss._traits.form
    targets = y = as_input("y_true", y_true)
    z = as_input("y_pred", y_pred)
    shape, own_shape = z.values.shape, y.values.shape
    if has_index(type(y_true)) or has_index(type(y_pred)):  # type: ignore[arg-type]
        check_aligned({"y_true": y_true, "y_pred": y_pred, "sample_weight": sample_weight})
    if len(own_shape) == 2 and is_frame(type(y_true)):  # type: ignore[arg-type]
        check_frames({"y_true": y_true, "y_pred": y_pred})

    if type(form) is PerRow:
        if own_shape != shape and loss._traits.has_target_logits:
            raise ValueError(
                f"{y.name} has shape {own_shape} but {z.name} has shape {shape}: both hold logits"
            )
        targets, shape = _of_classes(form, y, z), shape[:-1]
    elif type(form) is PerLevel:
        if shape[-1:] != (levels := len(form.losses),):
            raise ValueError(
                f"{z.name} has shape {shape}, but needs a column for each of {levels} levels"
            )
        targets = _reshaped(y, z, shape[:-1], ": its columns share one target for each row")
    elif own_shape != shape:
        targets = _reshaped(y, z, shape, "")
    weight = None if sample_weight is None else read_weights(sample_weight, shape)
    outputs = () if out is None else check_outputs(order, reduction, out, shape, z, [y, weight])
    if weight is not None and (y.mask is not None or not z.values.size):
        check_weights(weight)  # since a kernel would skip some of them
    return tuple.__new__(Arguments, (targets, z, weight, outputs, y, shape))  # as in as_input


def _reshaped(y: Input, z: Input, shape: Shape, hint: str) -> Input:
    if y.shape != shape and not is_same_column(y.shape, shape):
        raise ValueError(f"{y.name} has shape {y.shape} but {z.name} has shape {z.shape}{hint}")
    return y.viewed(lambda array: array.reshape(shape))


def _of_classes(form: PerRow, y: Input, z: Input) -> Input:
    if not z.shape or z.shape[-1] == 0:
        raise ValueError(
            f"{z.name} has shape {z.shape}, but needs a last axis with at least one class"
        )
    rows, classes = z.shape[:-1], z.shape[-1]
    if form.class_weight is not None and len(form.class_weight) != classes:
        raise ValueError(
            f"class_weight has {len(form.class_weight)} entries but {z.name} has {classes} classes"
        )
    if y.shape == rows:
        return y
    if y.shape != z.shape:
        return _reshaped(
            y, z, rows, f": class indices need shape {rows}, and distributions {z.shape}"
        )
    if form.ignore_index is not None and 0 <= form.ignore_index < classes:
        raise ValueError(
            f"ignore_index={form.ignore_index} needs class indices, but y_true holds distributions"
        )
    return y if y.mask is None else y._replace(mask=np.asarray(y.mask.any(axis=-1)))
