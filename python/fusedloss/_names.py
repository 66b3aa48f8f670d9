"""Losses by name, as `huber:delta=2`. Pickles name this module."""

import functools
import inspect
import re

from fusedloss._loss.base import Loss
from fusedloss._native.call import Fused
from fusedloss.losses import CATALOGUE


@functools.cache
def snake_case(name: str) -> str:
    return re.sub(r"(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", name).lower()


CLASSES = {snake_case(name): member for name, member in CATALOGUE.items()}
ALIASES = {"mse": "squared_error", "rmse": "root_mean_squared_error", "mae": "absolute_error"}

# Names that leave the scale open: the form for raw scores, and the other form with what it takes.
_BINARY = ("logistic", "binary_cross_entropy", "probabilities")
_AMBIGUOUS = {
    "poisson": ("poisson_log_link", "tweedie_deviance:power=1", "means"),
    "gamma": ("gamma_log_link", "tweedie_deviance:power=2", "means"),
    "tweedie": ("tweedie_log_link", "tweedie_deviance", "means"),
    "log_loss": _BINARY,
    "logloss": _BINARY,
    "bce": _BINARY,
    "cross_entropy": ("softmax_cross_entropy", "categorical_cross_entropy", "probabilities"),
}


def get_loss(name: str) -> Loss:
    """Build a loss from its snake_case name, such as `"mse"` or `"focal:gamma=1,alpha=0.25"`.

    Commas separate parameters, and slashes the items of a list.
    """
    if not isinstance(name, str):
        raise TypeError(f"name must be a string, not {name!r}")
    family, _, settings = (part.strip() for part in name.partition(":"))
    family = family.lower()
    if family in _AMBIGUOUS:
        raw, other, scale = _AMBIGUOUS[family]
        raise ValueError(
            f"{family!r} is ambiguous: use {raw!r} for raw scores or {other!r} for {scale}"
        )
    loss_class = CLASSES.get(ALIASES.get(family, family))
    if loss_class is None:
        raise ValueError(
            f"unknown loss {family!r}; the losses are: {', '.join([*CLASSES, *ALIASES])}"
        )

    accepted = inspect.signature(loss_class).parameters
    parameters: dict[str, object] = {}
    for setting in settings.split(",") if settings else []:
        key, _, text = (part.strip() for part in setting.partition("="))
        if key not in accepted:
            raise ValueError(
                f"{family} has no parameter {key!r}; it takes: {', '.join(accepted) or 'none'}"
            )
        if key in parameters:
            raise ValueError(f"{key} is given twice in {name!r}")
        parameters[key] = _parse(key, text)
    try:
        return loss_class(**parameters)
    except TypeError as error:
        raise ValueError(f"in {name!r}, {error}") from None


_loss_named = functools.lru_cache(256)(get_loss)


def name_of(loss: Loss) -> str:
    """The name that `get_loss` would take, without the parameters that are None."""

    def text(value: object) -> str:
        items = value if isinstance(value, tuple) else (value,)
        return "/".join(repr(item).removesuffix(".0") for item in items)

    settings = [f"{key}={text(x)}" for key, x in loss._parameters.items() if x is not None]
    return snake_case(type(loss).__name__) + ":" * bool(settings) + ",".join(settings)


def as_fused(loss: object, argument: str = "loss") -> Fused:
    """The kernel-backed loss for a name, a loss or a reference loss."""
    if isinstance(loss, str):
        return _loss_named(loss)  # type: ignore[return-value]
    if not isinstance(loss, Fused):
        raise TypeError(f"{argument} must be a loss, such as fl.Huber(), or its name, not {loss!r}")
    loss._refuse_own_formula()
    return loss if hasattr(loss, "_kernel") else loss._definition(**loss._parameters)


def _parse(key: str, text: str) -> object:
    if text.lower() == "none":
        return None
    try:
        numbers = [float(item) for item in text.split("/")]
    except ValueError:
        raise ValueError(f"{key} must be a number, as in {key}=1, not {text!r}") from None
    return numbers if len(numbers) > 1 else numbers[0]
