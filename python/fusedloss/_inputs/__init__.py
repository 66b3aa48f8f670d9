"""Reads arguments, and words what is wrong with them. It knows no loss."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Shape = tuple[int, ...]
