"""Reads labels and keys of any type and shape, and numbers them by a list of known ones."""

from typing import Any

import numpy as np

from fusedloss._inputs import Array
from fusedloss._inputs.arrays import BFLOAT16, Input, as_array, mask_of
from fusedloss._inputs.columns import Coded, coded, read_coded
from fusedloss._inputs.errors import WrongTypeError
from fusedloss._inputs.frames import categorical_columns, frame_columns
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
    mask = None if values is given else mask_of(given)
    return coded(values, mask) if mask is not None and mask.any() else values


def _may_be_rounded(values: Array) -> bool:
    """Whether these floats could be integers that lost digits to share a type."""
    return values.dtype.kind == "f" and bool((np.abs(values) >= np.float64(2**53)).any())


def _read_table(name: str, frame: Any, columns: list[Any]) -> Labels:
    if len(columns) > 1 and not categorical_columns(frame):
        values = as_array(name, frame)
        if values.dtype.kind in "biuf" and not _may_be_rounded(values):
            return values
    parts = [read_labels(name, column) for column in columns]
    if len(parts) == 1 and not isinstance(parts[0], Coded):
        return parts[0][:, None]
    codes, labels = [], list[Any]()
    for part in parts:
        own = part if isinstance(part, Coded) else coded(part)
        codes.append(np.where(own.codes < 0, -1, own.codes + np.int32(len(labels))))
        labels += listed(own.labels if own.ranks is None else own.labels[own.ranks])
    orders = [part.order for part in parts if isinstance(part, Coded) and part.order is not None]
    return Coded(np.column_stack(codes), objects(labels), None, merged_order(orders))


def read_column(name: str, given: object) -> Labels:
    """One label for each row."""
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
        # Every type of number holds small whole ones exactly.
        are_small = all(type(x) in (int, float, bool) and x in range(-128, 128) for x in known[:9])
        if labels.dtype.kind in "biuf" and len(known) <= _MOST_CLASSES_TO_COMPARE and are_small:
            codes = np.full(labels.shape, unknown, np.int8)
            for k, label in enumerate(known):
                codes += np.asarray(labels == label).view(np.int8) * np.int8(k - unknown)
            return codes
        labels = coded(labels)
    places = places_among(listed(labels.labels), known)
    places = np.append(places if labels.ranks is None else places[labels.ranks], np.int32(-1))
    places[places < 0] = unknown
    return places.take(labels.codes)
