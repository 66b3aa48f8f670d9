"""Weights, reductions and result types, written once for every reference loss."""

import abc
import itertools
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import numpy as np

from fusedloss._inputs import Array
from fusedloss._inputs.arrays import BFLOAT16, Input
from fusedloss._inputs.domains import Domain
from fusedloss._loss import faults
from fusedloss._loss.arguments import Arguments, read_arguments
from fusedloss._loss.base import LEAST_CURVATURE, Loss
from fusedloss._loss.links import Link, read_scores
from fusedloss._native.call import Fused
from fusedloss.reference._curvature import curvature
from fusedloss.reference._links import linked
from fusedloss.reference._range import in_enough_range

# A formula yields the value, the gradient and the Hessian, so only those asked for are computed.
Terms = Iterator[Any]

# Stands for an infinite score in long double, so that 0 x inf and inf - inf give their limits.
with np.errstate(over="ignore"):
    INFINITE = np.ldexp(np.longdouble(1), 4000)


def scores_as(z: Array, dtype: type) -> Array:
    return z if dtype is np.float64 else np.clip(z.astype(dtype), -INFINITE, INFINITE)


def weights_of(call: Arguments) -> Array | None:
    """A weight for each loss, or None if all are 1."""
    mask = call.targets.mask
    weight = None if call.weight is None else call.weight.spread(call.loss_shape).floats()
    if mask is None:
        return weight
    is_masked = Input("y_true", mask).spread(call.loss_shape).values
    return np.where(is_masked, 0.0, 1.0 if weight is None else weight)


def _total(terms: Array) -> Any:
    """Short sums, added up in long double so that the error does not grow with the length."""
    flat = terms.ravel("K")
    starts = np.arange(0, flat.size, 32)
    total = np.add.reduceat(flat, starts).sum(dtype=np.longdouble) if flat.size else 0
    return np.asarray(total).astype(flat.dtype)[()]


def reduce(terms: list[Array], weight: Array | None, reduction: str) -> list[Any]:
    """Weigh and reduce the losses, and scale their derivatives to match."""
    value, *derivatives = terms
    total_weight = value.size if weight is None else _total(weight)
    if weight is not None:
        value = weight * value
        class_axes = (..., *[None] * (terms[-1].ndim - weight.ndim))
        derivatives = [weight[class_axes] * derivative for derivative in derivatives]
    if reduction == "mean":
        return [term / total_weight for term in (_total(value), *derivatives)]
    return [_total(value) if reduction == "sum" else value, *derivatives]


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
                # A formula may give one array as both value and Hessian.
                results[i] = (np.array if i == 2 else np.asarray)(result, dtype=dtypes[i])
    if reduction != "none":
        results[0] = float(results[0])
    return results[0] if len(results) == 1 else tuple(results)


class Reference(Fused):
    """Comes before a loss of the catalogue, and keeps all of it but the kernels."""

    # Set where a power magnifies float64's rounding beyond the accuracy bound.
    _needs_long_double: ClassVar[bool] = False

    @abc.abstractmethod
    def _terms(self, y: Array, z: Array) -> Terms:
        """For a multiclass loss, of rows of target distributions and of scores."""

    @abc.abstractmethod
    def _results(self, order: int, call: Arguments, reduction: str) -> list[Any]: ...

    def _define(self, **parameters: Any) -> None:
        Loss._define(self, **parameters)

    def _curved(self, _: object = None) -> Loss:
        def terms(y: Array, z: Array) -> Terms:
            value, grad, hess = self._terms(y, z)
            bend = curvature(self._curvature(), y, z, grad, hess)
            yield from (value, grad, np.maximum(bend, LEAST_CURVATURE))

        return self._copy(_terms=terms)

    def _linker(self, link: Link) -> Callable[[object], Array]:
        return lambda y_pred: linked(link, read_scores(link, y_pred))

    def _mean_within(self, y: Input, weight: Input | None, domain: Domain) -> None:
        return None

    def _evaluate(
        self, order: int, y: object, z: object, weight: object, reduction: str, out: object
    ) -> Any:
        call = read_arguments(self, order, y, z, weight, reduction, out)
        faults.check_call(self._traits, call)
        results = self._results(order, call, reduction)
        return deliver(results, call, self._traits.has_labels, reduction, out)


class PointwiseReference(Reference):
    def _reduce(self, terms: list[Array], weight: Array | None, reduction: str) -> list[Any]:
        return reduce(terms, weight, reduction)

    def _results(self, order: int, call: Arguments, reduction: str) -> list[Any]:
        y, z = call.targets.spread(call.loss_shape).floats(), call.z.floats()
        weight = weights_of(call)
        if reduction == "mean" and (z.size == 0 or (weight is not None and not weight.any())):
            raise faults.mean_of_nothing(self._traits, call)
        if weight is not None:
            # Every formula is finite at y = z = 1.
            y, z = np.where(weight > 0, y, 1.0), np.where(weight > 0, z, 1.0)

        def compute(dtype: type) -> list[Any]:
            terms = self._terms(y.astype(dtype, copy=False), scores_as(z, dtype))
            arrays: list[Array] = [
                np.asarray(term, dtype) for term in itertools.islice(terms, order + 1)
            ]
            return self._reduce(arrays, None if weight is None else weight.astype(dtype), reduction)

        return in_enough_range(compute, self._needs_long_double or bool(np.isinf(z).any()))


class MulticlassReference(Reference):
    def _results(self, order: int, call: Arguments, reduction: str) -> list[Any]:
        form = self._traits.classes
        assert form
        t, z = call.targets._replace(mask=None).floats(), call.z.floats()
        weight, classes = weights_of(call), np.arange(z.shape[-1])
        if not call.has_distributions:
            if form.ignore_index is not None:
                weight = np.where(t == form.ignore_index, 0.0, 1.0 if weight is None else weight)
            t = t[..., None] == classes
        if weight is not None:
            # Every formula is finite where target and score are both the first class's one-hot row.
            t, z = (np.where(weight[..., None] > 0, array, classes == 0) for array in (t, z))

        def compute(dtype: type) -> list[Any]:
            targets = scores_as(t.astype(dtype, order="C"), dtype)
            weights: Array | None = None if weight is None else weight.astype(dtype)
            if form.class_weight is not None:
                weights = (targets * form.class_weight).sum(axis=-1) * (
                    1 if weights is None else weights
                )
            if reduction == "mean" and (z.size == 0 or (weights is not None and not weights.any())):
                raise faults.mean_of_nothing(self._traits, call)
            terms = self._terms(targets, scores_as(np.ascontiguousarray(z), dtype))
            arrays: list[Array] = [
                np.asarray(term, dtype) for term in itertools.islice(terms, order + 1)
            ]
            if weights is not None:  # a class weight of 0 leaves out even an infinite loss
                counts = [weights > 0, *[weights[..., None] > 0] * order]
                arrays = [np.where(*pair, 0) for pair in zip(counts, arrays, strict=True)]
            return reduce(arrays, weights, reduction)

        return in_enough_range(compute, self._needs_long_double or bool(np.isinf(z).any()))
