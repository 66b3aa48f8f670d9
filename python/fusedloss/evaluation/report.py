"""The result of an evaluation. Pickles name this module."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from fusedloss import _extras
from fusedloss._inputs import Array
from fusedloss._inputs.identity import listed, objects, places_among
from fusedloss._inputs.keys import Levels
from fusedloss.evaluation import text
from fusedloss.evaluation._statistics import Statistics, merge, standard_error
from fusedloss.evaluation.entries import Entry
from fusedloss.evaluation.groups import Groups, unite

_FIELDS = ("mean", "stderr", "total", "weight", "count", "omitted")
_MOST_SHOWN = 60


def _as_series(levels: Levels, pandas: Any) -> Any:
    """In a type of pandas' own, if one holds every label exactly."""
    if levels.order is not None:
        codes = places_among(levels.tolist(), listed(levels.order))
        return pandas.Series(pandas.Categorical.from_codes(codes, levels.order, ordered=True))
    present = pandas.Series(levels.values)[~levels.missing]
    if present.dtype == object and (typed := present.infer_objects()).tolist() == present.tolist():
        present = typed
    if levels.missing.any() and present.dtype.kind in "biu":
        present = present.convert_dtypes()
    return present.reindex(range(len(levels.values)))


class Report:
    """The losses of some models in some groups, as `evaluate` returns them.

    Every array is read-only and shaped (models, losses, groups). Reports of different rows add up,
    with `+` or `sum`, to the report of all those rows.
    """

    def __init__(
        self,
        models: Sequence[Any],
        entries: Sequence[Entry],
        groups: Groups,
        statistics: Statistics,
    ) -> None:
        self._models, self._entries = tuple(models), tuple(entries)
        self._groups, self._statistics = groups, statistics

    @property
    def models(self) -> list[Any]:
        return list(self._models)

    @property
    def losses(self) -> list[str]:
        """Their names, which `get_loss` takes. Each level of a `Quantile` has its own."""
        return [entry.label for entry in self._entries]

    @functools.cached_property
    def groups(self) -> list[Any]:
        """Labels in order, or tuples of them for several keys. None is a missing key, or no key."""
        return self._groups.tolist()

    @functools.cached_property
    def mean(self) -> Array:
        """sum(w l) / sum(w), or NaN for an empty cell."""
        count, mean = self._statistics.count, self._statistics.mean
        return self._full(mean if count.all() else np.where(count > 0, mean, np.nan))

    @functools.cached_property
    def stderr(self) -> Array:
        """The standard error of the mean, or NaN for a cell of fewer than two rows."""
        return self._full(standard_error(self._statistics, self._kernels()))

    @property
    def total(self) -> Array:
        """sum(w l), where for a function of a mean, such as RMSE, l is what it averages."""
        return self._full(self._statistics.total)

    @property
    def weight(self) -> Array:
        """sum(w)."""
        return self._full(self._statistics.weight)

    @property
    def count(self) -> Array:
        """The rows of positive weight."""
        return self._full(self._statistics.count)

    @property
    def omitted(self) -> Array:
        """The rows left out for a missing target."""
        return self._full(self._statistics.omitted)

    def to_pandas(self) -> Any:
        """A data frame with a row for each cell, in the order of `mean.ravel()`."""
        pandas = _extras.require("pandas", "pandas")
        model, loss, group = np.unravel_index(np.arange(self.mean.size), self.mean.shape)
        names = [pandas.Series(objects(x)).infer_objects() for x in (self._models, self.losses)]
        labels = [names[0].array[model], names[1].array[loss]]
        labels += [_as_series(column, pandas).array[group] for column in self._groups.columns]
        numbers = [getattr(self, name).flatten() for name in _FIELDS]
        return pandas.DataFrame(
            dict(zip([*self._label_names(), *_FIELDS], labels + numbers, strict=True))
        )

    def __add__(self, other: "Report | int") -> "Report":
        if isinstance(other, int) and other == 0:  # where `sum` starts
            return self
        if not isinstance(other, Report):
            return NotImplemented
        for what, ours, theirs in [
            ("models", self.models, other.models),
            ("losses", *([entry.loss for entry in x._entries] for x in (self, other))),
            ("keys", *(list(x._groups.names) for x in (self, other))),
        ]:
            if ours != theirs:
                raise ValueError(f"cannot add reports whose {what} differ: {ours} and {theirs}")
        groups, first, second = unite(self._groups, other._groups)
        parts = [(self._statistics, first), (other._statistics, second)]
        statistics = merge(parts, groups.size, self._kernels())
        return Report(self._models, self._entries, groups, statistics)

    __radd__ = __add__

    def __repr__(self) -> str:
        size, half = self.mean.size, _MOST_SHOWN // 2
        if size <= _MOST_SHOWN:
            return "\n".join(self._table(np.arange(size)))
        models, losses, groups = self.mean.shape
        shape = f"[{models:,} models x {losses:,} losses x {groups:,} groups]"
        return "\n".join([*self._table(np.r_[:half, size - half : size], half), shape])

    def __getstate__(self) -> dict[str, Any]:
        return {
            "models": self._models,
            "losses": [tuple(entry) for entry in self._entries],
            "keys": [(name, *column) for name, column in zip(*self._groups, strict=True)],
            **self._statistics._asdict(),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        keys = state["keys"]
        self._models, self._entries = state["models"], tuple(Entry(*x) for x in state["losses"])
        self._groups = Groups(
            tuple(key[0] for key in keys), tuple(Levels(*key[1:]) for key in keys)
        )
        self._statistics = Statistics(*(state[name] for name in Statistics._fields))

    def _regrouped(self, groups: Groups, order: Any) -> "Report":
        statistics = Statistics(*(array[..., order] for array in self._statistics))
        return Report(self._models, self._entries, groups, statistics)

    def _full(self, array: Array) -> Array:
        shape = self._statistics.mean.shape
        view = array.view() if array.shape == shape else np.broadcast_to(array, shape)
        view.setflags(write=False)
        return view

    def _kernels(self) -> list[Any]:
        return [entry.loss._kernel for entry in self._entries]

    def _label_names(self) -> list[str]:
        """A key that is named like another column gets a prefix."""
        names = ["model", "loss"]
        for name in self._groups.names:
            while name in names or name in _FIELDS:
                name = f"by_{name}"
            names.append(name)
        return names

    def _columns(self, cells: Array, fields: Sequence[str] = _FIELDS) -> text.Columns:
        """Of the cells at these places in `mean.ravel()`."""
        index = model, loss, group = np.unravel_index(cells, self.mean.shape)
        columns = [objects(self._models)[model].tolist(), objects(self.losses)[loss].tolist()]
        columns += [column.take(group).tolist() for column in self._groups.columns]
        columns += [getattr(self, name)[index].tolist() for name in fields]
        return dict(zip([*self._label_names(), *fields], columns, strict=True))

    def _table(self, cells: Array, gap_after: int | None = None) -> list[str]:
        fields = ["mean", "stderr", "count"] + ["omitted"] * bool(self._statistics.omitted.any())
        return list(
            text.table_lines(self._columns(cells, fields), len(self._label_names()), gap_after)
        )
