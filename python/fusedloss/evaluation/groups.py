"""Groups: the sorted combinations of labels that some rows have."""

import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from fusedloss._inputs import Array
from fusedloss._inputs.errors import check_rows
from fusedloss._inputs.frames import frame_columns
from fusedloss._inputs.identity import comparable, merged_order, objects
from fusedloss._inputs.keys import Key, Levels, joined, key_of
from fusedloss._inputs.labels import read_column

_MOST_SLOTS = 1 << 30


class Groups(NamedTuple):
    """A column of labels for each key. With no keys there is one group."""

    names: tuple[str, ...]
    columns: tuple[Levels, ...]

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
    if hasattr(type(by), "levels"):  # a pandas MultiIndex
        by = [by.get_level_values(k) for k in range(by.nlevels)]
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


def read_keys(columns: list[tuple[str, Any]], rows: int, most_slots: int) -> list[Key]:
    keys = []
    for name, column in columns:
        argument = f"by[{name!r}]" if len(columns) > 1 else "by"
        keys.append(key_of(argument, read_column(argument, column), most_slots))
        check_rows(argument, len(keys[-1].values), "y_true", rows)
    return keys


def most_slots(rows: int, measures: int) -> int:
    """A slot is a combination of ranks, with a row in each table, and as costly as a sample."""
    return min(64 + max(16384, rows) // (measures + 1), _MOST_SLOTS)


def within_slots(keys: list[Key], most: int) -> list[Key]:
    """Keys are joined until their combinations are few enough, or are only those that occur."""
    while len(keys) > 1 and math.prod(key.size for key in keys) > most:
        first, second, *others = (key.settled() for key in keys)
        keys = [joined(first, second, most), *others]
    return keys


def _are_same(a: Levels, b: Levels) -> bool:
    if a.values.dtype != b.values.dtype or not np.array_equal(a.missing, b.missing):
        return False
    if a.values.dtype == object:
        return comparable(a.tolist()) == comparable(b.tolist())
    return np.array_equal(a.values[~a.missing], b.values[~b.missing])


def unite(a: Groups, b: Groups) -> tuple[Groups, Array, Array]:
    """All the groups of both, and the index among them of those of each."""
    pairs = list(zip(a.columns, b.columns, strict=True))
    if all(_are_same(x, y) for x, y in pairs):
        return a, np.arange(a.size), np.arange(a.size)
    most, key = 4 * (a.size + b.size), None
    for name, (x, y) in zip(a.names, pairs, strict=True):
        column = key_of(f"the key {name!r}", _concatenate(x, y).as_labels(), most).settled()
        key = column if key is None else joined(key, column, most)
    assert key is not None
    ranks = key.row_ranks()
    occurs = np.zeros(key.size, bool)
    occurs[ranks] = True
    index = (np.cumsum(occurs) - 1)[ranks]
    return (
        Groups(a.names, tuple(key.levels(np.flatnonzero(occurs)))),
        index[: a.size],
        index[a.size :],
    )


def with_integer_labels(groups: Groups) -> tuple[Groups, Any]:
    """Text keys as integers, where that loses nothing, and the order that sorts the groups then."""
    columns, ranks = [], []
    for column in groups.columns:
        labels = column.tolist()
        if all(text is None or re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text) for text in labels):
            column = Levels(np.array([int(text or 0) for text in labels]), column.missing)
        columns.append(column)
        ranks.append(key_of("by", column.as_labels(), 0).row_ranks())
    order = np.lexsort(ranks[::-1]) if ranks else slice(None)
    return Groups(groups.names, tuple(column.take(order) for column in columns)), order


def _concatenate(a: Levels, b: Levels) -> Levels:
    """Chunks may differ in type, as when a missing value made floats of integers."""
    missing = np.concatenate([a.missing, b.missing])
    if a.missing.all() != b.missing.all():
        dtype = (b if a.missing.all() else a).values.dtype
        parts = [np.zeros(len(x.values), dtype) if x.missing.all() else x.values for x in (a, b)]
    else:
        parts = [a.values, b.values]
    order = merged_order([x.order for x in (a, b) if x.order is not None])
    # Times in a finer unit could overflow.
    kinds = {str(x.dtype) if x.dtype.kind in "mM" else x.dtype.kind for x in parts}
    if len(kinds) == 1 and parts[0].dtype != object:
        return Levels(np.concatenate(parts), missing, order)
    return Levels(objects(a.tolist() + b.tolist()), missing, order)
