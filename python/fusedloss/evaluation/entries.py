"""The losses of an evaluation, and the places that they take in its report."""

import functools
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from fusedloss._loss.base import Loss
from fusedloss._names import as_fused, name_of
from fusedloss._native.call import Fused

Losses = Loss | str | Sequence[Loss | str]
Missing = Literal["raise", "omit"]


class Entry(NamedTuple):
    """One place on a report's axis of losses."""

    label: str
    loss: Fused


@functools.lru_cache(256)
def _entries_of(given: Any) -> tuple[Fused, list[Entry]]:
    loss = as_fused(given)
    if levels := loss._traits.levels:
        return loss, [Entry(name_of(each), each) for each in levels]
    return loss, [Entry(given if isinstance(given, str) else name_of(loss), loss)]


def checked_losses(given: Any) -> list[tuple[Fused, list[Entry]]]:
    """Each loss, with its entries."""
    listed = given if isinstance(given, list | tuple) else [given]
    if not listed:
        raise ValueError("losses is empty")
    checked = [
        _entries_of(x if isinstance(x, str) else as_fused(x, "each of losses")) for x in listed
    ]
    by_shape = {loss._traits.has_columns: loss for loss, _ in reversed(checked)}
    if len(by_shape) > 1:
        raise ValueError(
            f"{by_shape[True]!r} takes several columns from each model but {by_shape[False]!r} "
            "takes one: evaluate them in separate calls"
        )
    return checked
