"""Groups: the sorted combinations of labels that some rows have."""

import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from fusedloss._columns import frame_columns, objects
from fusedloss._definitions.base import Array
from fusedloss.evaluation._keys import Key, Labels, key_of, key_of_array

_MOST_SLOTS = 1 << 30


class Groups(NamedTuple):
    """A column of labels for each key. With no keys there is one group."""

    names: tuple[str, ...]
    columns: tuple[Labels, ...]

    @property
    def size(self) -> int:
        return len(self.columns[0].values) if self.columns else 1

    def tolist(self) -> list[Any]:
        if len(self.columns) == 1:
            return self.columns[0].tolist()
        return (
            list(zip(*(column.tolist() for column in self.columns), strict=True))
            or [None] * self.size
        )


def key_columns(by: Any) -> list[tuple[str, Any]]:
    """The name and values of each key."""
    if by is None:
        return []
    if isinstance(by, str | bytes):
        raise TypeError(f"by must hold a key for each row, as in by=frame[{by!r}], not {by!r}")
    named = list(by.items()) if isinstance(by, Mapping) else frame_columns(by)
    if named is None:
        is_list = (
            isinstance(by, list | tuple)
            and by
            and not isinstance(by[0], str | bytes)
            and hasattr(by[0], "__len__")
        )
        columns = by if is_list else [by]
        defaults = [f"group_{k}" for k in range(len(columns))] if len(columns) > 1 else ["group"]
        named = [
            (getattr(column, "name", None) or name, column)
            for name, column in zip(defaults, columns, strict=True)
        ]
    return [(str(name), column) for name, column in named]


class Grouping:
    """Keys whose combinations of ranks, the slots, are few enough for each to have a table row."""

    def __init__(self, columns: list[tuple[str, Any]], rows: int, measures: int) -> None:
        self.names = tuple(name for name, _ in columns)
        # A slot costs about as much as a row does.
        self._most = min(64 + max(16384, rows) // (measures + 1), _MOST_SLOTS)
        self.keys = []
        for name, column in columns:
            argument = f"by[{name!r}]" if len(columns) > 1 else "by"
            self.keys.append(key := key_of(argument, column, self._most))
            if len(key.values) != rows:
                raise ValueError(f"{argument} has {len(key.values)} rows but y_true has {rows}")
        self._shrink()

    def settle(self) -> None:
        """For when a key turned out to leave its guessed range."""
        if not any(key.settle for key in self.keys):
            raise ValueError("by has a category code that is out of range")
        self.keys = [key.settled() for key in self.keys]
        self._shrink()

    def groups(self, slots: Array) -> Groups:
        return Groups(self.names, tuple(_labels(self.keys, slots)))

    def _shrink(self) -> None:
        while len(self.keys) > 1 and math.prod(key.size for key in self.keys) > self._most:
            first, second, *others = (key.settled() for key in self.keys)
            self.keys = [joined(first, second, self._most), *others]


def _labels(keys: list[Key], slots: Array) -> list[Labels]:
    if len(keys) <= 1:
        return keys[0].labels(slots) if keys else []
    earlier, ranks = np.divmod(slots, keys[-1].size)
    return _labels(keys[:-1], earlier) + keys[-1].labels(ranks)


def joined(first: Key, second: Key, most_ranks: int) -> Key:
    pairs = first.row_ranks()
    pairs *= second.size
    pairs += second.row_ranks()
    key = key_of_array("by", pairs, None, most_ranks).settled()
    return key._replace(labels=lambda ranks: _labels([first, second], key.labels(ranks)[0].values))


def unite(a: Groups, b: Groups) -> tuple[Groups, Array, Array]:
    """All the groups of both, and the index among them of those of each."""
    pairs = list(zip(a.columns, b.columns, strict=True))
    if all(
        x.values.dtype == y.values.dtype
        and np.array_equal(x.missing, y.missing)
        and np.array_equal(x.values[~x.missing], y.values[~y.missing])
        for x, y in pairs
    ):
        return a, np.arange(a.size), np.arange(a.size)
    most, key = 4 * (a.size + b.size), None
    for name, (x, y) in zip(a.names, pairs, strict=True):
        column = key_of_array(f"the key {name!r}", *_concatenate(x, y), most).settled()
        key = column if key is None else joined(key, column, most)
    assert key is not None
    ranks = key.row_ranks()
    occurs = np.zeros(key.size, bool)
    occurs[ranks] = True
    index = (np.cumsum(occurs) - 1)[ranks]
    return (
        Groups(a.names, tuple(key.labels(np.flatnonzero(occurs)))),
        index[: a.size],
        index[a.size :],
    )


def with_integer_labels(groups: Groups) -> tuple[Groups, Any]:
    """Text keys as integers, where that loses nothing, and the order that sorts the groups then."""
    columns, ranks = [], []
    for column in groups.columns:
        labels = column.tolist()
        if all(text is None or re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text) for text in labels):
            column = Labels(np.array([int(text or 0) for text in labels]), column.missing)
        columns.append(column)
        ranks.append(key_of_array("by", *column, 0).row_ranks())
    order = np.lexsort(ranks[::-1]) if ranks else slice(None)
    return Groups(groups.names, tuple(column.take(order) for column in columns)), order


def _concatenate(a: Labels, b: Labels) -> Labels:
    """Chunks may differ in type, as when a missing value made floats of integers."""
    missing = np.concatenate([a.missing, b.missing])
    if a.missing.all() != b.missing.all():
        dtype = (b if a.missing.all() else a).values.dtype
        parts = [np.zeros(len(x.values), dtype) if x.missing.all() else x.values for x in (a, b)]
    else:
        parts = [a.values, b.values]
    if parts[0].dtype.kind == parts[1].dtype.kind != "O":
        return Labels(np.concatenate(parts), missing)
    return Labels(objects(a.tolist() + b.tolist()), missing)
