"""Weights, reductions and result types, written once for every reference loss."""

import abc
import itertools
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import numpy as np

from fusedloss import _faults
from fusedloss._arguments import Arguments, pointwise_arguments
from fusedloss._definitions import domains
from fusedloss._definitions.base import Array
from fusedloss._definitions.pointwise import Pointwise
from fusedloss._inputs import BFLOAT16

# A formula yields the value, the gradient and the Hessian, so only those asked for are computed.
Terms = Iterator[Any]

# Stands for an infinite score in long double, so that 0 x inf and inf - inf give their limits.
with np.errstate(over="ignore"):
    INFINITE = np.ldexp(np.longdouble(1), 4000)


def in_enough_range(compute: Callable[[type], list[Any]], needs_long_double: bool) -> list[Any]:
    """Compute in float64, and again in long double if any step left float64's range."""
    if not needs_long_double:
        try:
            with np.errstate(all="raise"):
                return compute(np.float64)
        except FloatingPointError:
            pass
    with np.errstate(all="ignore"):
        return compute(np.longdouble)


def scores_as(z: Array, dtype: type) -> Array:
    return z if dtype is np.float64 else np.clip(z.astype(dtype), -INFINITE, INFINITE)


def weights_of(call: Arguments, mask: Array | None) -> Array | None:
    """A weight for each loss, or None if all are 1."""
    weight = None if call.weight is None else call.weight.spread(call.loss_shape).floats()
    if mask is None:
        return weight
    return np.where(mask.reshape(call.loss_shape), 0.0, 1.0 if weight is None else weight)


def reduce(terms: list[Array], weight: Array | None, reduction: str) -> list[Any]:
    """Weigh and reduce the losses, and scale their derivatives to match."""
    value, *derivatives = terms
    total_weight = value.size if weight is None else weight.sum()
    if weight is not None:
        value = weight * value
        class_axes = (..., *[None] * (terms[-1].ndim - weight.ndim))
        derivatives = [weight[class_axes] * derivative for derivative in derivatives]
    if reduction == "mean":
        return [term / total_weight for term in (value.sum(), *derivatives)]
    return [value.sum() if reduction == "sum" else value, *derivatives]


def deliver(results: list[Any], call: Arguments, has_labels: bool, reduction: str, out: Any) -> Any:
    """Give the results the types that the interface promises, and fill `out`."""
    y, z = call.y.values.dtype, call.z.values.dtype
    z_is_single = z == BFLOAT16 or z.char in "ef"
    y_is_wide = y.char in "dg" or (y.kind in "iu" and y.itemsize >= 4 and not has_labels)
    dtypes = [np.float32 if z_is_single else np.float64] * len(results)
    dtypes[0] = np.float64 if y_is_wide or reduction != "none" else dtypes[0]
    given = out if len(results) == 3 else [out]
    first_output = len(results) - len(call.outputs)
    with np.errstate(all="ignore"):
        for i, result in enumerate(results):
            if i >= first_output:
                call.outputs[i - first_output][...] = result
                results[i] = given[i - first_output]
            else:
                results[i] = np.asarray(result, dtype=dtypes[i])
    if reduction != "none":
        results[0] = float(results[0])
    return results[0] if len(results) == 1 else tuple(results)


class PointwiseReference(Pointwise):
    # Set where a power magnifies float64's rounding beyond the accuracy bound.
    _needs_long_double: ClassVar[bool] = False

    @abc.abstractmethod
    def _terms(self, y: Array, z: Array) -> Terms: ...

    def _reduce(self, terms: list[Array], weight: Array | None, reduction: str) -> list[Any]:
        return reduce(terms, weight, reduction)

    def _evaluate(
        self,
        order: int,
        y_true: object,
        y_pred: object,
        sample_weight: object,
        reduction: str,
        out: object,
    ) -> Any:
        call = pointwise_arguments(self, order, y_true, y_pred, sample_weight, reduction, out)
        _faults.check_pointwise(self, call)
        y, z = call.y.floats().reshape(call.loss_shape), call.z.floats()
        weight = weights_of(call, call.y.mask)
        if reduction == "mean" and (z.size == 0 or (weight is not None and not weight.any())):
            raise _faults.mean_of_nothing(call)
        if weight is not None:
            # Every formula is finite at y = z = 1.
            y, z = np.where(weight > 0, y, 1.0), np.where(weight > 0, z, 1.0)

        def compute(dtype: type) -> list[Any]:
            terms = self._terms(y.astype(dtype, copy=False), scores_as(z, dtype))
            arrays: list[Array] = [
                np.asarray(term, dtype) for term in itertools.islice(terms, order + 1)
            ]
            return self._reduce(arrays, None if weight is None else weight.astype(dtype), reduction)

        results = in_enough_range(compute, self._needs_long_double or bool(np.isinf(z).any()))
        has_labels = self._targets in (domains.HARD_LABELS, domains.SOFT_LABELS)
        return deliver(results, call, has_labels, reduction, out)
