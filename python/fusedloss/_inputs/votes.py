"""A table of predicted labels, and the true labels to compare with it."""

import datetime
import numbers
from typing import Any

import numpy as np

from fusedloss._inputs import Array
from fusedloss._inputs.arrays import place
from fusedloss._inputs.identity import places_among
from fusedloss._inputs.keys import Key, key_of
from fusedloss._inputs.labels import flattened, read_labels, shape_of

# Labels of different kinds are never equal. NumPy counts a duration as a number too.
_KINDS: tuple[Any, ...] = (
    (datetime.timedelta, np.timedelta64),
    (datetime.date, np.datetime64),
    (numbers.Number, np.bool_),
    str,
)


class LabelTable:
    def __init__(self, name: str, given: object) -> None:
        labels = read_labels(name, given)
        self.name, self.shape = name, shape_of(labels)
        self.key = key_of(name, flattened(labels), 4096)
        self._is_of_integers = isinstance(labels, np.ndarray) and labels.dtype.kind in "biu"

    def column(self, name: str, given: object, rows: int) -> "LabelTable":
        column = LabelTable(name, given)
        if column.shape not in ((rows,), (rows, 1)):
            raise ValueError(
                f"{name} has shape {column.shape} but {self.name} has shape {self.shape}"
            )
        return column

    def true_ranks(self, key: Key, *columns: "LabelTable") -> list[Array]:
        """Of each column's labels, under this table's `key`. Those that it lacks are no rank.

        A fraction is a label like any other if both sides have it. Otherwise it is surely a score.
        """
        if all(column._is_near(key) for column in (self, *columns)):
            offsets = (
                np.subtract(x.key.values, key.lowest, dtype=np.int64, casting="unsafe")
                for x in columns
            )
            return [x.astype(np.int32) for x in offsets]
        known, results = key.labels().tolist(), []
        truths = [(column, column.key.settled()) for column in columns]
        labels = [own.labels().tolist() for _, own in truths]
        everything = [label for some in labels for label in some]
        self._check(key, known, everything)
        has_fractions = key.ranks is not None and any(map(_is_fraction, known))
        for (column, own), some in zip(truths, labels, strict=True):
            column._check(own, some, some if has_fractions else [])
            ranks = places_among(some, known)
            if ranks.max() < 0 and _kind_of(some[0]) is not _kind_of(known[0]):
                raise TypeError(
                    f"{column.name} has labels such as {some[0]!r}, "
                    f"but {self.name} has {known[0]!r}"
                )
            if -1 in ranks.tolist():
                ranks = np.where(ranks < 0, np.invert(places_among(some, everything)), ranks)
            results.append(ranks.take(own.row_ranks()))
        return results

    def _is_near(self, key: Key) -> bool:
        """Whether these are integers that are known to lie near that key's lowest."""
        own = self.key
        is_exact = self._is_of_integers and own.ranks is None and own.settle is None
        return is_exact and abs(own.lowest - key.lowest) < 2**30

    def _check(self, key: Key, labels: list[object], others: list[object]) -> None:
        if key.ranks is None:  # integers or dates, none of them missing
            return
        fractions = np.flatnonzero(list(map(_is_fraction, labels)))
        is_bad = np.arange(key.size) == key.size - 1
        if len(fractions):
            is_bad[fractions] = places_among([labels[k] for k in fractions], others) < 0
        if not is_bad[key.ranks[1:]].any() and key.values.min() >= 0:
            return
        if (is_wrong := is_bad[ranks := key.row_ranks()]).any():
            label = labels[ranks[is_wrong.argmax()]]
            raise ValueError(
                f"{place(self.name, self.shape, int(is_wrong.argmax()))} is "
                f"{'missing' if label is None else label}, but must be a class label"
            )


def _kind_of(label: object) -> object:
    return next((kind for kind in _KINDS if isinstance(label, kind)), type(label))


def _is_fraction(label: object) -> bool:
    return isinstance(label, float) and not label.is_integer()
