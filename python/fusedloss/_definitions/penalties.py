"""Penalties on the coefficients of a model, for the kernels and the reference alike."""

import abc
from typing import Any

from numpy.typing import ArrayLike

from fusedloss._definitions import domains
from fusedloss._definitions.base import Array, Parameterised
from fusedloss._faults import Search
from fusedloss._inputs import Input, as_input


class Penalty(Parameterised, abc.ABC):
    """The base class of the penalties, which cover every element of the array they are given."""

    strength: float
    l1_ratio: float

    def __call__(self, w: ArrayLike) -> float:
        return self._evaluate(0, _coefficients(w))  # type: ignore[no-any-return]

    def value_and_grad(self, w: ArrayLike) -> tuple[float, Array]:
        """The gradient of the L1 part is 0 at 0."""
        return self._evaluate(1, _coefficients(w))  # type: ignore[no-any-return]

    def prox(self, w: ArrayLike, step: float = 1.0) -> Array:
        """The u that minimises step x penalty(u) + |u - w|^2 / 2. It has exact zeros under L1."""
        step = domains.NON_NEGATIVE.parameter("step", step)
        return self._shrink(_coefficients(w), step * self._l1, step * self._l2)

    # These take float64, and check that it is finite.
    @abc.abstractmethod
    def _evaluate(self, order: int, w: Array) -> Any:
        """The value, and for order 1 the gradient too."""

    @abc.abstractmethod
    def _shrink(self, w: Array, l1: float, l2: float) -> Array: ...

    @property
    def _l1(self) -> float:
        return self.strength * self.l1_ratio

    @property
    def _l2(self) -> float:
        return self.strength * (1 - self.l1_ratio)

    def _with_strength(self, strength: float) -> "Penalty":
        return type(self)(**{**self._parameters, "strength": strength})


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


def check_coefficients(w: Array) -> None:
    Search().check(Input("w", w), domains.FINITE)


def _coefficients(w: object) -> Array:
    source = as_input("w", w)
    if source.mask is not None:
        Search().check(source, domains.FINITE)
    return source.floats()
