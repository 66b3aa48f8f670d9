"""Finds the first bad value of a multiclass call, in bounded memory, and words its error."""

from collections.abc import Callable

import numpy as np

from fusedloss import _faults
from fusedloss._arguments import Arguments
from fusedloss._definitions import domains
from fusedloss._definitions.base import Array
from fusedloss._definitions.multiclass import Multiclass
from fusedloss._faults import Found, Search, bad_value
from fusedloss._inputs import Input


def _of_each_row(source: Input, summarise: Callable[[Array], Array]) -> Input:
    """One number for each row. `summarise` reduces the last axis of some rows."""
    rows = source.viewed(np.atleast_2d)
    summary = np.empty(rows.shape[:-1])
    step = max(1, _faults.CHUNK // rows.shape[-1])
    for outer in np.ndindex(rows.shape[:-2]):
        for start in range(0, rows.shape[-2], step):
            piece = (*outer, slice(start, start + step))
            with np.errstate(all="ignore"):
                summary[piece] = summarise(rows.part(piece).floats())
    return Input(source.name, summary.reshape(source.shape[:-1]))


def _check_targets(loss: Multiclass, call: Arguments, search: Search) -> None:
    y, classes = call.y, call.z.shape[-1]
    if not call.has_distributions:
        if found := search.first(y, lambda x: ~((x >= 0) & (x < classes) & (x == np.floor(x)))):
            raise bad_value(y, found, f"a class index from 0 to {classes - 1}")
    elif not loss._needs_one_hot:
        search.check(y, domains.PROBABILITY)
    elif found := search.first(y, lambda x: (x != 0) & (x != 1)):
        raise bad_value(y, found, "0 or 1, in a one-hot row")
    elif found := search.first(_of_each_row(y, lambda x: x.sum(axis=-1)), lambda ones: ones != 1):
        row = y.place(found[0], call.loss_shape)
        raise ValueError(f"{row} has {found[1]:.0f} ones, but must be one-hot")


def _first_bad_prediction(loss: Multiclass, call: Arguments, search: Search) -> Found:
    if loss.class_weight is not None:
        weights = np.array(loss.class_weight)
        if call.has_distributions:
            by_class = _of_each_row(call.y, lambda t: t @ (weights > 0))
            search = Search(*search.filters, (by_class, lambda mass: mass > 0))
        else:
            search = Search(
                *search.filters, (call.targets(), lambda y: np.isin(y, np.flatnonzero(weights)))
            )
    found = search.first(call.z, _faults.outside(loss._predictions))
    if found is None and search.first(call.z, np.isneginf):
        empty = search.first(_of_each_row(call.z, lambda z: z.max(axis=-1)), np.isneginf)
        found = empty and (empty[0] * call.z.shape[-1], -np.inf)
    return found or (-1, 0.0)


def check_multiclass(loss: Multiclass, call: Arguments, prediction: Found | None = None) -> None:
    """As `_faults.check_pointwise`. A row of -inf is told of as its first element."""
    _faults.check_weights(call)
    search = Search.of_call(call)
    if loss.ignore_index is not None and not call.has_distributions:
        search = Search(*search.filters, (call.targets(), lambda y: y != loss.ignore_index))
    _check_targets(loss, call, search)
    index, value = prediction or _first_bad_prediction(loss, call, search)
    if index >= 0 and value == loss._predictions.lowest == -np.inf:
        row = call.z.place(index // call.z.shape[-1], call.loss_shape)
        raise ValueError(f"{row} is all -inf, but at least one class must be possible")
    if index >= 0:
        raise bad_value(call.z, (index, value), loss._predictions.description)


def mean_of_nothing(loss: Multiclass, call: Arguments) -> ValueError:
    causes = (
        [] if loss.ignore_index is None else [f"has the label ignore_index={loss.ignore_index}"]
    )
    causes += [] if loss.class_weight is None else ["has a class_weight of 0"]
    return _faults.mean_of_nothing(call, " or ".join(causes))
