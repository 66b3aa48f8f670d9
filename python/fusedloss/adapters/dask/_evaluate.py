"""A report for each partition, added up in a tree. Pickles name this module."""

import functools
import itertools
from collections.abc import Mapping
from typing import Any

from fusedloss.adapters.dask._partitions import add_in_a_tree, dask, partitions
from fusedloss.evaluation import Report
from fusedloss.evaluation import evaluate as evaluate_in_memory
from fusedloss.evaluation.entries import Losses, Missing, checked_losses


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
        for index, blocks in enumerate(partitions(named))
    ]
    return add_in_a_tree(reports, sum).compute()  # type: ignore[no-any-return]
