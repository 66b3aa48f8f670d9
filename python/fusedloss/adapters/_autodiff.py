"""What the adapters for automatic differentiation share."""

import functools
import json
from typing import Any

import numpy as np

from fusedloss._inputs import Array
from fusedloss._inputs.arrays import as_input
from fusedloss._inputs.errors import unmasked
from fusedloss._loss.arguments import read_arguments
from fusedloss._native.call import Fused
from fusedloss.losses import CATALOGUE


def text_of(loss: Fused) -> str:
    """A graph can hold only text, and may outlive the loss, so this says all of it."""
    return json.dumps([loss._definition.__name__, *loss._parameters.values()])


@functools.lru_cache(8)
def loss_of(text: str) -> Fused:
    name, *parameters = json.loads(text)
    return CATALOGUE[name](*parameters)


def check_order(loss: Fused, order: int) -> None:
    """The kernels give the Hessian's diagonal, which for a sum over elements is all of it."""
    is_diagonal = not (loss._traits.classes or loss._traits.of_mean)
    if order > (2 if is_diagonal else 1):
        limit = (
            "two derivatives"
            if is_diagonal
            else "one derivative, since its Hessian is not diagonal"
        )
        raise NotImplementedError(f"the wrapper of {loss!r} has only {limit}")


def constant_arguments(loss: Fused) -> NotImplementedError:
    return NotImplementedError(
        f"{loss!r} has derivatives only with respect to y_pred, not y_true or sample_weight"
    )


def moves_axis(axis: int, rank: int) -> bool:
    """Whether the classes or levels have to be moved to the last axis."""
    if axis == -1:
        return False
    if not -rank <= axis < rank:
        raise ValueError(f"axis is {axis}, but y_pred has {rank} axes")
    return axis != rank - 1


def numbers_of(name: str, given: Any) -> Array:
    """Of an argument that is not an array of the host's, which would drop masks and nulls."""
    return given if type(given) is np.ndarray else unmasked(as_input(name, given)).values


def derivatives(
    loss: Fused, reduction: str, order: int, z: Any, y: Any, weight: Any, out: Any = None
) -> list[Any]:
    """The value and `order` derivatives. NaN scores give NaN where they count, and do not raise."""
    try:
        results = loss._evaluate(order, y, z, weight, reduction, out)
        return list(results) if order else [results]
    except ValueError:
        scores: Array = as_input("y_pred", z).floats()
        is_nan: Any = np.isnan(scores)
        if not is_nan.any():
            raise
    # Every loss takes a score of one half, and every multiclass one a row of equal shares.
    if form := loss._traits.classes:
        is_nan = is_nan.any(axis=-1)
        scores = np.where(is_nan[..., None], 1 / scores.shape[-1], scores)
    else:
        scores = np.where(is_nan, 0.5, scores)
    results = derivatives(loss, reduction, order, scores, y, weight)
    call = read_arguments(loss, 0, y, scores, weight, reduction, None)
    if call.weight is not None:
        is_nan &= call.weight.spread(call.loss_shape).floats() > 0
    if form and not call.has_distributions:
        is_nan &= call.targets.floats() != form.ignore_index
    for k, result in enumerate(results):
        if np.ndim(result) == 0 or loss._traits.of_mean:
            results[k] = result * np.nan
        else:
            result[is_nan] = np.nan
    return results
