"""Evaluation of Dask arrays and data frames, where their partitions are."""

import functools
import itertools
import math
from collections.abc import Mapping
from typing import Any

from fusedloss import _extras
from fusedloss.evaluation import Report
from fusedloss.evaluation import evaluate as evaluate_in_memory
from fusedloss.evaluation._evaluate import Losses, Missing
from fusedloss.evaluation._request import checked_losses

dask = _extras.require("dask", "dask")
dask_array = _extras.require("dask.array", "dask")

__all__ = ["evaluate"]

_FAN_IN = 8


def _is_array(collection: object) -> bool:
    return isinstance(collection, dask_array.Array)


def _partitions(named: dict[str, Any]) -> list[tuple[Any, ...]]:
    """For each partition of the rows, that part of every argument, not yet computed."""
    lazy = {name: given for name, given in named.items() if dask.is_dask_collection(given)}
    if not lazy:
        raise TypeError(f"one of {', '.join(named)} must be a Dask array, series or data frame")
    sizes = next(
        (x.chunks[0] for x in lazy.values() if _is_array(x) and not math.isnan(x.shape[0])), None
    )
    for name, given in named.items():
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
    return list(zip(*(blocks[name] for name in named), strict=True))


def _check_counts(counts: dict[str, int]) -> None:
    if len(set(counts.values())) > 1:
        listed = ", ".join(f"{name} has {count}" for name, count in counts.items())
        raise ValueError(f"the arguments must have the same partitions, but {listed}")


def _together(*parts: Any) -> tuple[Any, ...]:
    return parts


def _add(*parts: Any) -> Any:
    return sum(parts[1:], parts[0])


def _add_in_a_tree(parts: list[Any]) -> Any:
    """The shape of the tree is fixed, so the result does not depend on the workers."""
    while len(parts) > 1:
        parts = [dask.delayed(_add)(*parts[k : k + _FAN_IN]) for k in range(0, len(parts), _FAN_IN)]
    return parts[0]


def _spread(name: str, given: Any) -> dict[str, Any]:
    """The collections in an argument, by the names that errors call them."""
    if isinstance(given, Mapping):
        return {f"{name}[{label!r}]": item for label, item in given.items()}
    if isinstance(given, list | tuple) and any(map(dask.is_dask_collection, given)):
        return {f"{name}[{k}]": item for k, item in enumerate(given)}
    return {} if given is None else {name: given}


def _evaluate_partition(
    index: int, forms: dict[str, Any], losses: Losses, missing: Missing, *blocks: Any
) -> Report:
    arguments: dict[str, Any] = {}
    remaining = iter(blocks)
    for name, form in forms.items():
        if isinstance(form, int):
            arguments[name] = list(itertools.islice(remaining, form))
        else:
            arguments[name] = (
                next(remaining) if form is None else dict(zip(form, remaining, strict=False))
            )
    try:
        return evaluate_in_memory(losses=losses, missing=missing, **arguments)
    except ValueError as error:
        raise ValueError(f"in partition {index}, {error}") from None


def evaluate(
    y_true: Any,
    y_pred: Any,
    losses: Losses,
    sample_weight: Any = None,
    by: Any = None,
    missing: Missing = "raise",
) -> Report:
    """`fusedloss.evaluate` for Dask collections, on the current scheduler.

    Rows are matched by position. Arrays are rechunked to agree; series and data frames must have
    the same partitions, as the columns of one frame do.
    """
    checked_losses(losses)
    if isinstance(by, str):
        raise TypeError(f"by must hold a key for each row, as in by=frame[{by!r}], not {by!r}")
    arguments = {"y_true": y_true, "y_pred": y_pred, "sample_weight": sample_weight, "by": by}
    named, forms = {}, {}
    for name, given in arguments.items():
        if collections := _spread(name, given):
            named.update(collections)
            # How to put the argument together again: its labels, its length, or None for itself.
            forms[name] = (
                list(given)
                if isinstance(given, Mapping)
                else None
                if name in collections
                else len(given)
            )
    if "y_pred" not in forms:
        raise ValueError("y_pred holds no models")
    reports = [
        dask.delayed(functools.partial(_evaluate_partition, index, forms, losses, missing))(*blocks)
        for index, blocks in enumerate(_partitions(named))
    ]
    return _add_in_a_tree(reports).compute()  # type: ignore[no-any-return]
