"""scikit-learn's rule for classes: whole numbers or strings, in sorted order."""

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from fusedloss._inputs import Array, labels
from fusedloss._inputs.arrays import Input, place
from fusedloss._inputs.columns import coded
from fusedloss._inputs.errors import CHUNK, WrongTypeError
from fusedloss.metrics._tables import as_table

A_LABEL = "a class label: a whole number or a string"
AN_INDICATOR = "0 or 1, in a table of class indicators"
_GLANCE = 64


def as_labels(name: str, given: object) -> Input:
    # A column of text becomes a few shared strings, which is quicker to make and to number.
    values = labels.decoded(labels.read_labels(name, given))
    if values.dtype.kind in "mM":
        raise WrongTypeError(f"{name} must hold numbers or strings, not {values.dtype}")
    return as_table(Input(name, values))


def is_label(item: object) -> bool:
    if isinstance(item, str | bytes | int):
        return True
    return isinstance(item, numbers.Real | np.bool_) and float(item).is_integer()


def kind_of(label: object) -> type:
    return str if isinstance(label, str) else bytes if isinstance(label, bytes) else float


def item_error(y: Input, index: int, requirement: str) -> ValueError:
    item = y.values.flat[index]
    shown = repr(item.item() if isinstance(item, np.generic) else item)
    shown = "NaN" if shown == "nan" else shown
    return ValueError(f"{place(y.name, y.shape, index)} is {shown}, but must be {requirement}")


def add_distinct(found: set[Any], chunk: Array, y: Input, start: int) -> None:
    """Add labels that `y` has from `start` on, if they can be classes of the same problem."""
    try:
        found.update(chunk.ravel().tolist())
        is_sound = all(map(is_label, found))
    except TypeError:
        is_sound = False
    if not is_sound:
        index = next(i for i in range(start, y.values.size) if not is_label(y.values.flat[i]))
        raise item_error(y, index, A_LABEL)
    if len(set(map(kind_of, found))) > 1:
        raise ValueError(f"{y.name} mixes kinds of labels, such as strings and numbers")


def find_classes(y: Input, enough: float) -> list[Any]:
    """The distinct labels, in order. The search stops once it has `enough`."""
    found: set[Any] = set()
    start, step = 0, _GLANCE
    while start < len(y.values) and len(found) < enough:
        chunk = y.values[start : start + step]
        add_distinct(found, coded(chunk).labels if start else chunk, y, start)
        start, step = start + step, CHUNK
    return sorted(found)


def encode(chunk: Array, classes: Sequence[Any]) -> Array:
    """Each label's place among the classes, or else -2, since a binary loss would take -1."""
    try:
        return labels.encode(chunk, list(classes), unknown=-2)
    except TypeError:  # an item that cannot be hashed
        return encode(np.where(list(map(is_label, chunk)), chunk, None), classes)  # type: ignore[call-overload]


def are_codes(y: Input, classes: Sequence[Any], is_binary: bool) -> bool:
    """Whether a kernel can read the labels as they are."""
    if y.values.dtype.kind not in "biuf":
        return False
    return list(classes) == list(range(len(classes))) or (is_binary and list(classes) == [-1, 1])
