"""The sets of numbers that targets, predictions, weights and parameters may come from."""

import math
import numbers
import sys
from typing import NamedTuple

from fusedloss._inputs.arrays import as_input

_LARGEST = sys.float_info.max
_SMALLEST = math.ulp(0.0)


class Domain(NamedTuple):
    """A closed interval of float64, and its description after the words "must be"."""

    lowest: float
    highest: float
    description: str

    def parameter(self, name: str, value: object) -> float:
        """`value` as a float, if it is a number in this domain."""
        if type(value) is not float and (
            isinstance(value, bool) or not isinstance(value, numbers.Real)
        ):
            raise TypeError(f"{name} must be a real number, not {value!r}")
        try:
            number = float(value)
        except OverflowError:
            raise ValueError(f"{name} is too large for float64") from None
        if not self.lowest <= number <= self.highest:
            raise ValueError(f"{name} must be {self.description}, not {value}")
        return number

    def parameters(self, name: str, given: object, wanted: str) -> tuple[float, ...]:
        """A list of numbers in this domain. `wanted` follows the words "must list"."""
        if isinstance(given, str | dict):
            raise TypeError(f"{name} must list {wanted}, not {given!r}")
        values = as_input(name, given).floats()
        if values.ndim != 1 or values.size == 0:
            raise ValueError(f"{name} must list {wanted}, but has shape {values.shape}")
        return tuple(self.parameter(f"{name}[{k}]", x) for k, x in enumerate(values.tolist()))


NUMBER = Domain(-math.inf, math.inf, "a number")
FINITE = Domain(-_LARGEST, _LARGEST, "finite")
NON_NEGATIVE = Domain(0.0, _LARGEST, "finite and >= 0")
POSITIVE = Domain(_SMALLEST, _LARGEST, "finite and > 0")
PROBABILITY = Domain(0.0, 1.0, "in [0, 1]")
LEVEL = Domain(_SMALLEST, math.nextafter(1, 0), "in (0, 1)")


def whole(name: str, value: object) -> int:
    """`value` as an integer that float64 holds."""
    domain = Domain(-(2.0**53), 2.0**53, "an integer of at most 53 bits")
    if not (number := domain.parameter(name, value)).is_integer():
        raise ValueError(f"{name} must be {domain.description}, not {value}")
    return int(number)
