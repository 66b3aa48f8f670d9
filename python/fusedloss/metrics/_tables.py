"""The shapes that scikit-learn's metrics take: one row for each sample."""

from typing import Any

import numpy as np

from fusedloss._definitions import domains
from fusedloss._definitions.base import Array
from fusedloss._faults import Search
from fusedloss._inputs import Input, as_input


class WrongTypeError(TypeError, ValueError):
    """A ValueError too, since that is what callers of scikit-learn catch."""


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
    if source.mask is not None:
        if source.mask.any():
            Search().check(source._replace(values=np.broadcast_to(0, shape)), domains.NUMBER)
        source = source._replace(mask=None)
    return source.part(np.s_[:, 0]) if shape[1:] == (1,) else source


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
    weight = numbers("sample_weight", sample_weight)
    check_lengths(y, weight)
    if weight.values.ndim > 1:
        raise ValueError(
            f"sample_weight must have one weight for each sample, not shape {weight.shape}"
        )
    return weight.values


def check_flag(name: str, value: Any) -> None:
    if not isinstance(value, bool | np.bool_):
        raise WrongTypeError(f"{name} must be True or False, not {value!r}")
