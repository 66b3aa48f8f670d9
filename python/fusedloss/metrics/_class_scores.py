"""Runs a kernel on labels that may need numbering first, in bounded memory."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from fusedloss._inputs import Array
from fusedloss._inputs.arrays import Input
from fusedloss._inputs.errors import CHUNK, Search
from fusedloss._inputs.weights import largest_weight
from fusedloss._native.call import Fused
from fusedloss._native.kernels import average
from fusedloss.metrics import _labels

_BLOCK = 1 << 17


def check_weights(weight: Array | None) -> None:
    if weight is not None:
        largest_weight(Input("sample_weight", weight))


def by_blocks(
    mean_of: Callable[[slice], float], count: int, weight: Array | None, normalize: bool
) -> float:
    """The weighted mean, or sum, from the weighted means of blocks of rows."""
    if weight is None and count <= _BLOCK:
        return mean_of(slice(count)) * (1 if normalize else count)
    check_weights(weight)
    shares, means = [], []
    for start in range(0, count, _BLOCK):
        rows = slice(start, min(start + _BLOCK, count))
        share = (rows.stop - start) / count * (1 if weight is None else average(weight[rows]))
        if share > 0:
            shares.append(share)
            means.append(mean_of(rows))
    total = math.fsum(shares)
    mean = math.fsum(share / total * mean for share, mean in zip(shares, means, strict=True))
    return mean if normalize else mean * total * count


class ClassScore:
    """A loss of labelled samples. `classes` are in the codes' order, or None for indicators."""

    def __init__(
        self,
        loss: Fused,
        y: Input,
        classes: Sequence[Any] | None,
        z: Input,
        weight: Array | None,
    ) -> None:
        self._loss, self._y, self._classes, self._z, self._weight = loss, y, classes, z, weight
        self.largest_sum_gap = 0.0

    def total(self, normalize: bool = True) -> float:
        y, classes, z, weight = self._y, self._classes, self._z.values, self._weight
        try:
            if classes is None or _labels.are_codes(y, classes, z.ndim == 1):
                value = self._run(y.values, z, weight, "mean" if normalize else "sum")
                if value == 0 and not normalize:
                    check_weights(weight)
                return value

            def mean_of(rows: slice) -> float:
                codes = _labels.encode(y.values[rows], classes)
                return self._run(codes, z[rows], None if weight is None else weight[rows], "mean")

            return by_blocks(mean_of, len(z), weight, normalize)
        except ValueError as error:
            of_the_kernel = error
        self._explain()
        raise of_the_kernel

    def _run(self, y: Array, z: Array, weight: Array | None, reduction: str) -> float:
        result = self._loss._evaluate(0, y, z, weight, reduction, None)
        value, gap = result if isinstance(result, tuple) else (result, 0.0)
        self.largest_sum_gap = max(self.largest_sum_gap, gap)
        return float(value)

    def _explain(self) -> None:
        """Raise in the caller's terms: its argument names, its labels and its row numbers."""
        check_weights(self._weight)
        y, classes, weight = self._y, self._classes, self._weight
        for start in range(0, len(y.values), CHUNK) if classes else []:
            unknown = _labels.encode(y.values[start : start + CHUNK], classes or ()) < 0
            if unknown.any():
                known = show(classes or ())
                raise _labels.item_error(
                    y,
                    start + int(unknown.argmax()),
                    f"one of the classes that {self._z.name} covers, {known}",
                )
        Search.of_weighted(weight).check(self._z, self._loss._traits.family.predictions)


def show(classes: Sequence[Any]) -> str:
    shown = [repr(label) for label in classes[:10] if label is not None]
    return f"[{', '.join(shown)}{', ...' * (len(classes) > 10)}]"
