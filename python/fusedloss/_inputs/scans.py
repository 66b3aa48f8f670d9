"""The native loops that reading needs. They keep this layer a leaf, so they bypass `_native`."""

from fusedloss._core import KeyOutOfRange, ends_of, factorize_array, factorize_strings

__all__ = ["KeyOutOfRange", "ends_of", "factorize_array", "factorize_strings"]
