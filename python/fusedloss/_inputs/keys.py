"""Turns labels of any type into a key: small integers that the kernels can rank rows by."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fusedloss._inputs import Array, scans
from fusedloss._inputs.columns import Coded, coded
from fusedloss._inputs.identity import comparable, listed, objects, places_among
from fusedloss._inputs.labels import Labels

Result = TypeVar("Result")
_SAMPLE = 1024


class Levels(NamedTuple):
    """The labels that some ranks stand for. Where one is missing, its value means nothing."""

    values: Array
    missing: Array
    order: Array | None = None  # as in Coded

    def take(self, index: Any) -> "Levels":
        return Levels(self.values[index], self.missing[index], self.order)

    def tolist(self) -> list[Any]:
        items = listed(self.values)
        for index in self.missing.nonzero()[0].tolist():
            items[index] = None
        return items

    def as_labels(self) -> Labels:
        if self.order is None and not self.missing.any():
            return self.values
        return coded(self.values, self.missing)._replace(order=self.order)


class Key(NamedTuple):
    """A row's rank is its value less `lowest`, looked up in `ranks` if there are any.

    Ranks follow the order of the labels. If they are looked up, the last is that of a missing one.
    Not every rank need occur.
    """

    values: Array
    lowest: int
    extent: int
    size: int
    ranks: Array | None
    levels: Callable[[Array], list[Levels]]  # of some ranks, for each column that the key covers
    # Set if the range is only a guess. It gives a key that holds for every row.
    settle: "Callable[[], Key] | None" = None

    def settled(self) -> "Key":
        return self.settle() if self.settle else self

    def row_ranks(self, rows: Any = ...) -> Array:
        offsets: Array = np.subtract(
            self.values[rows], self.lowest, dtype=np.int64, casting="unsafe"
        )
        return offsets if self.ranks is None else self.ranks[offsets].astype(np.int64)

    def labels(self, ranks: Array | None = None) -> Levels:
        """Of these ranks or else of all, for a key of one column."""
        return self.levels(np.arange(self.size) if ranks is None else ranks)[0]

    def compact(self, most_ranks: int) -> "Key":
        """Without the ranks that do not occur, if it has more than so many."""
        if self.size <= most_ranks:
            return self
        key = self.settled()
        codes, first_rows = scans.factorize_array(key.values)
        own = key.row_ranks(first_rows)
        is_missing = (own == key.size - 1) & (key.ranks is not None)
        kept = np.unique(own[~is_missing])
        found = key.labels(kept)
        ranks = np.where(is_missing, len(kept), np.searchsorted(kept, own))
        return _coded_key("", Coded(codes, found.values, ranks, found.order))


def with_keys(run: Callable[..., Result], *keys: Key) -> tuple[Result, list[Key]]:
    """Runs again on exact ranges if a key leaves the one that was guessed, and gives those keys."""
    try:
        return run(*keys), list(keys)
    except scans.KeyOutOfRange:
        if not any(key.settle for key in keys):
            raise ValueError("a category code is out of range") from None
    return with_keys(run, *(key.settled() for key in keys))


def key_of(name: str, labels: Labels, most_ranks: int) -> Key:
    """Integers and dates that span at most `most_ranks` are their own key; others are hashed."""
    if isinstance(labels, Coded):
        return _coded_key(name, labels)
    if labels.dtype.kind in "biumM" and len(labels) > 0:
        return _range_key(name, labels, most_ranks, guesses=len(labels) > 64 * _SAMPLE)
    # Objects are hashed by address first, which only pays where the same ones recur.
    if labels.dtype.kind == "O" and len(set(map(id, labels[:_SAMPLE]))) > 0.9 * _SAMPLE:
        return _coded_key(name, Coded(np.arange(len(labels)), labels))
    return _coded_key(name, coded(labels))


def class_counts(labels: Array, classes: int, weight: Array | None) -> Array:
    """The weight of each class, from valid integer labels and plain weights."""
    _, present, mass = scans.cells((labels, 0, classes, classes, None), None, weight, True)
    if len(present) == classes:
        return mass  # type: ignore[no-any-return]
    return np.bincount(present, mass, classes)


def joined(first: Key, second: Key, most_ranks: int) -> Key:
    """Of the pairs of ranks of two settled keys."""
    pairs = first.row_ranks()
    pairs *= second.size
    pairs += second.row_ranks()
    key = key_of("by", pairs, most_ranks).settled()
    return key._replace(levels=lambda ranks: levels_of([first, second], key.labels(ranks).values))


def levels_of(keys: list[Key], slots: Array) -> list[Levels]:
    """A slot numbers a combination of ranks, with the last key varying fastest."""
    if len(keys) <= 1:
        return keys[0].levels(slots) if keys else []
    earlier, ranks = np.divmod(slots, keys[-1].size)
    return levels_of(keys[:-1], earlier) + keys[-1].levels(ranks)


def _range_key(name: str, values: Array, most_ranks: int, guesses: bool) -> Key:
    """Guessing the range from a sample saves a read. The kernel finds out if it was too narrow."""
    dtype = values.dtype
    numbers = values.view(dtype.byteorder + "i8") if dtype.kind in "mM" else values
    found = scans.range_of(_guessed_ends(numbers) if guesses else numbers, most_ranks)
    if found is None:
        return _coded_key(name, coded(values))
    lowest, size = found

    def levels(ranks: Array) -> list[Levels]:
        labels = (ranks + lowest).astype(dtype.newbyteorder("="), copy=False)
        return [Levels(labels, np.zeros(len(ranks), bool))]

    def settle() -> Key:
        return _range_key(name, values, most_ranks, guesses=False)

    return Key(numbers, lowest, size, size, None, levels, settle if guesses else None)


def _guessed_ends(numbers: Array) -> Array:
    if numbers.dtype.kind == "b":
        return np.array([False, True])
    sample = np.append(numbers[:: len(numbers) // _SAMPLE], numbers[-1])
    lowest, highest = map(int, scans.ends_of(sample))
    margin, limits = (highest - lowest) // 64 + 1, np.iinfo(numbers.dtype)
    ends = [min(max(x, limits.min), limits.max) for x in (lowest - margin, highest + margin)]
    return np.array(ends, numbers.dtype)


def _coded_key(name: str, column: Coded) -> Key:
    codes, distinct, ranks, order = column
    if ranks is None:
        distinct, ranks = _ranked(name, distinct, is_sorted=order is None)
    if order is not None:
        places = places_among(listed(distinct), listed(order))
        if (places < 0).any():  # a label that is no category, as after adding two reports
            return _coded_key(name, column._replace(order=None))
        in_order = places.argsort()
        distinct, ranks = distinct[in_order], np.append(in_order.argsort(), len(places))[ranks]
    missing_rank = len(distinct)
    nothing = np.full(1, None) if distinct.dtype == object else np.zeros(1, distinct.dtype)
    values = np.concatenate([distinct, nothing])
    ranks = np.concatenate([[missing_rank], ranks], dtype=np.int32, casting="unsafe")

    def levels(some: Array) -> list[Levels]:
        return [Levels(values[some], some == missing_rank, order)]

    return Key(codes, -1, len(ranks), len(values), ranks, levels)


def _ranked(name: str, labels: Array, is_sorted: bool) -> tuple[Array, Array]:
    """The distinct labels, and each label's place among them. A missing one comes after all."""
    if labels.dtype.kind not in "OSU":
        is_present = labels == labels
        distinct, inverse = np.unique(labels[is_present], return_inverse=True)
        ranks = np.full(len(labels), len(distinct))
        ranks[is_present] = inverse
        return distinct, ranks
    given = labels.tolist()
    items = comparable(given)
    try:
        found = [x for x in dict.fromkeys(items) if x is not None and x == x]
        if is_sorted:
            found.sort()
    except TypeError as error:
        kinds = ", ".join(sorted({type(label).__name__ for label in given}))
        hint = ", and times all need a zone or none" * ("time" in kinds.lower())
        cause = error if items is given else f"it has {kinds}{hint}"
        raise TypeError(f"{name} must hold labels that can be sorted: {cause}") from None
    rank_of = dict(zip(found, itertools.count()))
    ranks = np.fromiter(map(rank_of.get, items, itertools.repeat(len(found))), np.int32, len(items))
    if items is not given:
        found = list(map(dict(zip(items[::-1], given[::-1], strict=True)).get, found))
    return objects(found), ranks
