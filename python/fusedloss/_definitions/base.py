"""What every loss is: an immutable set of parameters with three call forms."""

from __future__ import annotations

import abc
import functools
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NoReturn, overload

from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    from fusedloss._definitions.domains import Domain
    from fusedloss._inputs import Input

Array = NDArray[Any]
Reduction = Literal["mean", "sum", "none"]
Total = Literal["mean", "sum"]
# Keeps a curvature positive in float32 too.
LEAST_CURVATURE = 2.0**-100


class Parameterised:
    """An immutable value that is known by its class and its parameters."""

    _parameters: dict[str, Any]

    def __init_subclass__(cls) -> None:
        cls.__doc__ = cls.__doc__ or cls.__mro__[1].__doc__

    def _define(self, **parameters: Any) -> None:
        """Set the checked parameters, in the order that the constructor takes them."""
        for name, value in {**parameters, "_parameters": parameters}.items():
            object.__setattr__(self, name, value)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"{type(self).__name__} is immutable; build a new one")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"{type(self).__name__} is immutable; build a new one")

    def __reduce__(self) -> tuple[type[Parameterised], tuple[Any, ...]]:
        return type(self), tuple(self._parameters.values())

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Parameterised):
            return NotImplemented
        return type(self) is type(other) and self._parameters == other._parameters

    def __hash__(self) -> int:
        return hash(self.__reduce__())

    def __repr__(self) -> str:
        parameters = ", ".join(f"{name}={value!r}" for name, value in self._parameters.items())
        return f"{type(self).__name__}({parameters})"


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

    _takes: ClassVar[str] = "raw scores"
    _why_no_curvature: ClassVar[str] = ""
    _reductions: ClassVar[tuple[str, ...]] = ("mean", "sum", "none")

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
        return self._evaluate(0, y_true, y_pred, sample_weight, reduction, out)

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
        return self._evaluate(1, y_true, y_pred, sample_weight, reduction, out)  # type: ignore[no-any-return]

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
        return self._evaluate(2, y_true, y_pred, sample_weight, reduction, out)  # type: ignore[no-any-return]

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

    @functools.cached_property
    def _boosting(self) -> Loss:
        if self._takes != "raw scores":
            raise ValueError(f"{self!r} takes {self._takes}, but boosting adds up raw scores")
        if self._why_no_curvature:
            raise ValueError(f"{self!r} cannot be boosted: {self._why_no_curvature}")
        return self._curved()

    @abc.abstractmethod
    def _curved(self) -> Loss:
        """A twin whose Hessian is the curvature."""

    def _twin(self, **attributes: Any) -> Any:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), **attributes)
        return twin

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
        from fusedloss._definitions.constants import best_constant  # which imports the losses

        return best_constant(self, y_true, sample_weight, offset)

    def inverse_link(self, y_pred: ArrayLike) -> Array:
        """Raw scores as the means or probabilities that they stand for."""
        from fusedloss._definitions.links import apply_link  # which imports the losses

        return apply_link(self, y_pred)

    @abc.abstractmethod
    def _linked(self, link: str, z: Input) -> Array:
        """Apply one of the functions that `links.link_of` names."""

    def _mean_within(self, y: Input, sample_weight: object, domain: Domain) -> float | None:
        """The mean target, if one quick pass can give it and show that all are in the domain."""
        return None

    @abc.abstractmethod
    def _evaluate(
        self,
        order: int,
        y_true: object,
        y_pred: object,
        sample_weight: object,
        reduction: str,
        out: object,
    ) -> Any:
        """The value, followed in a tuple by `order` derivatives if there are any."""
