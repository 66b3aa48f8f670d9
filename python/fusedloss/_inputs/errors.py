"""Finds the first bad value of an argument, in bounded memory, and words its error."""

import math
from collections.abc import Callable

import numpy as np

from fusedloss._inputs import Array, scans
from fusedloss._inputs.arrays import Input
from fusedloss._inputs.domains import NUMBER, Domain

CHUNK = 1 << 15
# How far from 1 a row of probabilities may add up: 0.33 three times passes, in any float type.
SUM_SLACK = 11 / 1024

# An index in C order, and the value there.
Found = tuple[int, float]
Test = Callable[[Array], Array]


class WrongTypeError(TypeError, ValueError):
    """A ValueError too, since that is what callers of scikit-learn catch."""


def _chunk(source: Input, start: int) -> Input:
    def cut(array: Array) -> Array:
        flat = array.reshape(-1) if array.flags.c_contiguous or array.ndim == 1 else array.flat
        return np.asarray(flat[start : start + CHUNK])

    return source.viewed(cut)


class Search:
    """Looks through the elements that count, such as those of positive weight."""

    def __init__(self, *filters: tuple[Input, Test]) -> None:
        """Each filter is an array, shaped like a leading part of those searched, and its test."""
        self.filters = filters

    @classmethod
    def of_weighted(cls, weight: Input | Array | None) -> "Search":
        if weight is None:
            return cls()
        source = weight if isinstance(weight, Input) else Input("sample_weight", weight)
        return cls((source, lambda x: x > 0))

    def only(self, source: Input, counts: Test) -> "Search":
        return Search(*self.filters, (source, counts))

    def first(self, source: Input, test: Test) -> Found | None:
        rank = len(source.shape)
        filters = [
            (
                (array.part(np.s_[:, 0]) if len(array.shape) > rank else array).spread(
                    source.shape
                ),
                counts,
            )
            for array, counts in self.filters
        ]
        for start in range(0, source.values.size, CHUNK):
            values = _chunk(source, start).floats()
            hits = test(values)
            if not hits.any():
                continue
            for array, counts in filters:
                hits = hits & counts(_chunk(array, start).floats())
            if hits.any():
                return start + int(hits.argmax()), float(values[hits.argmax()])
        return None

    def check(self, source: Input, domain: Domain) -> None:
        if source.mask is None:
            lowest, highest = scans.ends_of(np.asarray(source.values))
            if lowest >= domain.lowest and highest <= domain.highest:
                return
        if found := self.first(source, outside(domain)):
            raise bad_value(source, found, domain.description)

    def check_sums(self, source: Input) -> None:
        """Of rows whose entries are probabilities."""
        sums = of_each_row(source, lambda rows: rows.sum(axis=-1))
        if found := self.first(sums, lambda x: np.abs(x - 1) > SUM_SLACK):
            raise bad_sum(source, *found)


def unmasked(source: Input) -> Input:
    """For an argument that has no way to leave a value out."""
    if source.mask is None:
        return source
    if source.mask.any():
        Search().check(source._replace(values=np.broadcast_to(0, source.shape)), NUMBER)
    return source._replace(mask=None)


def of_each_row(source: Input, summarise: Callable[[Array], Array]) -> Input:
    """One number for each row. `summarise` reduces the last axis of some rows."""
    rows = source.viewed(np.atleast_2d)
    summary = np.empty(rows.shape[:-1])
    step = max(1, CHUNK // rows.shape[-1])
    for outer in np.ndindex(rows.shape[:-2]):
        for start in range(0, rows.shape[-2], step):
            piece = (*outer, slice(start, start + step))
            with np.errstate(all="ignore"):
                summary[piece] = summarise(rows.part(piece).floats())
    return Input(source.name, summary.reshape(source.shape[:-1]))


def outside(domain: Domain) -> Test:
    return lambda x: ~((x >= domain.lowest) & (x <= domain.highest))


def describe(source: Input, found: Found) -> str:
    index, value = found
    if source.mask is not None and source.mask.flat[index]:
        text = "masked"
    elif source.values.dtype.kind in "iu":
        text = str(source.values.flat[index])
    else:
        is_single = source.values.itemsize <= 4
        text = "NaN" if math.isnan(value) else str(np.float32(value) if is_single else value)
    return f"{source.place(index)} is {text}"


def bad_value(source: Input, found: Found, requirement: str) -> ValueError:
    return ValueError(f"{describe(source, found)}, but must be {requirement}")


def bad_sum(source: Input, row: int, total: float) -> ValueError:
    return ValueError(
        f"{source.place(row, source.shape[:-1])} adds up to {total:.6g}, but must be a "
        "distribution: probabilities of the classes, on the last axis, that add up to 1"
    )


def mean_of_nothing(cause: str = "no row has a weight above 0") -> ValueError:
    return ValueError(f"cannot take the mean of nothing: {cause}")


def check_rows(name: str, rows: int, other: str, expected: int) -> None:
    if rows != expected:
        raise ValueError(f"{name} has {rows} rows but {other} has {expected}")
