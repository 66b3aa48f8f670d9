"""What every loss is: an immutable set of parameters with three call forms."""

from __future__ import annotations

import abc
from typing import Any, ClassVar, Literal, NoReturn, overload

from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Reduction = Literal["mean", "sum", "none"]
Total = Literal["mean", "sum"]


class Parameterised:
    """An immutable value that is known by its class and its parameters."""

    _parameters: dict[str, Any]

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
        return (
            self.__reduce__() == other.__reduce__()
            if isinstance(other, Parameterised)
            else NotImplemented
        )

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
    _reductions: ClassVar[tuple[str, ...]] = ("mean", "sum", "none")

    def __init__(self) -> None:
        self._define()

    def __init_subclass__(cls) -> None:
        cls.__doc__ = cls.__doc__ or cls.__mro__[1].__doc__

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

    def inverse_link(self, y_pred: ArrayLike) -> Array:
        """Raw scores as the means or probabilities that they stand for."""
        from fusedloss._definitions.links import apply_link  # which imports the losses

        return apply_link(self, y_pred)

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
