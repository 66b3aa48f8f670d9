"""A linear objective whose rows stay on the workers."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from fusedloss import linear
from fusedloss._definitions.features import as_features
from fusedloss._definitions.objective import count_outputs
from fusedloss._fused import Fused
from fusedloss._inputs import plain
from fusedloss.adapters.dask._partitions import add_in_a_tree, dask, partitions
from fusedloss.linear._blocks import Blocks, add_up
from fusedloss.linear._rows import Rows


def _call(
    function: Callable[..., Any], arguments: tuple[Any, ...], block: Any, _anchor: Any
) -> Any:
    with np.errstate(all="ignore"):
        return function(block, *(plain(x) if isinstance(x, np.ndarray) else x for x in arguments))


class _DaskBlocks(Blocks):
    """Each task also depends on its partition's arrays, whose size keeps it on their worker."""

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


def _arrays(X: Any, y: Any, weight: Any = None) -> tuple[Any, ...]:
    return as_features(X), y, weight


def _shape(loss: Fused, n_classes: int | None, arrays: tuple[Any, ...]) -> tuple[int, ...]:
    X, y, weight = arrays
    if X.shape[0] != len(y):
        raise ValueError(f"y has {len(y)} rows but X has {X.shape[0]}")
    return (*X.shape, count_outputs(loss, y, weight, n_classes))


def _rows(loss: Fused, outputs: int, arrays: tuple[Any, ...]) -> Rows:
    X, y, weight = arrays
    return Rows(X, y, weight, loss, outputs)


class LinearObjective(linear.LinearObjective):
    """`fusedloss.LinearObjective` for a Dask array or data frame, on the current scheduler.

    The partitions are loaded once and kept. Only parameters and sums travel after that.
    """

    def _load(self, X: Any, y: Any, sample_weight: Any, n_classes: int | None) -> Blocks:
        def task(index: int, function: Callable[..., Any], *arguments: Any) -> Any:
            return dask.delayed(functools.partial(_located, index, function, *arguments))

        named = {"X": X, "y": y} | (
            {} if sample_weight is None else {"sample_weight": sample_weight}
        )
        arrays = dask.persist(
            *(task(k, _arrays)(*parts) for k, parts in enumerate(partitions(named)))
        )
        shapes = dask.compute(
            *(task(k, _shape, self._loss, n_classes)(x) for k, x in enumerate(arrays))
        )
        rows, columns, outputs = zip(*shapes, strict=True)
        if not any(rows):
            raise ValueError("cannot take the mean of nothing: X has no rows")
        if len(set(columns)) > 1:
            raise ValueError(
                f"the partitions of X have different numbers of columns: {set(columns)}"
            )
        self._columns, self._outputs = columns[0], max(outputs)
        kept = [k for k, count in enumerate(rows) if count]
        blocks = dask.persist(*(task(k, _rows, self._loss, self._outputs)(arrays[k]) for k in kept))
        return _DaskBlocks(list(blocks), [arrays[k] for k in kept])
