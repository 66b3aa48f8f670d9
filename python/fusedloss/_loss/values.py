"""What losses and penalties share: they are immutable, and known by class and parameters."""

from typing import Any, ClassVar, NoReturn


def overridden(kind: type, names: tuple[str, ...]) -> list[str]:
    """Those of these methods that come from outside this package."""
    owners = {name: next((c for c in kind.__mro__ if name in vars(c)), None) for name in names}
    return [x for x, c in owners.items() if c and c.__module__.partition(".")[0] != "fusedloss"]


def own_formula_error(kind: type, methods: list[str]) -> TypeError:
    return TypeError(
        f"{kind.__name__} overrides {methods[0]}, but the kernels know only its parent's formula, "
        "so nothing else can use it"
    )


class Parameterised:
    _parameters: dict[str, Any]
    # The methods that must agree on one formula, and those of them that a subclass overrides.
    _FORMULA_METHODS: ClassVar[tuple[str, ...]] = ()
    _overrides: ClassVar[list[str]] = []

    def __init_subclass__(cls) -> None:
        cls.__doc__ = cls.__doc__ or cls.__bases__[-1].__doc__
        cls._overrides = overridden(cls, cls._FORMULA_METHODS)
        for name in cls._FORMULA_METHODS if cls._overrides else ():
            is_public = name == "__call__" or not name.startswith("_")
            if is_public and name not in cls._overrides:
                setattr(cls, name, Parameterised._refuse_own_formula)

    def _refuse_own_formula(self, *_: object, **__: object) -> None:
        if self._overrides:
            raise own_formula_error(type(self), self._overrides)

    def _define(self, **parameters: Any) -> None:
        """Set the checked parameters, in the order that the constructor takes them."""
        for name, value in {**parameters, "_parameters": parameters}.items():
            object.__setattr__(self, name, value)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"{type(self).__name__} is immutable; build a new one")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"{type(self).__name__} is immutable; build a new one")

    def __reduce__(self) -> tuple[type["Parameterised"], tuple[Any, ...]]:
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
