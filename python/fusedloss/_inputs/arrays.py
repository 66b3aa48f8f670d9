"""Turns whatever a caller passed into plain arrays, without copying those that already are."""

import functools
import itertools
import numbers
import operator
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fusedloss._inputs import Array
from fusedloss._inputs.frames import (
    frame_columns,
    is_categorical,
    is_frame,
    is_misread_whole,
    library_of,
    library_of_kind,
)
from fusedloss._inputs.identity import is_null, listed, objects

# NumPy has no bfloat16, so its bits travel as this record.
BFLOAT16 = np.dtype([("bfloat16", np.uint16)])
_MAY_BE_MASKED = (np.ndarray, list, tuple)


class Input(NamedTuple):
    """One argument: its numbers and, if it was a masked array, its mask."""

    name: str
    values: Array
    mask: Array | None = None
    # Words an element's index, where that is not how its user would find it, as in a file.
    locate: Callable[[tuple[int, ...]], str] | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def viewed(self, view: Callable[[Array], Array]) -> "Input":
        mask = None if self.mask is None else view(self.mask)
        return Input(self.name, view(self.values), mask, self.locate)

    def place(self, flat_index: int, shape: tuple[int, ...] | None = None) -> str:
        """An element, or a row if `shape` is that of the leading axes."""
        shape = self.shape if shape is None else shape
        if self.locate is None:
            return place(self.name, shape, flat_index)
        return self.locate(tuple(map(int, np.unravel_index(flat_index, shape))))

    def part(self, index: Any) -> "Input":
        return self.viewed(lambda array: array[index])

    def as_column(self) -> "Input":
        """A vector, if it is shaped (n, 1)."""
        return self.part(np.s_[:, 0]) if self.values.shape[1:] == (1,) else self

    def spread(self, shape: tuple[int, ...]) -> "Input":
        """Broadcast over the trailing axes of `shape`."""
        if self.values.shape == shape:
            return self
        padded = self.shape + (1,) * (len(shape) - len(self.shape))
        return self.viewed(lambda array: np.broadcast_to(array.reshape(padded), shape))

    def floats(self) -> Array:
        """The numbers as float64, and NaN where they are masked."""
        values = self.values
        if values.dtype.kind == "V":  # bfloat16
            values = (values.view(np.uint16).astype(np.uint32) << np.uint32(16)).view(np.float32)
        if values.dtype != np.float64 or not isinstance(values, np.ndarray):
            with np.errstate(all="ignore"):
                values = np.asarray(values, dtype=np.float64)
        return values if self.mask is None else np.where(self.mask, np.nan, values)


def place(name: str, shape: tuple[int, ...], flat_index: int) -> str:
    """An element as the caller would index it, such as `y_true[3, 1]`."""
    index = ", ".join(str(i) for i in np.unravel_index(flat_index, shape)) if shape else ""
    return f"{name}[{index}]" if index else name


def plain(array: Array) -> Array:
    """Contiguous and aligned. An array that has crossed a network may lie at any address."""
    flags = array.flags
    return array if flags.c_contiguous and flags.aligned else array.copy()


def repeated(item: Array, shape: tuple[int, ...]) -> Array:
    """`np.broadcast_to` for a contiguous number or row, in a tenth of the time."""
    strides = (0,) * (len(shape) - item.ndim) + item.strides
    return np.ndarray(shape, item.dtype, item, 0, strides)


