"""What every loss is: an immutable set of parameters, with traits and three call forms."""

from __future__ import annotations

import abc
import functools
from collections.abc import Callable
from typing import Any, Literal, overload

from numpy.typing import ArrayLike

from fusedloss._inputs import Array
from fusedloss._inputs.arrays import Input
from fusedloss._inputs.domains import Domain
from fusedloss._loss.constants import best_constant
from fusedloss._loss.links import Link
from fusedloss._loss.traits import Curvature, Traits
from fusedloss._loss.values import Parameterised

Reduction = Literal["mean", "sum", "none"]
Total = Literal["mean", "sum"]
# Keeps a curvature positive in float32 too.
LEAST_CURVATURE = 2.0**-100


class Loss(Parameterised, abc.ABC):
    """The base class of all losses.

    Every call form takes these keywords:

    sample_weight
        Finite weights >= 0, shaped like a leading part of the array of losses. A weight of 0 leaves
        its element out wholly.
    reduction
        "mean" returns sum(w l) / sum(w), "sum" returns sum(w l), and "none" the array w l.
        Derivatives are those of what is returned.
    out
        A float32 or float64 array to hold the gradient, or a pair for gradient and Hessian. It may
        be `y_pred` itself.
    """

    _FORMULA_METHODS = (
        *("__call__", "value_and_grad", "value_grad_hess", "grad_and_curvature"),
        *("best_constant", "inverse_link", "_evaluate", "_terms"),
    )

    @property
    @abc.abstractmethod
    def _traits(self) -> Traits: ...

    @property
    def _definition(self) -> type[Any]:
        """Its class in the catalogue."""
        return next(c for c in type(self).__mro__ if c.__module__ == "fusedloss.losses")

    @property
    def _averaged(self) -> Any:
        """The loss whose weighted mean makes the cost, without any weights of its own."""
        traits = self._traits
        if traits.of_mean:
            return traits.of_mean.inner
        return (traits.classes and traits.classes.unweighted) or self

    @functools.cached_property
    def _well_width(self) -> float:
        """Of a residual loss that is not convex: about where its pull starts to fade."""
        hessian = self._evaluate(2, [0.0], [0.0], None, "sum", None)[2][0]
        return float(min(max(hessian, 1e-200), 1e200) ** -0.5)

    def __init__(self) -> None:
        self._define()

    @overload
    def __call__(
        self,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        reduction: Total = "mean",
    ) -> float: ...
    @overload
    def __call__(
        self,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        reduction: Literal["none"],
        out: Array | None = None,
    ) -> Array: ...
    def __call__(
        self,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        reduction: Reduction = "mean",
        out: Array | None = None,
    ) -> Any:
        """The loss. With `reduction="none"`, `out` may name the array that holds it."""
        return self._run(0, y_true, y_pred, sample_weight, reduction, out, self)

    def value_and_grad(
        self,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        reduction: Reduction = "mean",
        out: Array | None = None,
    ) -> tuple[Any, Array]:
        """The loss and its gradient with respect to `y_pred`."""
        return self._run(1, y_true, y_pred, sample_weight, reduction, out, self)  # type: ignore[no-any-return]

    def value_grad_hess(
        self,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        reduction: Reduction = "mean",
        out: tuple[Array, Array] | None = None,
    ) -> tuple[Any, Array, Array]:
        """The loss, its gradient and the exact diagonal of its Hessian."""
        return self._run(2, y_true, y_pred, sample_weight, reduction, out, self)  # type: ignore[no-any-return]

    def grad_and_curvature(
        self,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        out: tuple[Array, Array] | None = None,
    ) -> tuple[Array, Array]:
        """The gradient of the weighted sum, and a positive curvature for Newton boosting.

        The curvature is not the Hessian, which may be 0 or negative. The manual lists each one.
        """
        return self._boosting._evaluate(2, y_true, y_pred, sample_weight, "sum", out)[1:]  # type: ignore[no-any-return]

    def _curvature(self) -> Curvature:
        curvature, takes = self._traits.curvature, self._traits.family.takes
        if isinstance(curvature, Curvature):
            return curvature
        problem = "cannot be boosted:" if takes == "raw scores" else f"takes {takes}, but"
        raise ValueError(f"{self!r} {problem} {curvature}")

    @functools.cached_property
    def _boosting(self) -> Loss:
        self._curvature()
        return self._curved()

    @abc.abstractmethod
    def _curved(self) -> Loss:
        """A copy whose Hessian is the curvature."""

    def _copy(self, **attributes: Any) -> Loss:
        copy = object.__new__(type(self))
        vars(copy).update(vars(self), **attributes)
        return copy

    def best_constant(
        self,
        y_true: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> Any:
        """The c for which `offset + c` has the lowest cost: an array for several classes or levels.

        Of a finite interval that ties it is the midpoint, and of a half-line the end. It is
        infinite where the cost only approaches its lowest value.
        """
        return best_constant(self, y_true, sample_weight, offset)

    def inverse_link(self, y_pred: ArrayLike) -> Array:
        """Raw scores as the means or probabilities that they stand for."""
        return self._inverse_link(y_pred)

    @functools.cached_property
    def _inverse_link(self) -> Callable[[object], Array]:
        return self._linker(self._link())

    def _link(self) -> Link:
        if (link := self._traits.link) is None:
            raise ValueError(
                f"{self!r} has no inverse link: its scores rank classes, but imply no probability"
            )
        return link

    @abc.abstractmethod
    def _linker(self, link: Link) -> Callable[[object], Array]: ...

    @abc.abstractmethod
    def _mean_within(self, y: Input, weight: Input | None, domain: Domain) -> float | None:
        """The mean target, if one quick pass can give it and show that all are in the domain."""

    def _run(self, *arguments: Any) -> Any:
        """Takes those of `_evaluate` and the loss, so that a kernel can stand in its place."""
        return self._evaluate(*arguments[:-1])

    @abc.abstractmethod
    def _evaluate(
        self, order: int, y: object, z: object, weight: object, reduction: str, out: object
    ) -> Any:
        """The value, followed in a tuple by `order` derivatives if there are any."""
