"""A table of class labels of any type, and columns of labels to compare with it."""

import numbers
from collections.abc import Callable
from typing import Any

import numpy as np

from fusedloss._definitions.base import Array
from fusedloss._inputs import as_array, mask_of, place
from fusedloss.evaluation._keys import Key, key_of_array


class LabelTable:
    def __init__(self, name: str, given: object) -> None:
        values, mask = as_array(name, given), mask_of(given)
        self._name, self.shape = name, values.shape
        self._use(key_of_array(name, values.ravel(), None if mask is None else mask.ravel(), 4096))
        key, labels = self._key, self._labels
        bad = [rank for rank, x in enumerate(labels) if isinstance(x, float) and not x.is_integer()]
        # The last rank of a hashed key is that of missing labels, whether or not any row has it.
        if key.ranks is not None and (
            bad or (key.ranks[1:] == key.size - 1).any() or (mask is not None and mask.any())
        ):
            ranks = key.row_ranks()
            index = int(np.isin(ranks, [*bad, key.size - 1]).argmax())
            label = labels[ranks[index]]
            raise ValueError(
                f"{place(name, values.shape, index)} is {'missing' if label is None else label}, "
                "but must be a class label"
            )

    def _use(self, key: Key) -> None:
        self._key, self._labels = key, key.labels(np.arange(key.size))[0].tolist()
        self._rank_of = {label: rank for rank, label in enumerate(self._labels)}

    def run(self, kernel: Callable[[Key], Any]) -> Any:
        """Again with exact ranks, if a label leaves the range that was guessed."""
        if (result := kernel(self._key)) is None:
            self._use(self._key.settled())
            result = kernel(self._key)
        return result

    def ranks_of(self, name: str, given: object, rows: int) -> Array:
        """Labels that the table lacks get new, negative ranks."""
        column = LabelTable(name, given)
        if column.shape not in ((rows,), (rows, 1)):
            raise ValueError(
                f"{name} has shape {column.shape} but {self._name} has shape {self.shape}"
            )
        if column._key.settle:
            column._use(column._key.settled())
        theirs, ours = column._labels[0], self._labels[0]
        if isinstance(theirs, numbers.Number) != isinstance(ours, numbers.Number):
            raise TypeError(f"{name} has labels such as {theirs!r}, but {self._name} has {ours!r}")
        ranks = [self._rank_of.setdefault(label, -len(self._rank_of)) for label in column._labels]
        return np.array(ranks, np.int32)[column._key.row_ranks()]