def is_tensor(given: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(given, torch.Tensor)


def _read_tensor(tensor: Any) -> Array:
    torch = sys.modules["torch"]
    if tensor.dtype == torch.bfloat16:
        return tensor.resolve_neg().view(torch.int16).numpy().view(BFLOAT16)  # type: ignore[no-any-return]
    return tensor.numpy(force=True)  # type: ignore[no-any-return]


def has_columns(given: object) -> bool:
    """Whether it is a list of the columns or frames of some library."""
    if not isinstance(given, (list, tuple)) or not given or not hasattr(given[0], "__len__"):
        return False
    return any(map(library_of_kind, set(map(type, given))))


def _stacked(items: Any) -> Array:
    parts = [_reader_of(type(item))(item) for item in items]  # type: ignore[arg-type]
    if len({part.dtype for part in parts}) > 1:  # NumPy would make counts of times among numbers
        parts = [objects(listed(x)) if x.dtype.kind in "mM" else x for x in parts]
    return np.array(parts)


def _read_list(items: Any) -> Array:
    """NumPy would make every item as wide as the longest string, and turn numbers into text."""
    kinds = set(map(type, items))
    if kinds == {float}:
        return np.fromiter(items, np.float64, len(items))
    if has_columns(items):
        return _stacked(items)
    if kinds <= {list, tuple}:
        kinds = set(map(type, itertools.chain.from_iterable(items)))
    has_text = any(issubclass(kind, str | bytes) for kind in kinds)
    return np.array(items, object) if has_text else np.asarray(items)


def _read_arrow(column: Any) -> Array:
    """Arrow's own conversion takes a null in a dictionary column for one of the categories."""
    if is_categorical(getattr(column, "type", None)):
        column = column.cast(column.type.value_type)
    return np.asarray(column)


def _read_series(series: Any) -> Array:
    # The public name makes a read-only view, in 2 us, and we only read.
    values: Any = getattr(series, "_values", None)
    if type(values) is np.ndarray or type(values := series.values) is np.ndarray:
        return values
    is_of_arrow = hasattr(values.dtype, "pyarrow_dtype") and is_categorical(values.dtype)
    return _read_arrow(values.__arrow_array__()) if is_of_arrow else np.asarray(values)


def _read_frame(frame: Any) -> Array:
    if library_of(frame) == "pandas":
        with np.errstate(invalid="ignore"):
            values = np.asarray(frame.values)
        if values.dtype.kind in "fO" and frame.shape[1] > 1:
            return values
    if not is_misread_whole(frame):
        return values if library_of(frame) == "pandas" else np.asarray(frame)
    return _stacked([column for _, column in frame_columns(frame) or ()]).T


@functools.lru_cache
def _reader_of(kind: Any) -> Callable[[Any], Array]:
    """NumPy's own search for an array interface costs a column of pandas or polars 10 to 20 us."""
    library = library_of_kind(kind)
    if library == "torch" and hasattr(kind, "is_cpu"):
        return _read_tensor
    if library and is_frame(kind):
        return _read_frame
    if library == "pandas" and hasattr(kind, "array"):
        return _read_series
    if library == "polars" and hasattr(kind, "to_numpy"):
        return operator.methodcaller("to_numpy")
    if issubclass(kind, list | tuple):
        return _read_list
    return _read_arrow if library == "pyarrow" else np.asarray


def as_array(name: str, given: Any) -> Array:
    """`given` as an ndarray of any type."""
    read = _reader_of(type(given))  # type: ignore[arg-type]
    if read is _read_tensor and not given.is_cpu:
        raise TypeError(f"{name} must be on the CPU, not on {given.device}")
    try:
        return read(given)
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{name} is not an array of numbers: {error}") from None


def mask_of(given: object, values: Array) -> Array | None:
    """Of a masked array, or of a list that holds some, which has been read as `values`."""
    # A masked array can only exist once numpy.ma, which is slow to import, has been imported.
    if "numpy.ma" not in sys.modules:
        return None
    if isinstance(given, np.ma.MaskedArray):
        return None if given.mask is np.ma.nomask else np.asarray(given.mask)
    if values.ndim < 2 or not isinstance(given, (list, tuple)):
        return None
    kinds = set(map(type, given))
    if values.ndim == 2 and not any(issubclass(kind, np.ma.MaskedArray) for kind in kinds):
        return None
    masks = {k: x for k, x in enumerate(map(mask_of, given, values)) if x is not None}
    if not masks:
        return None
    mask = np.zeros(values.shape, bool)
    mask[list(masks)] = list(masks.values())
    return mask


def as_input(name: str, given: object) -> Input:
    """`given` as real numbers. Missing values become NaN."""
    if isinstance(given, Input):
        return given
    is_plain = type(given) is np.ndarray
    values: Any = given if is_plain else as_array(name, given)
    dtype = values.dtype
    if dtype.kind not in "biuf" or dtype.num > 255:
        if dtype.kind == "O":
            values = _numbers_of_objects(name, values)
        elif dtype.type.__name__ == "bfloat16":
            values = values.view(BFLOAT16)
        elif dtype != BFLOAT16:
            raise TypeError(f"{name} must hold real numbers, not {dtype}")
    mask = None if is_plain or not isinstance(given, _MAY_BE_MASKED) else mask_of(given, values)
    return tuple.__new__(Input, (name, values, mask, None))  # in half the time of Input(...)


def _is_number_type(kind: type) -> bool:
    return kind is not np.timedelta64 and issubclass(kind, numbers.Real | np.bool_)


def _numbers_of_objects(name: str, array: Array) -> Array:
    from decimal import Decimal  # slow to import

    items = array.ravel().tolist()
    kinds = set(map(type, items))
    if others := {x for x in kinds if not (_is_number_type(x) or issubclass(x, Decimal))}:
        for index in [k for k, item in enumerate(items) if type(item) in others]:
            if not is_null(item := items[index]):
                raise TypeError(f"{place(name, array.shape, index)} is {item!r}, not a real number")
            items[index] = np.nan
    rest = iter(items)
    try:
        return np.fromiter(map(float, rest), np.float64, len(items)).reshape(array.shape)
    except OverflowError:
        index = len(items) - operator.length_hint(rest) - 1
        raise ValueError(f"{place(name, array.shape, index)} is too large for float64") from None
