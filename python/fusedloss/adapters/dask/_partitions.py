"""Lines up the partitions of several Dask collections, and adds up their results."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fusedloss import _extras

dask = _extras.require("dask", "dask")
dask_array = _extras.require("dask.array", "dask")

_FAN_IN = 8


def _is_array(collection: object) -> bool:
    return isinstance(collection, dask_array.Array)


def partitions(named: dict[str, Any]) -> list[tuple[Any, ...]]:
    """For each partition of the rows, that part of every argument, not yet computed."""
    lazy = {name: given for name, given in named.items() if dask.is_dask_collection(given)}
    if not lazy:
        raise TypeError(f"one of {', '.join(named)} must be a Dask array, series or data frame")
    sizes = next(
        (x.chunks[0] for x in lazy.values() if _is_array(x) and not math.isnan(x.shape[0])), None
    )
    numbers = {name: x for name, x in named.items() if name not in lazy and np.isscalar(x)}
    for name, given in named.items():
        if name in numbers:
            continue
        if name not in lazy and sizes is None:
            raise TypeError(
                f"{name} must be a Dask collection too, "
                "since the sizes of the partitions are unknown"
            )
        if name in lazy and not _is_array(given):
            continue
        array = dask_array.asarray(given)
        chunks: dict[int, Any] = dict.fromkeys(range(1, array.ndim), -1)
        if sizes is not None and not math.isnan(array.shape[0]):
            if array.shape[0] != sum(sizes):
                raise ValueError(
                    f"{name} has {array.shape[0]} rows but the other arrays have {sum(sizes)}"
                )
            chunks[0] = sizes
        lazy[name] = array.rechunk(chunks)

    counts = {name: x.numblocks[0] if _is_array(x) else x.npartitions for name, x in lazy.items()}
    _check_counts(counts)
    blocks = {name: x.to_delayed().ravel() for name, x in lazy.items() if _is_array(x)}
    if frames := {name: x for name, x in lazy.items() if name not in blocks}:
        # As one expression, or the columns of a frame would each read and shuffle it anew.
        first, *others = frames.values()
        options = {
            "enforce_metadata": False,
            "align_dataframes": False,
            "transform_divisions": False,
        }
        together = first.map_partitions(
            _together, *others, meta=("parts", object), **options
        ).to_delayed()
        blocks.update({name: [part[k] for part in together] for k, name in enumerate(frames)})
    _check_counts({name: len(parts) for name, parts in blocks.items()})
    blocks.update({name: [x] * len(blocks[next(iter(lazy))]) for name, x in numbers.items()})
    return list(zip(*(blocks[name] for name in named), strict=True))


def _check_counts(counts: dict[str, int]) -> None:
    if len(set(counts.values())) > 1:
        listed = ", ".join(f"{name} has {count}" for name, count in counts.items())
        raise ValueError(f"the arguments must have the same partitions, but {listed}")


def _together(*parts: Any) -> tuple[Any, ...]:
    return parts


def add_in_a_tree(parts: list[Any], add: Callable[[list[Any]], Any]) -> Any:
    """The shape of the tree is fixed, so the result does not depend on the workers."""
    while len(parts) > 1:
        parts = [dask.delayed(add)(parts[k : k + _FAN_IN]) for k in range(0, len(parts), _FAN_IN)]
    return parts[0]
