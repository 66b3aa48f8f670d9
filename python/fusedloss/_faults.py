"""Finds the first bad value of a call, in bounded memory, and words its error."""

import math
from collections.abc import Callable

import numpy as np

from fusedloss._arguments import Arguments
from fusedloss._definitions import domains
from fusedloss._definitions.base import Array
from fusedloss._definitions.domains import Domain
from fusedloss._definitions.pointwise import Pointwise
from fusedloss._inputs import Input

CHUNK = 1 << 15

# An index in C order, and the value there.
Found = tuple[int, float]
Test = Callable[[Array], Array]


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
    def of_call(cls, call: Arguments) -> "Search":
        filters: list[tuple[Input, Test]] = []
        if call.weight is not None:
            filters.append((call.weight, lambda weight: weight > 0))
        if (mask := call.targets().mask) is not None:
            filters.append((Input("y_true", mask), lambda is_masked: is_masked == 0))
        return cls(*filters)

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
        if found := self.first(source, outside(domain)):
            raise bad_value(source, found, domain.description)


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


def check_weights(call: Arguments) -> None:
    if call.weight is not None:
        Search().check(call.weight, domains.NON_NEGATIVE)


def mean_of_nothing(call: Arguments, other_cause: str = "") -> ValueError:
    if math.prod(call.loss_shape) == 0:
        return ValueError("cannot take the mean of nothing: y_true and y_pred are empty")
    causes = ["has a sample_weight of 0"] if call.weight is not None else []
    causes += ["is masked in y_true"] if call.y.mask is not None else []
    causes += [other_cause] if other_cause else []
    return ValueError(f"cannot take the mean of nothing: every sample {' or '.join(causes)}")


def _check_labels(search: Search, y: Input, domain: Domain) -> None:
    def is_zero_one(x: Array) -> Array:
        return (x >= 0) & (x <= 1) if domain is domains.SOFT_LABELS else (x == 0) | (x == 1)

    if found := search.first(y, lambda x: ~(is_zero_one(x) | (x == -1))):
        raise bad_value(y, found, domain.description)
    minus = search.first(y, lambda x: x == -1)
    if minus and (other := search.first(y, lambda x: np.abs(x) != 1)):
        earlier, later = sorted([minus, other])
        raise ValueError(
            f"{describe(y, later)} while {describe(y, earlier)}: "
            "code the negative class as 0 or as -1, not both"
        )


def check_pointwise(loss: Pointwise, call: Arguments, prediction: Found | None = None) -> None:
    """Raise for the first bad weight, else target, else prediction.

    A kernel may have written over the predictions, so it tells of the bad one that it met, or gives
    an index of -1.
    """
    check_weights(call)
    search = Search.of_call(call)
    if loss._has_labels:
        _check_labels(search, call.y, loss._targets)
    elif loss._levels:
        if found := search.first(call.targets().spread(call.loss_shape), outside(loss._targets)):
            row = found[0] // len(loss._levels)
            raise bad_value(call.y, (row, found[1]), loss._targets.description)
    else:
        search.check(call.y, loss._targets)
    if prediction is None:
        search.check(call.z, loss._predictions)
    elif prediction[0] >= 0:
        raise bad_value(call.z, prediction, loss._predictions.description)
