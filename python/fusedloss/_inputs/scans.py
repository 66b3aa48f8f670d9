"""The native loops that reading needs. They keep this layer a leaf, so they bypass `_native`."""

from fusedloss._core import (
    KeyOutOfRange,
    cells,
    ends_of,
    factorize_array,
    factorize_strings,
    range_of,
)

__all__ = ["KeyOutOfRange", "cells", "ends_of", "factorize_array", "factorize_strings", "range_of"]
