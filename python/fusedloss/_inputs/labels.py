"""Reads labels and keys of any type and shape, and numbers them by a list of known ones."""

from typing import Any

import numpy as np

from fusedloss._inputs import Array
from fusedloss._inputs.arrays import BFLOAT16, Input, as_array, has_columns, mask_of
from fusedloss._inputs.columns import Coded, coded, read_coded
from fusedloss._inputs.errors import WrongTypeError
from fusedloss._inputs.frames import frame_columns, is_misread_whole
from fusedloss._inputs.identity import listed, merged_order, objects, places_among

# The labels themselves, or codes for them.
Labels = Array | Coded
_MOST_CLASSES_TO_COMPARE = 8


def shape_of(labels: Labels) -> tuple[int, ...]:
    return (labels.codes if isinstance(labels, Coded) else labels).shape


def decoded(labels: Labels) -> Array:
    return labels.decoded() if isinstance(labels, Coded) else labels


def read_labels(name: str, given: Any) -> Labels:
    """No two that differ become equal, and one that is missing stays so."""
    if type(given) is np.ndarray:
        values = given
    elif found := read_coded(given):
        return found
    elif columns := frame_columns(given):
        return _read_table(name, given, [column for _, column in columns])
    elif has_columns(given):
        return _stacked(name, given, axis=0)
    else:
        values = as_array(name, given)
        if isinstance(given, list | tuple) and _may_be_rounded(values):
            values = np.array(given, object)
    if values.dtype.kind in "cVT":
        if values.dtype == BFLOAT16 or values.dtype.name == "bfloat16":
            values = Input(name, values.view(BFLOAT16)).floats()
        elif values.dtype.kind == "T":
            values = values.astype(object)
        else:
            raise WrongTypeError(f"{name} cannot hold labels of type {values.dtype}")
    mask = None if values is given else mask_of(given, values)
    return coded(values, mask) if mask is not None and mask.any() else values


def _may_be_rounded(values: Array) -> bool:
    """Whether these floats could be integers that lost digits to share a type."""
    return values.dtype.kind == "f" and bool((np.abs(values) >= np.float64(2**53)).any())


def _read_table(name: str, frame: Any, columns: list[Any]) -> Labels:
    if len(columns) > 1 and not is_misread_whole(frame):
        values = as_array(name, frame)
        if values.dtype.kind in "biuf" and not _may_be_rounded(values):
            return values
    return _stacked(name, columns, axis=1)


def _stacked(name: str, columns: Any, axis: int) -> Labels:
    parts: list[Any] = [read_labels(name, column) for column in columns]
    if len(shapes := set(map(shape_of, parts))) > 1:
        raise ValueError(f"{name} holds columns of different shapes: {sorted(shapes)}")
    if not any(isinstance(x, Coded) or x.dtype != parts[0].dtype for x in parts):
        return np.expand_dims(parts[0], axis) if len(parts) == 1 else np.stack(parts, axis)
    codes, labels = [], list[Any]()
    for part in parts:
        own = part if isinstance(part, Coded) else coded(part)
        codes.append(np.where(own.codes < 0, -1, own.codes + np.int32(len(labels))))
        labels += listed(own.by_code())
    orders = [part.order for part in parts if isinstance(part, Coded) and part.order is not None]
    return Coded(np.stack(codes, axis), objects(labels), None, merged_order(orders))


def read_column(name: str, given: object) -> Labels:
    """One label for each row."""
    if isinstance(given, list) and given and isinstance(given[0], tuple) and len(given[0]) != 1:
        return objects(given)
    labels = read_labels(name, given)
    shape = shape_of(labels)
    if len(shape) == 1:
        return labels
    if shape[1:] != (1,):
        raise ValueError(f"{name} must be one column, but has shape {shape}")
    return flattened(labels)


def flattened(labels: Labels) -> Labels:
    if isinstance(labels, Coded):
        return labels._replace(codes=labels.codes.reshape(-1))
    return labels.reshape(-1)


def encode(labels: Labels, known: list[Any], unknown: int = -1) -> Array:
    """Each label's place among those that are known."""
    if not isinstance(labels, Coded):
        is_few = labels.dtype.kind in "biuf" and len(known) <= _MOST_CLASSES_TO_COMPARE
        # Every type of number holds small whole ones exactly.
        if is_few and all(type(x) in (int, float, bool) and x in range(-128, 128) for x in known):
            codes = np.full(labels.shape, unknown, np.int8)
            for k, label in enumerate(known):
                codes += np.asarray(labels == label).view(np.int8) * np.int8(k - unknown)
            return codes
        labels = coded(labels)
    return places_among([*listed(labels.by_code()), None], known, unknown).take(labels.codes)
