"""Turns whatever a caller passed into plain arrays, without copying those that already are."""

import decimal
import numbers
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fusedloss._definitions.base import Array

# NumPy has no bfloat16, so its bits travel as this record.
BFLOAT16 = np.dtype([("bfloat16", np.uint16)])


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

    def spread(self, shape: tuple[int, ...]) -> "Input":
        """Broadcast over the trailing axes of `shape`."""
        padded = self.shape + (1,) * (len(shape) - len(self.shape))
        return self.viewed(lambda array: np.broadcast_to(array.reshape(padded), shape))

    def item(self, index: int) -> float:
        """One element of a vector."""
        is_bits = self.values.dtype == BFLOAT16
        return float(
            self.part(np.s_[index : index + 1]).floats()[0] if is_bits else self.values[index]
        )

    def floats(self) -> Array:
        """The numbers as float64, and NaN where they are masked."""
        values = self.values
        if values.dtype == BFLOAT16:
            values = (values.view(np.uint16).astype(np.uint32) << np.uint32(16)).view(np.float32)
        with np.errstate(all="ignore"):
            values = np.asarray(values, dtype=np.float64)
        return values if self.mask is None else np.where(self.mask, np.nan, values)


def place(name: str, shape: tuple[int, ...], flat_index: int) -> str:
    """An element as the caller would index it, such as `y_true[3, 1]`."""
    index = ", ".join(str(i) for i in np.unravel_index(flat_index, shape)) if shape else ""
    return f"{name}[{index}]" if index else name


def is_tensor(given: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(given, torch.Tensor)


def as_array(name: str, given: Any) -> Array:
    """`given` as an ndarray of any type."""
    if is_tensor(given):
        torch = sys.modules["torch"]
        if given.device.type != "cpu":
            raise TypeError(f"{name} must be on the CPU, not on {given.device}")
        if given.dtype == torch.bfloat16:
            return np.asarray(given.detach().resolve_neg().view(torch.int16)).view(BFLOAT16)
        given = given.detach().resolve_neg()
    elif type(given).__module__ == "polars.series.series":
        given = given.to_numpy()  # NumPy's search for an array interface costs polars 20 us
    try:
        return np.asarray(given)
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{name} is not an array of numbers: {error}") from None


def mask_of(given: object) -> Array | None:
    # A masked array can only exist once numpy.ma, which is slow to import, has been imported.
    if "numpy.ma" in sys.modules and isinstance(given, np.ma.MaskedArray):
        return None if given.mask is np.ma.nomask else np.asarray(given.mask)
    return None


def as_input(name: str, given: object) -> Input:
    """`given` as real numbers. Missing values become NaN."""
    if type(given) is np.ndarray and given.dtype.char in "df":
        return Input(name, given)
    if isinstance(given, Input):
        return given
    values = as_array(name, given)
    if values.dtype.kind == "O":
        values = _numbers_of_objects(name, values)
    elif values.dtype.kind == "V" and values.dtype.name == "bfloat16":
        values = values.view(BFLOAT16)
    elif values.dtype != BFLOAT16 and (values.dtype.kind not in "biuf" or values.dtype.num > 255):
        raise TypeError(f"{name} must hold real numbers, not {values.dtype}")
    return Input(name, values, mask_of(given))


def is_missing(item: object) -> bool:
    return item is None or type(item).__name__ == "NAType"


def _numbers_of_objects(name: str, objects: Array) -> Array:
    def number(index: int, item: Any) -> float:
        if is_missing(item):
            return np.nan
        if not isinstance(item, numbers.Real | decimal.Decimal | np.bool_):
            raise TypeError(f"{place(name, objects.shape, index)} is {item!r}, not a real number")
        try:
            return float(item)
        except OverflowError:
            raise ValueError(
                f"{place(name, objects.shape, index)} is too large for float64"
            ) from None

    floats = (number(index, item) for index, item in enumerate(objects.flat))
    return np.fromiter(floats, np.float64, objects.size).reshape(objects.shape)
