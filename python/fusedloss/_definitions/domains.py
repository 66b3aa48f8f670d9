"""The sets of numbers that targets, predictions, weights and parameters may come from."""

import math
import numbers
import sys
from typing import NamedTuple

from fusedloss._inputs import as_input

_LARGEST = sys.float_info.max
_SMALLEST = math.ulp(0.0)


class Domain(NamedTuple):
    """A closed interval of float64, and its description after the words "must be"."""

    lowest: float
    highest: float
    description: str

    def parameter(self, name: str, value: object) -> float:
        """`value` as a float, if it is a number in this domain."""
        if isinstance(value, bool) or not isinstance(value, numbers.Real):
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
POSITIVE_MEAN = Domain(_SMALLEST, math.inf, "> 0")
ABOVE_MINUS_ONE = Domain(math.nextafter(-1, 0), _LARGEST, "finite and > -1")
MEAN_ABOVE_MINUS_ONE = Domain(math.nextafter(-1, 0), math.inf, "> -1")
PROBABILITY = Domain(0.0, 1.0, "in [0, 1]")
LEVEL = Domain(_SMALLEST, math.nextafter(1, 0), "in (0, 1)")
CLIP = Domain(0.0, math.nextafter(0.5, 0), "in [0, 0.5)")

# Labels have further rules, which `_faults` states.
HARD_LABELS = Domain(-1.0, 1.0, "a binary label (0 or 1, or else -1 or 1)")
SOFT_LABELS = Domain(-1.0, 1.0, "a binary label (in [0, 1], or else -1 or 1)")
