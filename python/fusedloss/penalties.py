"""Penalties on the coefficients of a model. Pickles name this module."""

import functools
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fusedloss._inputs import Array, domains
from fusedloss._inputs.arrays import Input, as_input
from fusedloss._inputs.errors import Search
from fusedloss._loss.values import Parameterised
from fusedloss._native import core
from fusedloss._native.kernels import kernel_of

__all__ = ["L1", "L2", "ElasticNet", "Penalty"]


class Penalty(Parameterised):
    """The base class of the penalties, which cover every element of the array they are given.

    `factors` multiplies the penalty of each feature, along the last axis. 0 leaves one free.
    """

    strength: float
    l1_ratio: float
    factors: tuple[float, ...] | None = None
    _FORMULA_METHODS = ("__call__", "value_and_grad", "prox", "_evaluate", "_shrink")

    def __init__(self, strength: float, factors: ArrayLike | None = None) -> None:
        self._define(
            strength=domains.NON_NEGATIVE.parameter("strength", strength), **_listed(factors)
        )

    def __call__(self, w: ArrayLike) -> float:
        return self._evaluate(0, self._coefficients(w))  # type: ignore[no-any-return]

    def value_and_grad(self, w: ArrayLike) -> tuple[float, Array]:
        """The gradient of the L1 part is 0 at 0."""
        return self._evaluate(1, self._coefficients(w))  # type: ignore[no-any-return]

    def prox(self, w: ArrayLike, step: float = 1.0) -> Array:
        """The u that minimises step x penalty(u) + |u - w|^2 / 2. It has exact zeros under L1."""
        step = domains.NON_NEGATIVE.parameter("step", step)
        return self._shrink(self._coefficients(w), step * self._l1, step * self._l2)

    def _coefficients(self, w: object) -> Array:
        if type(w) is np.ndarray and w.dtype == np.float64 and self.factors is None:
            return w
        source = as_input("w", w)
        if source.mask is not None or self.factors is not None:  # a kernel skips a factor of 0
            Search().check(source, domains.FINITE)
        self._check_width("w", (source.shape or (1,))[-1])
        return source.floats()

    def _check_width(self, name: str, columns: int) -> None:
        if self.factors is not None and len(self.factors) != columns:
            raise ValueError(
                f"the penalty has {len(self.factors)} factors, but {name} has {columns} columns"
            )

    # These take float64, and check that it is finite.
    def _evaluate(self, order: int, w: Array) -> Any:
        """The value, and for order 1 the gradient too."""
        weight = None if self._factors is None else np.broadcast_to(self._factors, w.shape)
        return _run(self._kernel, order, w, weight, "sum")

    def _shrink(self, w: Array, l1: float, l2: float) -> Array:
        if (factors := self._factors) is not None:
            return np.asarray((w - w.clip(-l1 * factors, l1 * factors)) / (1 + l2 * factors))
        return _run(kernel_of("Shrinkage", l1, l2), 0, w, None, "none")  # type: ignore[no-any-return]

    @functools.cached_property
    def _factors(self) -> Array | None:
        return None if self.factors is None else np.array(self.factors)

    @property
    def _multipliers(self) -> Any:
        return 1.0 if self._factors is None else self._factors

    @functools.cached_property
    def _kernel(self) -> "core.Kernel":
        return kernel_of("ElasticNet", self._l1, self._l2)

    @functools.cached_property
    def _l1(self) -> float:
        return self.strength * self.l1_ratio

    @functools.cached_property
    def _l2(self) -> float:
        return self.strength * (1 - self.l1_ratio)

    def _with_strength(self, strength: float) -> "Penalty":
        return type(self)(**{**self._parameters, "strength": strength})


class L2(Penalty):
    """strength |w|^2 / 2: the ridge penalty."""

    l1_ratio = 0.0


class L1(Penalty):
    """strength |w|_1: the lasso penalty."""

    l1_ratio = 1.0


class ElasticNet(Penalty):
    """strength (l1_ratio |w|_1 + (1 - l1_ratio) |w|^2 / 2)."""

    def __init__(
        self, strength: float, l1_ratio: float = 0.5, factors: ArrayLike | None = None
    ) -> None:
        self._define(
            strength=domains.NON_NEGATIVE.parameter("strength", strength),
            l1_ratio=domains.PROBABILITY.parameter("l1_ratio", l1_ratio),
            **_listed(factors),
        )


def _listed(factors: object) -> dict[str, tuple[float, ...]]:
    if factors is None:
        return {}
    return {"factors": domains.NON_NEGATIVE.parameters("factors", factors, "one for each feature")}


def _run(kernel: "core.Kernel", order: int, w: Array, weight: Array | None, reduction: str) -> Any:
    try:
        return kernel(order, w, w, weight, reduction, None, None)
    except core.InvalidInput:
        pass
    Search().check(Input("w", w), domains.FINITE)
    raise AssertionError("the kernel refused coefficients that passed every check")
