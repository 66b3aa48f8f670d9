"""The zero-one loss, which compares labels of any type. Pickles name this module."""

import contextlib
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fusedloss._inputs import Array
from fusedloss._inputs.arrays import Input
from fusedloss._inputs.domains import Domain
from fusedloss._inputs.errors import CHUNK
from fusedloss._native import core
from fusedloss._native.kernels import average, kernel_of
from fusedloss.metrics import _labels, _tables
from fusedloss.metrics._class_scores import by_blocks, check_weights

# No value is in its domain, so it refuses whatever its quick test does not trust.
_MISMATCH = kernel_of("Mismatch", domain=Domain(1, 0, ""))


class _Column:
    """Labels or rows of indicators, dense or sparse, handed out in checked chunks."""

    def __init__(self, name: str, given: Any) -> None:
        self._sparse = given.tocsr() if hasattr(given, "tocsr") else None
        if self._sparse is not None:
            if given.ndim != 2 or given.shape[1] < 2:
                raise TypeError(f"{name} may be sparse only as a table of class indicators")
            given = np.broadcast_to(0, given.shape)
        self.source = _labels.as_labels(name, given)
        self._first = self.source.values.flat[0]
        self.kind = _labels.kind_of(self._first)

    def chunk(self, rows: slice) -> Array:
        chunk: Array = (
            self.source.values[rows] if self._sparse is None else self._sparse[rows].toarray()
        )
        if chunk.dtype.kind == "O":
            found = {self._first} if rows.start else set()
            _labels.add_distinct(found, chunk, self.source, rows.start * chunk[0:1].size)
        if chunk.ndim > 1:
            self._check((chunk == 0) | (chunk == 1), chunk, rows, _labels.AN_INDICATOR)
        elif chunk.dtype.kind == "f":
            with np.errstate(invalid="ignore"):
                self._check(
                    chunk - np.floor(chunk) == 0,
                    chunk,
                    rows,
                    _labels.A_LABEL,
                )
        return chunk

    def _check(self, is_sound: Array, chunk: Array, rows: slice, requirement: str) -> None:
        if not is_sound.all():
            index = int(is_sound.argmin())
            shown = Input(self.source.name, np.broadcast_to(chunk.flat[index], self.source.shape))
            raise _labels.item_error(shown, rows.start * chunk[0:1].size + index, requirement)


def _suits_kernel(y: Array, z: Array, weight: Array | None) -> bool:
    """NumPy compares bare integers faster. Against float32 labels the kernel rounds its weights."""
    types = y.dtype.char + z.dtype.char
    if y.ndim > 1 or "g" in types or not {y.dtype.kind, z.dtype.kind} <= set("biuf"):
        return False
    return "f" in (y.dtype.kind, z.dtype.kind) if weight is None else types[1] not in "ef"


def zero_one_loss(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    normalize: bool = True,
    sample_weight: ArrayLike | None = None,
) -> float:
    """The share of samples whose predicted label is wrong, or their number without `normalize`.

    With tables of class indicators, a sample is wrong unless its whole row is right.
    """
    _tables.check_flag("normalize", normalize)
    y, z = _Column("y_true", y_true), _Column("y_pred", y_pred)
    shape = y.source.shape
    if shape != z.source.shape:
        _tables.check_lengths(y.source, z.source)
        raise ValueError(f"y_true has shape {shape} but y_pred has shape {z.source.shape}")
    if y.kind is not z.kind:
        for column in (y, z):
            column.chunk(slice(0, 1))  # a missing first label is the better thing to report
        raise ValueError("y_true and y_pred mix kinds of labels, such as strings and numbers")
    weight = _tables.weights(sample_weight, y.source)
    if _suits_kernel(y.source.values, z.source.values, weight):
        with contextlib.suppress(core.InvalidInput):
            reduction = "mean" if normalize else "sum"
            value = _MISMATCH(0, y.source.values, z.source.values, weight, reduction, None, None)
            if value == 0:
                check_weights(weight)
            return float(value)
    step = CHUNK if len(shape) == 1 else max(1, CHUNK // shape[1])

    def mismatches(start: int, stop: int) -> Array:
        rows = slice(start, min(start + step, stop))
        differs: Array = y.chunk(rows) != z.chunk(rows)
        return differs if differs.ndim == 1 else np.asarray(differs.any(axis=1))

    if weight is None:
        wrong = sum(
            np.count_nonzero(mismatches(start, shape[0])) for start in range(0, shape[0], step)
        )
        return float(wrong / shape[0] if normalize else wrong)

    def mean_of(rows: slice) -> float:
        pieces = [mismatches(start, rows.stop) for start in range(rows.start, rows.stop, step)]
        return average(np.concatenate(pieces), weight[rows])

    return by_blocks(mean_of, shape[0], weight, normalize)
