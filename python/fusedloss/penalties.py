"""Penalties on the coefficients of a model. Pickles name this module."""

import math

import numpy as np
from numpy.typing import ArrayLike

from fusedloss._definitions import domains
from fusedloss._definitions.base import Array, Parameterised
from fusedloss._faults import Search
from fusedloss._inputs import as_input


class Penalty(Parameterised):
    """The base class of the penalties, which cover every element of the array they are given."""

    strength: float
    l1_ratio: float

    def __call__(self, w: ArrayLike) -> float:
        return self._value(_coefficients(w))

    def value_and_grad(self, w: ArrayLike) -> tuple[float, Array]:
        """The gradient of the L1 part is 0 at 0."""
        coefficients = _coefficients(w)
        return self._value(coefficients), self._gradient(coefficients)

    def prox(self, w: ArrayLike, step: float = 1.0) -> Array:
        """The u that minimises step x penalty(u) + |u - w|^2 / 2. It has exact zeros under L1."""
        step, coefficients = domains.NON_NEGATIVE.parameter("step", step), _coefficients(w)
        shrunk: Array = coefficients - coefficients.clip(-step * self._l1, step * self._l1)
        shrunk /= 1 + step * self._l2
        return shrunk

    @property
    def _l1(self) -> float:
        return self.strength * self.l1_ratio

    @property
    def _l2(self) -> float:
        return self.strength * (1 - self.l1_ratio)

    def _with_strength(self, strength: float) -> "Penalty":
        return type(self)(**{**self._parameters, "strength": strength})

    def _value(self, w: Array) -> float:
        value, flat = 0.0, w.ravel("K")
        if l2 := self._l2:
            squares = _sum_of_squares(flat)
            value = l2 / 2 * squares
            if not 1e-250 < squares < math.inf and flat.any():
                with np.errstate(all="ignore"):
                    value = float(np.square(flat * math.sqrt(l2 / 2)).sum())
        if l1 := self._l1:
            value += float((l1 * np.abs(flat)).sum())
        return value

    def _gradient(self, w: Array) -> Array:
        gradient = self._l2 * w
        if self._l1:
            gradient += self._l1 * np.sign(w)
        return gradient


class L2(Penalty):
    """strength |w|^2 / 2: the ridge penalty."""

    l1_ratio = 0.0

    def __init__(self, strength: float) -> None:
        self._define(strength=domains.NON_NEGATIVE.parameter("strength", strength))


class L1(Penalty):
    """strength |w|_1: the lasso penalty."""

    l1_ratio = 1.0

    def __init__(self, strength: float) -> None:
        self._define(strength=domains.NON_NEGATIVE.parameter("strength", strength))


class ElasticNet(Penalty):
    """strength (l1_ratio |w|_1 + (1 - l1_ratio) |w|^2 / 2)."""

    def __init__(self, strength: float, l1_ratio: float = 0.5) -> None:
        self._define(
            strength=domains.NON_NEGATIVE.parameter("strength", strength),
            l1_ratio=domains.PROBABILITY.parameter("l1_ratio", l1_ratio),
        )


def _sum_of_squares(flat: Array) -> float:
    # A long product in BLAS would leave its threads spinning in the way of ours.
    return float(np.vdot(flat, flat) if len(flat) < 4096 else np.einsum("i,i", flat, flat))


def is_finite(values: Array) -> bool:
    return _sum_of_squares(values.ravel("K")) < math.inf or bool(np.isfinite(values).all())


def _coefficients(w: object) -> Array:
    source = as_input("w", w)
    values = (
        source.values
        if source.values.dtype == np.float64 and source.mask is None
        else source.floats()
    )
    if not is_finite(values):
        Search().check(source, domains.FINITE)
    return values
