"""Class labels of any type: finding the classes and numbering the samples, a chunk at a time."""

import numbers
from collections.abc import Sequence
from itertools import repeat
from typing import Any

import numpy as np

from fusedloss import _core
from fusedloss._columns import read_coded
from fusedloss._definitions.base import Array
from fusedloss._inputs import BFLOAT16, Input, as_array, mask_of, place
from fusedloss.metrics._tables import WrongTypeError, as_table

CHUNK = 1 << 15
A_LABEL = "a class label: a whole number or a string"
AN_INDICATOR = "0 or 1, in a table of class indicators"
_GLANCE = 64
_MOST_CLASSES_TO_COMPARE = 8


def as_labels(name: str, given: object) -> Input:
    # A column of text becomes a few shared strings, which is quicker to make and to number.
    coded = None if type(given) is np.ndarray else read_coded(given)
    if coded and len(coded.codes) and coded.codes.min() >= 0:
        values = (coded.labels if coded.ranks is None else coded.labels[coded.ranks])[coded.codes]
    else:
        values = as_array(name, given)
    if values.dtype == BFLOAT16:
        values = Input(name, values).floats()
    if values.dtype.kind not in "biufUSOT":
        raise WrongTypeError(f"{name} must hold numbers or strings, not {values.dtype}")
    return as_table(Input(name, values, mask_of(given)))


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
        if found and chunk.dtype.kind != "O":
            chunk = np.unique(chunk[~np.isin(chunk, list(found))])
        add_distinct(found, chunk, y, start)
        start, step = start + step, CHUNK
    return sorted(found)


def encode(chunk: Array, classes: Sequence[Any]) -> Array:
    """Each label's place among the classes, or -2."""
    if chunk.dtype.kind in "biuf" and len(classes) <= _MOST_CLASSES_TO_COMPARE:
        codes = np.full(len(chunk), -2, np.int8)
        for k, label in enumerate(classes):
            if label is not None:
                codes += np.asarray(chunk == label).view(np.int8) * np.int8(k + 2)
        return codes
    codes, first_rows = _core.factorize_array(chunk)
    places = {label: k for k, label in enumerate(classes) if label is not None}
    distinct = chunk[first_rows].tolist()
    try:
        found = list(map(places.get, distinct, repeat(-2)))
    except TypeError:  # an item that cannot be hashed
        found = [places.get(item, -2) if is_label(item) else -2 for item in distinct]
    return np.array(found, np.int32).take(codes)


def are_codes(y: Input, classes: Sequence[Any], is_binary: bool) -> bool:
    """Whether a kernel can read the labels as they are."""
    if y.values.dtype.kind not in "biuf":
        return False
    return list(classes) == list(range(len(classes))) or (is_binary and list(classes) == [-1, 1])
