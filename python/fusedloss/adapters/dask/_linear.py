"""A linear objective whose rows stay on the workers. Pickles name this module."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from fusedloss import linear
from fusedloss._inputs.arrays import plain
from fusedloss._inputs.errors import mean_of_nothing
from fusedloss._loss.targets import classes_in, stated_outputs
from fusedloss._native.call import Fused
from fusedloss.adapters.dask._partitions import add_in_a_tree, dask, partitions
from fusedloss.linear.blocks import Blocks, add_up
from fusedloss.linear.definition import count_classes, read_data
from fusedloss.linear.rows import Rows


def _call(
    function: Callable[..., Any], arguments: tuple[Any, ...], block: Any, _anchor: Any
) -> Any:
    with np.errstate(all="ignore"):
        return function(block, *(plain(x) if isinstance(x, np.ndarray) else x for x in arguments))


class _DaskBlocks(Blocks):
    """Each task also depends on its partition's arrays, whose size keeps it on their worker."""

    is_local = False

    def __init__(self, blocks: list[Any], anchors: list[Any]) -> None:
        super().__init__(blocks)
        self._anchors = anchors

    def _tasks(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> list[Any]:
        call = dask.delayed(functools.partial(_call, function, arguments), pure=False)
        return list(map(call, self._blocks, self._anchors))

    def apply(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        return list(dask.compute(*self._tasks(function, arguments)))

    def derive(self, function: Callable[..., Any], *arguments: Any) -> Blocks:
        return _DaskBlocks(list(dask.persist(*self._tasks(function, arguments))), self._anchors)

    def total(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return add_in_a_tree(self._tasks(function, arguments), add_up).compute()


def _located(index: int, function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except ValueError as error:
        raise ValueError(f"in partition {index}, {error}") from None


def _arrays(names: tuple[str, ...], *parts: Any) -> tuple[Any, ...]:
    return read_data(**dict(zip(names, parts, strict=True)))


def _shape(loss: Fused, n_classes: int | None, arrays: tuple[Any, ...]) -> tuple[Any, ...]:
    """Its rows, columns and outputs, and its classes where only those tell the outputs."""
    X, y, weight, _ = arrays
    outputs = stated_outputs(loss, y, n_classes)
    return *X.shape, outputs, None if outputs else classes_in(loss, y, weight)


def _rows(loss: Fused, outputs: int, arrays: tuple[Any, ...]) -> Rows:
    X, y, weight, offset = arrays
    return Rows(X, y, weight, offset, loss, outputs)


class LinearObjective(linear.LinearObjective):
    """`fusedloss.LinearObjective` for a Dask array or data frame, on the current scheduler.

    The partitions are loaded once and kept. Only parameters and sums travel after that.
    """

    def _load(self, X: Any, y: Any, weight: Any, offset: Any, n_classes: int | None) -> Blocks:
        def task(index: int, function: Callable[..., Any], *arguments: Any) -> Any:
            return dask.delayed(functools.partial(_located, index, function, *arguments))

        optional = {"sample_weight": weight, "offset": offset}
        named = {"X": X, "y": y} | {name: x for name, x in optional.items() if x is not None}
        arrays = dask.persist(
            *(task(k, _arrays, tuple(named))(*parts) for k, parts in enumerate(partitions(named)))
        )
        shapes = dask.compute(
            *(task(k, _shape, self._loss, n_classes)(x) for k, x in enumerate(arrays))
        )
        rows, columns, outputs, classes = zip(*shapes, strict=True)
        if not any(rows):
            raise mean_of_nothing("X has no rows")
        if len(set(columns)) > 1:
            raise ValueError(
                f"the partitions of X have different numbers of columns: {set(columns)}"
            )
        self._set_shape(
            columns[0], max(outputs) if all(outputs) else count_classes(np.concatenate(classes))
        )
        kept = [k for k, count in enumerate(rows) if count]
        blocks = dask.persist(*(task(k, _rows, self._loss, self._outputs)(arrays[k]) for k in kept))
        return _DaskBlocks(list(blocks), [arrays[k] for k in kept])
