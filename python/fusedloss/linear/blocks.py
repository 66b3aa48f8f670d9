"""Blocks of rows, wherever they are kept. Solvers reach the data only through these methods."""

from collections.abc import Callable
from typing import Any


class Blocks:
    """Blocks in this process. The Dask adapter has the same methods for blocks on workers."""

    is_local = True

    def __init__(self, blocks: list[Any]) -> None:
        self._blocks = blocks

    def apply(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        """The result for each block."""
        return [function(block, *arguments) for block in self._blocks]

    def derive(self, function: Callable[..., Any], *arguments: Any) -> "Blocks":
        """The same, as new blocks that stay where the old ones are."""
        return Blocks(self.apply(function, *arguments))

    def total(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return add_up(self.apply(function, *arguments))


def add_up(results: list[Any]) -> Any:
    """Their sum, or that of each of their parts if they are tuples."""
    first, *others = results
    if not others or not isinstance(first, tuple):
        return sum(others, first)
    return tuple(add_up(list(parts)) for parts in zip(*results, strict=True))
