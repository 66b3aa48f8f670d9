"""NumPy arithmetic whose steps may leave the range of float64."""

from collections.abc import Callable
from typing import Any

import numpy as np


def in_enough_range(
    compute: Callable[[type], list[Any]], needs_long_double: bool = False
) -> list[Any]:
    """Compute in float64, and again in long double if any step left float64's range."""
    if not needs_long_double:
        try:
            with np.errstate(all="raise"):
                return compute(np.float64)
        except FloatingPointError:
            pass
    with np.errstate(all="ignore"):
        return compute(np.longdouble)
