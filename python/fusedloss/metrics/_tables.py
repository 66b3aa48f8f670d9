"""The shapes that scikit-learn's metrics take: one row for each sample."""

from typing import Any

import numpy as np

from fusedloss._inputs import Array
from fusedloss._inputs.arrays import Input, as_input
from fusedloss._inputs.errors import WrongTypeError, unmasked
from fusedloss._inputs.weights import row_weights


def as_table(source: Input) -> Input:
    """A matrix of several columns, or else a vector. A masked value is refused, as NaN is."""
    shape = source.values.shape
    if not shape:
        raise WrongTypeError(
            f"{source.name} must be an array with a row for each sample, not {source.values}"
        )
    if len(shape) > 2 or 0 in shape:
        raise ValueError(
            f"{source.name} has shape {shape}, but needs 1 or 2 axes and at least one sample"
        )
    source = source if source.mask is None else unmasked(source)
    return source.as_column() if shape[1:] == (1,) else source


def numbers(name: str, given: object) -> Input:
    try:
        return as_table(as_input(name, given))
    except TypeError as error:
        raise WrongTypeError(*error.args) from None


def check_lengths(y: Input, other: Input) -> None:
    if len(y.values) != len(other.values):
        raise ValueError(
            f"{y.name} and {other.name} have inconsistent numbers of samples: "
            f"{len(y.values)} and {len(other.values)}"
        )


def weights(sample_weight: object, y: Input) -> Array | None:
    if sample_weight is None:
        return None
    try:
        weight = row_weights(sample_weight, len(y.values))
    except TypeError as error:
        raise WrongTypeError(*error.args) from None
    assert weight
    return unmasked(weight).values


def check_flag(name: str, value: Any) -> None:
    if not isinstance(value, bool | np.bool_):
        raise WrongTypeError(f"{name} must be True or False, not {value!r}")
