"""Turns a column of any type into a key: small integers that the kernels can rank its rows by."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fusedloss import _core
from fusedloss._columns import Coded, objects, read_coded
from fusedloss._definitions.base import Array
from fusedloss._inputs import as_array, is_missing, mask_of

_SAMPLE = 1024
_LARGEST_EXACT = 2**52


class Labels(NamedTuple):
    """A column of group labels. Where one is missing, its value means nothing."""

    values: Array
    missing: Array

    def take(self, index: Any) -> "Labels":
        return Labels(self.values[index], self.missing[index])

    def tolist(self) -> list[Any]:
        # Asked for Python's own types, NumPy gives nanosecond times as bare integers.
        items = list(self.values) if self.values.dtype.kind in "mM" else self.values.tolist()
        for index in self.missing.nonzero()[0].tolist():
            items[index] = None
        return items


class Key(NamedTuple):
    """A row's rank is its value less `lowest`, looked up in `ranks` if there are any.

    Ranks follow the order of the labels, with a missing one last. Not every rank need occur.
    """

    values: Array
    lowest: int
    extent: int
    size: int
    ranks: Array | None
    labels: Callable[[Array], list[Labels]]  # of some ranks, for each column that the key covers
    # Set if the range is only a guess. It gives a key that holds for every row.
    settle: "Callable[[], Key] | None" = None

    def settled(self) -> "Key":
        return self.settle() if self.settle else self

    def row_ranks(self) -> Array:
        offsets = np.subtract(self.values, self.lowest, dtype=np.int64, casting="unsafe")
        return offsets if self.ranks is None else self.ranks[offsets].astype(np.int64)


def key_of(name: str, column: Any, most_ranks: int) -> Key:
    """Integers and dates that span at most `most_ranks` are their own key; others are hashed."""
    if type(column) is np.ndarray and column.ndim == 1:
        return key_of_array(name, column, None, most_ranks)
    if coded := read_coded(column):
        return _coded_key(name, coded)
    values = as_array(name, column)
    if isinstance(column, list | tuple) and values.dtype.kind in "SU":
        values = objects(column)  # or NumPy would turn a NaN among them into "nan"
    mask = mask_of(column)
    if values.shape[1:] == (1,):
        values, mask = values[:, 0], None if mask is None else mask[:, 0]
    if values.ndim != 1:
        raise ValueError(f"{name} must be one column, but has shape {values.shape}")
    return key_of_array(name, values, mask, most_ranks)


def key_of_array(name: str, values: Array, mask: Array | None, most_ranks: int) -> Key:
    if values.dtype.kind in "cV":
        raise TypeError(f"{name} cannot hold labels of type {values.dtype}")
    if values.dtype.kind == "T":
        values = values.astype(object)
    if mask is not None and mask.any():
        return _hashed_key(name, values, mask)
    if values.dtype.kind in "biumM" and len(values) > 0:
        return _range_key(name, values, most_ranks, guesses=len(values) > 64 * _SAMPLE)
    return _hashed_key(name, values, None)


def _range_key(name: str, values: Array, most_ranks: int, guesses: bool) -> Key:
    """Guessing the range from a sample saves a read. The kernel finds out if it was too narrow."""
    dtype = values.dtype
    numbers = values.view(dtype.byteorder + "i8") if dtype.kind in "mM" else values
    sample = np.append(numbers[:: len(values) // _SAMPLE], numbers[-1]) if guesses else numbers
    lowest, highest = map(int, _core.ends_of(sample))
    if guesses:
        margin = (highest - lowest) // 64 + 1
        lowest, highest = lowest - margin, highest + margin
    size = highest - lowest + 1
    if size > most_ranks or max(-lowest, highest) > _LARGEST_EXACT:
        return _hashed_key(name, values, None)

    def labels(ranks: Array) -> list[Labels]:
        found = (ranks + lowest).astype(dtype.newbyteorder("="), copy=False)
        return [Labels(found, np.zeros(len(ranks), bool))]

    def settle() -> Key:
        return _range_key(name, values, most_ranks, guesses=False)

    return Key(numbers, lowest, size, size, None, labels, settle if guesses else None)


def _hashed_key(name: str, values: Array, mask: Array | None) -> Key:
    # Objects are hashed by address first, which only pays where the same ones recur.
    if values.dtype.kind == "O" and len(set(map(id, values[:_SAMPLE]))) > 0.9 * _SAMPLE:
        codes, distinct = np.arange(len(values)), values
    else:
        codes, first_rows = _core.factorize_array(values)
        distinct = values[first_rows]
    if mask is not None:
        codes[mask] = -1
    return _coded_key(name, Coded(codes, distinct))


def _coded_key(name: str, coded: Coded) -> Key:
    codes, distinct, ranks = coded
    if ranks is not None:
        levels = distinct
    elif distinct.dtype.kind in "OSU":
        levels, ranks = _rank_objects(name, distinct.tolist())
    else:
        is_present = distinct == distinct
        levels, inverse = np.unique(distinct[is_present], return_inverse=True)
        ranks = np.full(len(distinct), len(levels))
        ranks[is_present] = inverse
    missing_rank = len(levels)
    levels = np.concatenate(
        [levels, np.full(1, None) if levels.dtype == object else np.zeros(1, levels.dtype)]
    )
    ranks = np.concatenate([[missing_rank], ranks], dtype=np.int32, casting="unsafe")
    return Key(
        codes,
        -1,
        len(ranks),
        len(levels),
        ranks,
        lambda some: [Labels(levels[some], some == missing_rank)],
    )


def _rank_objects(name: str, items: list[Any]) -> tuple[Array, Array]:
    try:
        levels = [
            item
            for item in dict.fromkeys(items)
            if type(item) is str or not (is_missing(item) or item != item)
        ]
        levels.sort()
    except TypeError as error:
        raise TypeError(f"{name} must hold labels that can be sorted: {error}") from None
    rank_of = dict(zip(levels, itertools.count()))
    ranks = map(rank_of.get, items, itertools.repeat(len(levels)))
    return objects(levels), np.fromiter(ranks, np.int32, len(items))
